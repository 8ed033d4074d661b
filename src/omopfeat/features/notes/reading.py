"""The notes of some entries, a bounded batch at a time.

Notes are listed first, without their text, and then fetched by id. So a note is read once however
many entries hold it, and no cursor has to stay open on the server.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopfeat.cdm.notes import ALL_TIME, SHARED_ID, given_notes, list_notes
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.study.windows import Window

__all__ = ["ALL_TIME", "NoteBatch", "batch_bounds", "batches", "list_notes", "read_notes"]

BATCH_CHARACTERS = 32_000_000
"""A batch ends with the note that takes it past this."""
LEAST_SIZE = 300
"""What a shorter note counts as, which bounds the number of notes in a batch too."""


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


def batches(cdm: Cdm, listed: pd.DataFrame) -> Iterator[NoteBatch]:
    """The texts of what `list_notes` gave, or of some of its rows."""
    is_first = ~listed["note_id"].duplicated().to_numpy()
    starts = np.append(np.flatnonzero(is_first), len(listed))
    position = is_first.cumsum() - 1
    notes = listed[is_first]
    for first, end in batch_bounds(notes):
        own, held = notes.iloc[first:end], slice(starts[first], starts[end])
        found = cdm.fetch("notes/texts.sql", given_notes(own), with_digest=False)
        if len(found) != len(own):
            raise InputError(SHARED_ID)
        ids, people = (own[name].to_numpy(np.int64) for name in ("note_id", "person_id"))
        texts = found["text"].take(pd.Index(found["note_id"].to_numpy()).get_indexer(ids))
        links = {name: listed[name].to_numpy(np.int64)[held] for name in ("entry", "day")}
        frame = pd.DataFrame({"note": position[held] - first, **links})
        yield NoteBatch(ids, people, texts.to_pylist(), frame)


def batch_bounds(notes: pd.DataFrame) -> list[tuple[int, int]]:
    """Cut distinct notes into batches by their `size`."""
    sizes = notes["size"].clip(lower=LEAST_SIZE).to_numpy(np.int64)
    _, cuts = np.unique((sizes.cumsum() - sizes) // BATCH_CHARACTERS, return_index=True)
    return list(pairwise([*cuts.tolist(), len(notes)]))
