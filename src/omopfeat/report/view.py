"""A run as the report sees it: one split, one chosen model, and a smallest count."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from omopfeat.cohorts.entries import KEY
from omopfeat.evaluation.metrics import INTERVAL, METHOD, Method
from omopfeat.report.disclosure import Disclosure, People
from omopfeat.results.runs import Run
from omopfeat.study import LABEL_RULE
from omopfeat.study.learners import TITLES

Interval = tuple[float, float, float]
SPLIT = "test"
"""The split that is reported. With test_folds, it is the folds' pooled predictions."""
UNDEFINED = (float("nan"),) * 3

METRIC_NAMES = {
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "f1": "F1",
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "brier": "Brier",
}
_VARIANT_NAMES = {"plain": "Plain", "smote": "SMOTE", "pca": "PCA"}


@dataclass(frozen=True, eq=False)
class View:
    run: Run
    rule: Disclosure

    @cached_property
    def entries(self) -> pd.DataFrame:
        entries = self.run.entries.reset_index(drop=True)
        return entries.assign(entry=entries.index, reported=entries["split"] == SPLIT)

    @cached_property
    def unit(self) -> str:
        return "people" if self.entries["person_id"].is_unique else "entries"

    @cached_property
    def has_enough(self) -> bool:
        """Whether counts by class can be shown. One small class in one split rules them all out,
        since the cohort's count and the test fraction would give it away."""
        return self.rule.safe(*cells(self.entries, "label", "reported"))

    @cached_property
    def cohorts(self) -> dict[str, pd.Series]:
        """The entries with each kind of label, by an adjective. Their counts are never added."""
        gold = self.entries["reported"]
        if not self.run.study.gold:
            return {"": pd.Series(True, gold.index)}
        return {
            "keyword" if self.run.study.label_kind == "noisy" else "training": ~gold,
            "gold": gold,
        }

    @cached_property
    def chosen(self) -> Method:
        method, window, variant = self.run.chosen[METHOD]
        return method, window, variant

    @cached_property
    def models(self) -> list[Method]:
        return list(self.run.models[METHOD].itertuples(index=False, name=None))

    @cached_property
    def baselines(self) -> list[Method]:
        return [key for key in self._metrics if key[0] in self.run.study.baselines]

    @cached_property
    def windows(self) -> list[str]:
        return list(dict.fromkeys(window for _, window, _ in self.models))

    @cached_property
    def lead_windows(self) -> dict[str, int]:
        return self.run.study.lead_windows

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.run.metrics[self.run.metrics["split"] == SPLIT]

    @cached_property
    def differences(self) -> pd.DataFrame:
        """The chosen model minus each baseline, indexed by the baseline's name and window."""
        key = ["baseline", "baseline_window", "metric"]
        return self.run.of_chosen(self.run.differences).set_index(key)

    @cached_property
    def circular(self) -> set[str]:
        return set(self.metrics.loc[self.metrics["circular"], "method"])

    def metric(self, key: Method, name: str) -> Interval:
        return self._metrics.get(key, {}).get(name, UNDEFINED)

    def difference(self, baseline: Method, name: str) -> Interval:
        if (key := (*baseline[:2], name)) not in self.differences.index:
            return UNDEFINED
        value, low, high = self.differences.loc[key, INTERVAL]
        return value, low, high

    def scored(self, key: Method) -> pd.DataFrame:
        """The reported entries with a model's `probability`. Empty if that was not stored."""
        predictions = self._predictions.get(key, self.run.predictions.iloc[:0])
        return self.entries.merge(predictions[[*KEY, "probability"]], on=KEY)

    def threshold(self, key: Method) -> float:
        return float(self.run.models["threshold"].iloc[self.models.index(key)])

    def name(self, method: str, variant: str = "plain") -> str:
        """A model's or a baseline's name. A circular baseline says so."""
        if method in self.run.study.baselines:
            return self.query(method) + " (circular)" * (method in self.circular)
        name = TITLES.get(method, method)
        return name if variant == "plain" else f"{name}, {variant_name(variant)}"

    def query(self, baseline: str) -> str:
        study = self.run.study
        if baseline == LABEL_RULE:
            return "Keyword rule"
        codes = study.codes[study.baselines[baseline].codes]
        kind = "ICD query" if codes.icd9 or codes.icd10 else "Code query"
        return kind if baseline == "icd" else f"{kind} “{baseline}”"

    @cached_property
    def _metrics(self) -> dict[Method, dict[str, Interval]]:
        found: dict[Method, dict[str, Interval]] = {}
        for row in self.metrics.itertuples():
            of_method = found.setdefault((row.method, row.window, row.variant), {})
            of_method[row.metric] = (row.value, row.ci_low, row.ci_high)
        return found

    @cached_property
    def _predictions(self) -> dict[Any, pd.DataFrame]:
        rows = self.run.predictions
        return dict(iter(rows[rows["split"] == SPLIT].groupby(METHOD)))


def cells(rows: pd.DataFrame, *flags: str) -> list[People]:
    """The people in each combination of some true-or-false columns, the empty ones included."""
    code = rows[list(flags)].to_numpy("int64") @ 2 ** np.arange(len(flags))
    people = rows["person_id"].to_numpy("int64")
    return [people[code == each] for each in range(2 ** len(flags))]


def variant_name(variant: str) -> str:
    return " + ".join(_VARIANT_NAMES.get(part, part) for part in variant.split("+"))
