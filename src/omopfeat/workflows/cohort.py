"""The first stage of every job on a study: its labelled entries and its code sets."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omopfeat.cdm import codesets
from omopfeat.cdm.codesets import ResolvedCodes
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY, Entries
from omopfeat.cohorts.gold import RESERVED, joined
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
        return Outcome.of(self.rows)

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
        entries = entries.without(np.isin(entries.people, reserved), RESERVED)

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
    return Entries(rows, joined(own.attrition, gold.attrition, len(rows)))
