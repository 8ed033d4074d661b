"""The notes of some entries, a bounded batch at a time.

Notes are listed first, without their text, and then fetched by id. So a note is read once however
many entries hold it, and no cursor has to stay open on the server.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from omopfeat.cdm.notes import SHARED_ID, given_notes, list_notes
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.study.windows import Window
from omopfeat.text.batches import cut

BATCH_CHARACTERS = 32_000_000
"""A batch ends with the note that takes it past this."""
LEAST_SIZE = 300
"""What a shorter note counts as, which bounds the number of notes in a batch too."""


def notes_in_windows(
    cdm: Cdm,
    rows: pd.DataFrame,
    windows: Collection[Window],
    types: Sequence[int | str],
    sized: bool = True,
) -> pd.DataFrame:
    """Each entry's notes in any of the windows, as `list_notes` gives them."""
    span = (min(start for start, _ in windows), max(end for _, end in windows))
    listed = list_notes(cdm, rows, span, types, sized)
    inside = np.any([listed["day"].between(*window) for window in windows], axis=0)
    return listed[inside].reset_index(drop=True)


def read_texts(cdm: Cdm, notes: pd.DataFrame, title: str) -> Iterator[list[str]]:
    """The texts of distinct listed notes, in their order, as a step. A null text is empty."""
    bounds = note_batches(notes)
    with step(title, len(bounds)) as advance:
        for first, end in bounds:
            own = notes.iloc[first:end]
            found = cdm.fetch("notes/texts.sql", given_notes(own), with_digest=False)
            if len(found) != len(own):
                raise InputError(SHARED_ID)
            order = pd.Index(found["note_id"].to_numpy()).get_indexer(own["note_id"])
            yield found["text"].take(order).to_pylist()
            advance()


def note_batches(notes: pd.DataFrame) -> list[tuple[int, int]]:
    """Cut distinct notes into batches by their `size`."""
    return cut(notes["size"].clip(lower=LEAST_SIZE).to_numpy(np.int64), BATCH_CHARACTERS)
