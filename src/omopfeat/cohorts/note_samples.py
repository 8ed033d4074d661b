"""Each day with a note as an entry of its own, as the coronary paper takes each note."""

import math

import numpy as np

from omopfeat.cdm import codesets
from omopfeat.cdm.notes import list_notes
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY, Entries
from omopfeat.cohorts.rules import event_days
from omopfeat.errors import InputError
from omopfeat.study import Study


def as_note_samples(cdm: Cdm, study: Study, entries: Entries) -> Entries:
    """The entries that [notes.samples] asks for. Each keeps the columns of the one it came from.

    Splits keep a person together, so no note is tested by a model that saw its person's others.
    """
    if (samples := study.notes.samples) is None:
        return entries
    listed = list_notes(cdm, entries.rows, samples.window, study.notes.types, sized=False)
    days = listed.drop_duplicates(["entry", "day"])
    has_none = ~entries.rows.index.isin(days["entry"])
    attrition = entries.without(has_none, "No note to take as a sample").attrition

    rows = entries.rows.iloc[days["entry"]].reset_index(drop=True)
    rows["index_date"] += days["day"].to_numpy().astype("timedelta64[D]")
    rows = rows.drop_duplicates().sort_values(KEY, ignore_index=True)
    if rows.duplicated(KEY).any():
        raise InputError(
            "notes.samples: a note belongs to two of a person's entries, whose labels differ. "
            "Shorten its window, or keep one entry for each person."
        )
    entries = Entries(rows, (*attrition, ("Their days with a note, each an entry", 0, len(rows))))
    if samples.before:
        codes = codesets.resolve(cdm, study, [samples.before], np.unique(entries.people))
        events = event_days(cdm, rows, [(-math.inf, 0)], matches=codesets.matches(codes.values()))
        reason = f"On or after the first event of {samples.before!r}"
        entries = entries.without(events[:, 0] > 0, reason)
    return entries
