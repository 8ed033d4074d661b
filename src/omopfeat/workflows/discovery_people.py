"""Whom a discovery compares, on what outcome, and their notes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.cdm.notes import list_notes
from omopfeat.cdm.people import to_frame
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY, Entries
from omopfeat.cohorts.sources import listed_rows
from omopfeat.discovery.annotation import Annotator
from omopfeat.discovery.corpus import Corpus
from omopfeat.errors import InputError
from omopfeat.features.learned import Learned
from omopfeat.features.notes.plan import NotePlan
from omopfeat.features.patterns import annotator_for, fetch_texts
from omopfeat.files.tables import read_table
from omopfeat.study import Study
from omopfeat.study.cohort import Cohort
from omopfeat.text.scanning import Array
from omopfeat.workflows.cohort import StudyCohort, read_cohort


@dataclass(frozen=True, eq=False)
class Compared:
    """One entry for each person, with the column `outcome`, and the notes that are searched."""

    cohort: StudyCohort
    window: str
    plan: NotePlan
    notes: pd.DataFrame  # as `list_notes` gives them
    texts: pa.ChunkedArray

    @property
    def rows(self) -> pd.DataFrame:
        return self.cohort.rows

    def corpus(self, annotator: Annotator) -> Corpus:
        owners = np.searchsorted(self.cohort.entries.people, self.notes["person_id"])
        return Corpus.of(self.texts, owners, len(self.rows), annotator)

    def annotator(self, names: tuple[str, ...]) -> Annotator:
        """It can read the vocabulary, so ask while the CDM is open."""
        return annotator_for(self.plan, names)

    def blocks(self, *columns: str) -> Array | None:
        """Numbers for the values of the first of these columns that everyone has a value in."""
        for name in columns:
            if name in self.rows and self.rows[name].notna().all():
                return np.asarray(pd.factorize(self.rows[name], sort=True)[0])
        return None


def read_compared(cdm: Cdm, study: Study, *, notes: bool) -> Compared:
    """With `notes`, people who have none are left out: nothing is known of their phrases."""
    settings = study.discovery
    window = settings.window or next(iter(study.windows))
    if not settings.outcome and study.label_kind is None:
        raise InputError(
            "The study has no outcome to compare. Add [label], or name a numeric column of the "
            "cohort as outcome in [discovery]."
        )
    if settings.outcome:
        study = study.model_copy(update={"label": None, "gold": None})
    cohort = read_cohort(cdm, study, baselines=False)
    entries = cohort.entries.without(cohort.gold, "In the gold cohort, which is kept for testing")
    if settings.outcome:
        entries = _with_numbers(cdm, study.cohort, entries, settings.outcome)
    else:
        entries = entries.having(entries.rows.assign(outcome=entries.rows["label"].astype(bool)))
    entries = entries.without(entries.rows.duplicated("person_id"), "Not the person's first entry")

    listed, texts = pd.DataFrame({"person_id": []}), pa.chunked_array([], pa.large_string())
    if notes:
        listed = list_notes(cdm, entries.rows, study.windows[window], study.notes.types)
        with_notes = listed["person_id"]
        if len(listed):
            listed, texts = _not_blank(listed, fetch_texts(cdm, listed))
        if listed.empty:
            raise InputError(
                f"No one in the cohort has a note with text in the window {window!r}. Check the "
                "window and notes.types, or set notes = false in [discovery] to scan codes alone."
            )
        entries = _among(entries, with_notes, "No note in the window")
        entries = _among(entries, listed["person_id"], "Only empty notes in the window")
    plan = NotePlan(cdm, study, cohort.codes, Learned(entries.rows))
    return Compared(replace(cohort, entries=entries), window, plan, listed, texts)


def _among(entries: Entries, people: pd.Series, reason: str) -> Entries:
    return entries.without(~entries.rows["person_id"].isin(people), reason)


def _not_blank(notes: pd.DataFrame, texts: pa.ChunkedArray) -> tuple[pd.DataFrame, pa.ChunkedArray]:
    """A note whose text was withheld, or never loaded, would count as lacking every phrase."""
    written = pc.match_substring_regex(texts, r"[^\p{Z}\p{Cc}\p{Cf}]").fill_null(False)
    return notes[np.asarray(written)].reset_index(drop=True), texts.filter(written)


def _with_numbers(cdm: Cdm, cohort: Cohort, entries: Entries, column: str) -> Entries:
    if cohort.first or cohort.is_sampled:
        raise InputError(
            "discovery.outcome names a column, and this cohort has none. Use a cohort from a "
            "table, a file or a query."
        )
    listed = listed_rows(cdm, cohort, column)
    rows = to_frame(listed.select(["person", "index_date"]))
    rows = rows.assign(outcome=_numbers(cohort, column, listed["label"])).dropna()
    if cohort.person_source_value:
        numbers = pa.table({"person": pa.array(rows["person"].unique(), pa.string())})
        rows = rows.merge(to_frame(cdm.fetch("cohorts/by_source_value.sql", {"people": numbers})))
    else:
        rows = rows.rename(columns={"person": "person_id"})
    rows = rows[[*KEY, "outcome"]].astype(entries.rows[KEY].dtypes).drop_duplicates()
    rows = entries.rows.merge(rows, on=KEY, how="left")
    if len(conflicts := rows[rows.duplicated(KEY)]):
        person, date = conflicts["person_id"].iloc[0], conflicts["index_date"].iloc[0]
        raise InputError(
            f"Conflicting outcomes: person {person} on {date:%Y-%m-%d} has several values of "
            f"{column}. Keep one for each entry."
        )
    return entries.having(rows).without(rows["outcome"].isna(), "The outcome is missing")


def _numbers(cohort: Cohort, column: str, texts: pa.ChunkedArray) -> Array:
    """NaN where there is none."""
    if cohort.file:
        # Only the whole column of a file can tell what its commas mean.
        sheet = read_table(cohort.file, [[column]], sheet=cohort.sheet)
        numbers = sheet.numbers(column).take(pc.index_in(texts, sheet.texts(column)))
    else:
        texts = pc.utf8_trim_whitespace(texts)
        try:
            numbers = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64())
        except pa.ArrowInvalid:
            raise InputError(
                f"discovery.outcome: the column {column} holds something other than numbers. "
                "Give it a numeric type, or use [label] for classes."
            ) from None
    return np.asarray(numbers.fill_null(np.nan))
