"""The notes of some entries, a bounded batch at a time.

Notes are listed first, without their text, and then fetched by id. So a note is read once however
many entries hold it, and no cursor has to stay open on the server.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from omopfeat.cdm.domains import Domain
from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.study.section import suggest
from omopfeat.study.windows import Spans, Window
from omopfeat.warehouse import Sql

BATCH_CHARACTERS = 32_000_000
"""A batch ends with the note that takes it past this."""
LEAST_SIZE = 300
"""What a shorter note counts as, which bounds the number of notes in a batch too."""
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


@dataclass(frozen=True)
class NoteBatch:
    """Distinct notes in order of person and id, and the entries that hold them."""

    note_ids: NDArray[np.int64]
    people: NDArray[np.int64]
    texts: list[str]
    """A null text is empty."""
    links: pd.DataFrame
    """`note` (a position in this batch), `entry` (a position in the rows that were given) and
    `day` (from that entry's index date), in order of note and entry."""

    def __iter__(self) -> Iterator[tuple[int, int, int, str]]:
        """The note's id, the entry, the day and the text, for each link."""
        for note, entry, day in self.links.itertuples(index=False, name=None):
            yield int(self.note_ids[note]), entry, day, self.texts[note]


def read_notes(
    cdm: Cdm, rows: pd.DataFrame, span: Window = ALL_TIME, types: Sequence[int | str] = ()
) -> Iterator[NoteBatch]:
    """The notes of the entries `rows` that are dated within `span`, and not after `cdm.as_of`.

    `types` are ids or names of `note_type_concept_id` or `note_class_concept_id`, or values of
    `note_title` or `note_source_value`, in any case. Without any, all notes are read.
    """
    return batches(cdm, list_notes(cdm, rows, span, types))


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
    return in_order(listed, ["person_id", "note_id", "entry"])


def in_order(listed: pa.Table, keys: list[str]) -> pd.DataFrame:
    """Listed notes, sorted by `keys`, and checked to have an id of their own."""
    if listed["note_id"].null_count:
        raise InputError("Some rows of the table note have no note_id. Give each row its own.")
    notes = listed.to_pandas().astype("int64").sort_values(keys, ignore_index=True)
    owners = notes.drop_duplicates(["person_id", "note_id"])
    if notes.duplicated(keys).any() or owners["note_id"].duplicated().any():
        raise InputError("Rows of the table note share a note_id. Give each row its own.")
    return notes


def batches(cdm: Cdm, listed: pd.DataFrame) -> Iterator[NoteBatch]:
    """The texts of what `list_notes` gave, or of some of its rows."""
    is_first = ~listed["note_id"].duplicated().to_numpy()
    starts = np.append(np.flatnonzero(is_first), len(listed))
    position = is_first.cumsum() - 1
    notes = listed[is_first]
    sizes = notes["size"].clip(lower=LEAST_SIZE).to_numpy()
    _, cuts = np.unique((sizes.cumsum() - sizes) // BATCH_CHARACTERS, return_index=True)
    for first, end in pairwise([*cuts, len(notes)]):
        ids, people = (notes[name].to_numpy()[first:end] for name in ("note_id", "person_id"))
        given = {"notes": pa.table({"person_id": people, "note_id": ids})}
        found = cdm.fetch("notes/texts.sql", given)
        if len(found) != len(ids):
            raise InputError("Rows of the table note share a note_id. Give each row its own.")
        texts = found["text"].take(pd.Index(found["note_id"].to_numpy()).get_indexer(ids))
        held = slice(starts[first], starts[end])
        links = {name: listed[name].to_numpy()[held] for name in ("entry", "day")}
        frame = pd.DataFrame({"note": position[held] - first, **links})
        yield NoteBatch(ids, people, texts.to_pylist(), frame)
