"""Who is scored, and the periods for which those who are flagged belong to the cohort."""

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd

from omopfeat.cdm.people import observed_days
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY, Entries
from omopfeat.cohorts.population import find_entries
from omopfeat.errors import EmptyCohortError, InputError
from omopfeat.findings import Finding
from omopfeat.results.history import PERIOD
from omopfeat.study import Study
from omopfeat.study.windows import FARTHEST_DAY, Window

INDEXES = ("entry", "as-of", "everyone")

ENDS = "the end of a cohort's entries"
"""What scoring needs observation periods for, as an error says it."""


@dataclass(frozen=True)
class Timing:
    """`index` says what is scored: each entry at its own date, each of the population's people at
    `as_of`, or everyone who is under observation at `as_of`. `days` limits a period's length."""

    as_of: datetime.date | None = None
    index: str = "entry"
    days: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.as_of, datetime.datetime):  # as schedulers and pandas hand it over
            object.__setattr__(self, "as_of", self.as_of.date())
        if self.index not in INDEXES:
            raise InputError(f"--index is {self.index!r}. Choose from: {', '.join(INDEXES)}.")
        if self.index != "entry" and self.as_of is None:
            raise InputError(f"--index {self.index} needs a date. Add --as-of YYYY-MM-DD.")
        if self.days is not None and not 0 <= self.days <= FARTHEST_DAY:
            raise InputError(f"--days is {self.days}, and must be from 0 to {FARTHEST_DAY:,}.")


def check_own_cohort(study: Study, run_id: int | None) -> None:
    """A model from elsewhere may not run SQL or read files, and its cohort ids are not ours."""
    for key in ("sql", "file", "cohort_definition_id"):
        if run_id is None and getattr(study.cohort, key) is not None:
            raise InputError(
                f"The model's cohort is defined by its own site's `{key}`, which omopfeat never "
                "takes from a model file. Add --population STUDY, naming a study file with the "
                "[cohort] to score."
            )


def find_population(cdm: Cdm, study: Study, timing: Timing) -> Entries:
    """The entries of the study's cohort definition, whether or not they have a label."""
    cohort = study.cohort
    if timing.index == "everyone":
        return _everyone(cdm, study)
    if cohort.is_sampled:
        raise InputError(
            f"The cohort of {study.name!r} is a sample of cases and controls, and no population. "
            "Name one with --population STUDY, or use --index everyone --as-of DATE."
        )
    if timing.index == "as-of":
        cohort = cohort.model_copy(update={"observed_before": None, "observed_after": None})
    entries = find_entries(cdm, study.model_copy(update={"cohort": cohort, "label": None}))
    entries = entries.having(entries.rows[KEY])
    if timing.index == "as-of":
        entries = entries.without(entries.rows.duplicated("person_id"), "The same person again")
        return _dated_as_of(cdm, entries, study.cohort.observed_before)
    if cdm.as_of and cohort.observed_after:
        is_recent = (pd.Timestamp(cdm.as_of) - entries.rows["index_date"]).dt.days
        reason = f"Observed for under {cohort.observed_after:,} days by {cdm.as_of}"
        entries = entries.without(is_recent < cohort.observed_after, reason)
    return entries


def _everyone(cdm: Cdm, study: Study) -> Entries:
    cdm.require("observation_period", "--index everyone")
    people = cdm.fetch("publish/everyone.sql", date=cdm.as_of).sort_by("person_id").to_pandas()
    if people.empty:
        raise EmptyCohortError(
            f"Nobody is under observation on {cdm.as_of}. Give an --as-of that the data covers."
        )
    criteria = ("age", "sex", "exclude", "exclude_before")
    if ignored := ", ".join(key for key in criteria if getattr(study.cohort, key)):
        message = f"--index everyone does not apply the study's {ignored}. See --population."
        cdm.note(Finding("warning", "cohort", message))
    entries = Entries.start(people, f"people under observation on {cdm.as_of}")
    return _dated_as_of(cdm, entries, study.cohort.observed_before)


def _dated_as_of(cdm: Cdm, entries: Entries, observed_before: int | None) -> Entries:
    entries = entries.having(entries.rows.assign(index_date=np.datetime64(cdm.as_of, "s")))
    if observed_before is None:
        return entries
    observed = observed_days(cdm, entries.rows, "cohort.observed_before")["days_before"]
    reason = f"Observed for under {observed_before:,} days before {cdm.as_of}"
    return entries.without(observed < observed_before, reason)


def open_windows(cdm: Cdm, rows: pd.DataFrame, window: Window) -> pd.Series:
    """Whether each entry's window reaches past the data, so that its score can still change."""
    latest = min(cdm.as_of or datetime.date.max, datetime.date.today())
    last_day = cdm.fetch("publish/data_end.sql", latest=latest)["last_day"][0].as_py()
    is_open = (pd.Timestamp(last_day) - rows["index_date"]).dt.days < window[1]
    if is_open.any():
        message = f"{{count}} entries have a window that is still open on {last_day}."
        cdm.note(Finding("note", "cohort", message, int(is_open.sum())))
    return is_open


def periods(cdm: Cdm, flagged: pd.DataFrame, days: int | None) -> tuple[pd.DataFrame, int]:
    """Cohort rows for sorted entries, and how many of those lie in no observation period.

    One person's periods are merged where they overlap.
    """
    rows = flagged[KEY].reset_index(drop=True)
    start = rows["index_date"]
    length = observed_days(cdm, rows, ENDS)["days_after"]
    if unobserved := int((length < 0).sum()):
        message = "{count} flagged entries lie in no observation period, and last one day."
        cdm.note(Finding("warning", "cohort", message, unobserved))
    end = start + length.clip(0, days).to_numpy().astype("timedelta64[D]")
    end = end.clip(upper=pd.Timestamp(cdm.as_of or datetime.date.max))
    rows = pd.DataFrame(dict(zip(PERIOD, (rows["person_id"], start, end), strict=True)))
    reached = end.groupby(rows["subject_id"]).cummax().shift()
    begins = ~rows["subject_id"].duplicated() | (start > reached)
    merged = rows.groupby(begins.cumsum()).agg(
        dict(zip(PERIOD, ("min", "min", "max"), strict=True))
    )
    return merged.reset_index(drop=True), unobserved
