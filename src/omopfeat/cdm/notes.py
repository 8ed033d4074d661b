"""Which notes some entries have, without their text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.study.domains import Domain
from omopfeat.study.section import suggest
from omopfeat.study.windows import Spans, Window
from omopfeat.warehouse import Sql

SHARED_ID = "Rows of the table note share a note_id. Give each row its own."
ALL_TIME: Window = (-np.inf, np.inf)


class _NoteTable(Domain):
    def columns(self) -> dict[str, str]:
        # `Cdm.events` wants a concept of every table, and a note has none that it must have.
        return {"concept_id": "note_id", "event_date": self.date}


NOTE = _NoteTable("note", "note", "note", "note_date")


@dataclass(frozen=True)
class NoteTypes:
    """Types of notes as the database spells them."""

    concept_ids: list[int]
    titles: list[str]


def note_table(cdm: Cdm) -> Sql:
    """NOTE as far as `cdm.as_of`, with its date as `event_date`."""
    cdm.require("note", "reading notes")
    kinds = ("note_type_concept_id", "note_class_concept_id", "note_title", "note_source_value")
    return cdm.events(NOTE, "note_id", "note_text", *kinds)


def resolve_types(cdm: Cdm, types: Sequence[int | str]) -> NoteTypes | None:
    """None stands for every type. A type that no note has is an error."""
    if not types:
        return None
    used = cdm.fetch("notes/types.sql", notes=note_table(cdm)).to_pydict()
    pairs = list(zip(used["concept_id"], used["name"], strict=True))
    found: set[tuple[int | None, str]] = set()
    for wanted in types:
        folded = wanted.strip().casefold() if isinstance(wanted, str) else None
        own = {
            (concept, name)
            for concept, name in pairs
            if concept == wanted or (name is not None and name.strip().casefold() == folded)
        }
        if not own:
            # Titles are not offered, since they can hold a patient's name.
            known = sorted({name or str(concept) for concept, name in pairs if concept})
            hint = suggest(str(wanted), known) if known else "Check it against the NOTE table."
            raise InputError(f"No note has the type, class or title {wanted!r}. {hint}")
        found |= own
    return NoteTypes(
        sorted({concept for concept, _ in found if concept is not None}),
        sorted({name for concept, name in found if concept is None}),
    )


def list_notes(
    cdm: Cdm,
    rows: pd.DataFrame,
    span: Window = ALL_TIME,
    types: Sequence[int | str] = (),
    sized: bool = True,
) -> pd.DataFrame:
    """`entry`, `person_id`, `note_id`, `day` and `size` for each entry and note, in order of
    person, note and entry. Without `sized` the database need not read any text."""
    listed = cdm.fetch(
        "notes/listed.sql",
        given_entries(rows),
        notes=note_table(cdm),
        spans=Spans.of([span]),
        types=resolve_types(cdm, types),
        sized=sized,
    )
    return _in_order(listed, ["person_id", "note_id", "entry"])


def every_note(cdm: Cdm, with_digest: bool) -> pd.DataFrame:
    cdm.require("note", "reading notes")
    with step("Listing the notes"):
        listed = cdm.fetch("notes/every.sql", with_digest=with_digest)
    return _in_order(listed, ["person_id", "note_id"])


def _in_order(listed: pa.Table, keys: list[str]) -> pd.DataFrame:
    """Listed notes, sorted by `keys`, and checked to have an id of their own."""
    if listed["note_id"].null_count:
        raise InputError("Some rows of the table note have no note_id. Give each row its own.")
    notes = listed.to_pandas().sort_values(keys, ignore_index=True)
    owners = notes.drop_duplicates(["person_id", "note_id"])
    if notes.duplicated(keys).any() or owners["note_id"].duplicated().any():
        raise InputError(SHARED_ID)
    return notes


def given_notes(notes: pd.DataFrame) -> dict[str, pa.Table]:
    columns = {name: notes[name].to_numpy(np.int64) for name in ("person_id", "note_id")}
    return {"notes": pa.table(columns)}
