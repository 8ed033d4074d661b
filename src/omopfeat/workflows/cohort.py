"""The first stage of every job on a study: its labelled entries and its code sets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omopfeat.cdm import codesets
from omopfeat.cdm.codesets import ResolvedCodes
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY, Entries
from omopfeat.cohorts.population import find_entries
from omopfeat.cohorts.rules import Flags, circular_baselines, label_entries
from omopfeat.cohorts.sampling import sample_entries, sampling_codes
from omopfeat.evaluation.splits import Outcome
from omopfeat.findings import Finding
from omopfeat.study import Study


@dataclass(frozen=True)
class StudyCohort:
    """A sampled cohort's rows also have `weight`, `stratum` and `matched_set`. With [gold], the
    rows of both cohorts are here, and the column `gold` tells them apart."""

    entries: Entries
    codes: dict[str, ResolvedCodes]
    circular: list[str]
    """The baselines that share codes with the label."""
    gold_circular: list[str]
    """Those that share codes with the gold label."""

    @property
    def rows(self) -> pd.DataFrame:
        return self.entries.rows

    @property
    def gold(self) -> Flags:
        """Which rows are from [gold]."""
        return np.asarray(self.rows.get("gold", np.zeros(len(self.rows))), bool)

    @property
    def outcome(self) -> Outcome:
        rows, labels = self.rows, self.rows["label"].to_numpy(bool)
        if "matched_set" not in rows:
            return Outcome(labels, self.entries.people)
        groups = rows["matched_set"].fillna(rows["person_id"]).to_numpy(np.int64)
        weights = rows["weight"].to_numpy(np.float64)
        return Outcome(labels, groups, None if (weights == 1).all() else weights)

    def having(self, **columns: ArrayLike) -> "StudyCohort":
        return replace(self, entries=self.entries.having(self.rows.assign(**columns)))


def read_cohort(cdm: Cdm, study: Study, *, baselines: bool = True) -> StudyCohort:
    """Find and label the entries. Code sets are resolved among the records of their people."""
    gold_study = study.gold_study
    gold = find_entries(cdm, gold_study) if gold_study else None
    reserved = gold.people if gold else np.empty(0, np.int64)
    if study.cohort.is_sampled:
        codes = sampling_codes(cdm, study)
        entries = sample_entries(cdm, study, codes, reserved)
    else:
        codes, entries = {}, find_entries(cdm, study)
        entries = entries.without(np.isin(entries.people, reserved), "In the gold cohort")

    names = [
        *(each.label.codes for each in (study, study.gold) if each and each.label),
        *study.features.exclude,
        *(baseline.codes for baseline in study.baselines.values() if baselines),
    ]
    wanted = [name for name in names if name and name not in codes]
    codes |= codesets.resolve(cdm, study, wanted, np.concatenate([entries.people, reserved]))
    entries = label_entries(cdm, study, entries, codes)
    if gold_study and gold:
        entries = _with_gold(entries, label_entries(cdm, gold_study, gold, codes))

    circular = circular_baselines(study, codes) if baselines else []
    gold_circular = circular_baselines(gold_study, codes) if baselines and gold_study else []
    for name in circular:
        message = f"The baseline {name!r} is circular: it shares codes with the label."
        if gold:
            message += " That holds for the training rows alone."
        cdm.note(Finding("note" if gold else "warning", "leakage", message))
    for name in gold_circular:
        message = f"The baseline {name!r} is circular: it shares codes with the gold label."
        cdm.note(Finding("warning", "leakage", message))
    return StudyCohort(entries, codes, circular, gold_circular)


def _with_gold(own: Entries, gold: Entries) -> Entries:
    parts = [own.rows.assign(gold=False), gold.rows.assign(gold=True)]
    if "matched_set" in own.rows:
        # Nullable before they meet, or the gaps would turn these ids into floats.
        parts[0] = parts[0].astype({"matched_set": "Int64", "stratum": "Int64"})
        parts[1] = parts[1].assign(weight=1.0)
    rows = pd.concat(parts).sort_values(KEY, ignore_index=True)
    steps = [(f"Gold: {why[0].lower()}{why[1:]}", out, left) for why, out, left in gold.attrition]
    steps[0] = ("Entries in the gold cohort", *steps[0][1:])
    both = ("Training and gold entries together", 0, len(rows))
    return Entries(rows, (*own.attrition, *steps, both))


def design_findings(study: Study) -> list[Finding]:
    """What the study's own settings mean for the reading of a model."""
    findings = [*_sampling_findings(study), *_label_findings(study)]
    if gold_study := study.gold_study:
        findings += _label_findings(gold_study)
    return list(dict.fromkeys(findings))


def _sampling_findings(study: Study) -> Iterator[Finding]:
    cohort = study.cohort
    if cohort.keywords and not study.gold:
        yield Finding(
            "warning",
            "cohort",
            "The labels are noisy: the metrics say how well a model finds people with keywords, "
            "not people with the phenotype. Test on trusted labels with [gold].",
        )
    if cohort.cases and (late := _reaching_diagnosis(study)):
        yield Finding(
            "warning",
            "leakage",
            f"These feature windows reach the day of diagnosis: {', '.join(late)}. Their models "
            "are classifiers, not forecasts.",
        )
    if max(study.lead_times, default=0) > max(cohort.observed_before or 0, 1):
        yield Finding(
            "note",
            "cohort",
            f"The longest lead time is {max(study.lead_times):,} days, and less history than that "
            "is required, so some entries may have no record in its window. cohort.observed_before "
            "leaves them out.",
        )


def _reaching_diagnosis(study: Study) -> list[str]:
    """Windows count from each entry, which is a note's day if notes are the samples."""
    latest = 0.0
    if samples := study.notes.samples:
        latest = samples.window[1]
        if samples.before == study.cohort.cases:
            latest = min(latest, -1)
    return [name for name, (_, end) in study.windows.items() if latest + end >= 0]


def _label_findings(study: Study) -> list[Finding]:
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
