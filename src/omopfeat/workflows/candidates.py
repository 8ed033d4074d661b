"""From a population and its scores to a cohort that is ready to be published."""

from dataclasses import replace
from importlib.metadata import version

import pandas as pd

from omopfeat.cdm import vocabulary
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import Entries
from omopfeat.errors import EmptyCohortError, PublicationRefusedError
from omopfeat.results.history import Record
from omopfeat.results.publishing import Candidate, Publication
from omopfeat.study import Study
from omopfeat.workflows.scored_population import (
    Timing,
    find_population,
    periods,
)


def population_of(cdm: Cdm, study: Study, timing: Timing) -> Entries:
    """To a scheduler, a population that an ETL has emptied is a refusal, and no mistake."""
    try:
        return find_population(cdm, study, timing)
    except EmptyCohortError as error:
        raise PublicationRefusedError(f"{error} Nothing was published.") from None


def longest_days(option: int | None, *studies: Study | None) -> int | None:
    """The longest that an entry lasts: by the option, or else the first study that says."""
    given = [option, *(study.publish.days for study in studies if study)]
    return next((days for days in given if days is not None), None)


def candidate_of(cdm: Cdm, about: Record, scores: pd.DataFrame, days: int | None) -> Candidate:
    counts = {
        "as_of_date": pd.Timestamp(cdm.as_of) if cdm.as_of else None,
        "omopfeat_version": version("omopfeat"),
        "entries": len(scores),
        "flagged": int(scores["flagged"].sum()),
        "open_windows": int(scores["window_open"].sum()),
    }
    cohort, unobserved = periods(cdm, scores[scores["flagged"]], days)
    about = about | counts | vocabulary.versions(cdm)
    return Candidate(about, cohort, scores, unobserved=unobserved)


def with_account(publication: Publication, entries: Entries, cdm: Cdm) -> Publication:
    return replace(publication, attrition=entries.attrition_table(), findings=tuple(cdm.findings))
