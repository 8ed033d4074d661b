"""The first stage of every job on a study: its labelled entries and its code sets."""

from dataclasses import dataclass

import pandas as pd

from omopfeat.cdm import codesets
from omopfeat.cdm.codesets import ResolvedCodes
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import Entries
from omopfeat.cohorts.population import find_entries
from omopfeat.cohorts.rules import circular_baselines, label_entries
from omopfeat.evaluation.splits import Outcome
from omopfeat.findings import Finding
from omopfeat.study import Study


@dataclass(frozen=True)
class StudyCohort:
    entries: Entries
    codes: dict[str, ResolvedCodes]
    circular: list[str]
    """The baselines that share codes with the label."""

    @property
    def rows(self) -> pd.DataFrame:
        return self.entries.rows

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.rows["label"].to_numpy(bool), self.entries.people)


def read_cohort(cdm: Cdm, study: Study, *, baselines: bool = True) -> StudyCohort:
    """Find and label the entries. Code sets are resolved among the records of their people."""
    entries = find_entries(cdm, study)
    names = [
        *([study.label.codes] if study.label and study.label.codes else []),
        *study.features.exclude,
        *(baseline.codes for baseline in study.baselines.values() if baselines),
    ]
    codes = codesets.resolve(cdm, study, names, entries.people)
    entries = label_entries(cdm, study, entries, codes)
    circular = circular_baselines(study, codes) if baselines else []
    for name in circular:
        message = f"The baseline {name!r} is circular: it shares codes with the label."
        cdm.note(Finding("warning", "leakage", message))
    return StudyCohort(entries, codes, circular)


def design_findings(study: Study) -> list[Finding]:
    """What the study's own settings mean for the reading of a model."""
    if not study.label or not study.label.window:
        return []
    messages = []
    first, last = study.label.window
    if names := [n for n, (start, end) in study.windows.items() if start <= last and first <= end]:
        messages.append(
            f"These feature windows overlap the label's: {', '.join(names)}. Their models are "
            "classifiers, not forecasts."
        )
    if names := [name for name, (start, _) in study.windows.items() if start > last]:
        messages.append(
            f"These feature windows come after the label's: {', '.join(names)}. Their models are "
            "classifiers, not forecasts."
        )
    if study.label.keep_events:
        messages.append("label.keep_events is set: the events that define the label are features.")
    if study.label.table and not study.features.exclude:
        messages.append(
            "The label comes from a cohort table, so the events that define it are unknown and "
            "may be features. Name them in features.exclude."
        )
    return [Finding("warning", "leakage", message) for message in messages]
