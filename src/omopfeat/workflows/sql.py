"""`sql`: the queries of a run, for a DBA to read."""

import textwrap
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from omopfeat.cdm import vocabulary
from omopfeat.cdm.reader import Cdm
from omopfeat.study import Study
from omopfeat.warehouse import Query, Session, Warehouse
from omopfeat.warehouse.templates import purpose
from omopfeat.workflows.cohort import read_cohort
from omopfeat.workflows.extract import extract

PREFACE = """\
-- The queries that this study sends to the CDM, each printed once. They run in read-only
-- transactions. Entries and people travel as parameters, so no id appears here.
"""


def sql(study: Study, warehouse: Warehouse) -> str:
    """The SQL that a run would send to the CDM.

    Later queries are written from what earlier ones return, so all of them do run, read-only,
    except for the ones that count features or read the text of notes.
    """
    with warehouse.database.reading() as session:
        recorder = _Recorder(session)
        cdm = Cdm(cast(Session, recorder), warehouse)
        cohort = read_cohort(cdm, study)
        if len(cohort.rows):
            recorder.answers = _one_empty_note(study)
        extract(cdm, study, cohort, cohort.entries.people)
        # A trained model's local concepts are looked up by code, and there is no model yet.
        vocabulary.by_code(cdm, [("", "")])
    return "\n".join([PREFACE, *(_show(*sent) for sent in recorder.sent.items())])


def _one_empty_note(study: Study) -> dict[str, pa.Table]:
    """Answers in place of the notes. With none at all, the later queries would not be written."""
    day = int(np.clip(0, *next(iter(study.windows.values()))))
    listed = {"entry": [0], "person_id": [0], "note_id": [0], "day": [day], "size": [0]}
    return {
        "notes/listed.sql": pa.table(listed),
        "notes/texts.sql": pa.table({"note_id": [0], "text": [""]}),
    }


class _Recorder:
    workers = 1  # keeps the queries in order

    def __init__(self, session: Session) -> None:
        self._session = session
        self.sent: dict[str, Query] = {}
        self.answers: dict[str, pa.Table] = {}  # by template, for queries that are not to run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def fetch(self, query: Query) -> pa.Table:
        self.sent.setdefault(self._session.text(query), query)
        if query.template in self.answers:
            return self.answers[query.template]
        return self._session.fetch(query)

    def fetch_counts(self, query: Query) -> dict[str, NDArray[Any]]:
        self.sent.setdefault(self._session.text(query), query)
        columns = {"entry": "i4", **query.values["columns"]}
        return {name: np.empty(0, kind) for name, kind in columns.items()}


def _show(text: str, query: Query) -> str:
    given = (f" Given {name}: {', '.join(t.column_names)}." for name, t in query.given.items())
    comment = f"{query.template}: {purpose(query.template)}{''.join(given)}"
    return (
        f"{textwrap.fill(comment, 100, initial_indent='-- ', subsequent_indent='-- ')}\n{text};\n"
    )
