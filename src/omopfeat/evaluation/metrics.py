"""Metrics with bootstrap intervals, for models and for rules alike."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.evaluation.splits import Flags, Floats, Outcome, Positions
from omopfeat.study.training import Training

METRICS = ("precision", "recall", "specificity", "f1", "auroc", "auprc", "brier")
METHOD = ["method", "window", "variant"]
INTERVAL = ["value", "ci_low", "ci_high"]
_CELLS_AT_ONCE = 4_000_000  # groups by resamples

Key = TypeVar("Key", bound=Hashable)
Names = TypeVar("Names", bound=tuple[str, ...])
Method = tuple[str, str, str]


@dataclass(frozen=True)
class Prediction:
    """Each row's probability, which flags it from the threshold up. A rule's flags are 0 or 1."""

    probability: Floats | Flags
    threshold: float = 0.5


@dataclass(frozen=True)
class Estimate:
    """Every metric (rows) on the data itself (column 0) and on each resample. NaN is undefined."""

    draws: Floats

    def __getitem__(self, metric: str) -> float:
        return float(self.draws[METRICS.index(metric), 0])

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference, of two estimates from one call of `measure`."""
        return Estimate(self.draws - other.draws)

    def intervals(self) -> Iterator[tuple[str, float, float, float]]:
        """Each metric's name, value and 95% percentile interval."""
        for metric, draws in zip(METRICS, self.draws, strict=True):
            defined = draws[1:][~np.isnan(draws[1:])]
            enough = 2 * len(defined) > len(draws) - 1
            low, high = np.quantile(defined, [0.025, 0.975]) if enough else (np.nan, np.nan)
            yield metric, draws[0], low, high


def measure(
    outcome: Outcome, predictions: Mapping[Key, Prediction], bootstraps: int = 0, seed: int = 0
) -> dict[Key, Estimate]:
    """Measure several predictions for the same rows, on the same resamples of whole groups."""
    ids, group = np.unique(outcome.groups, return_inverse=True)
    tallies = {key: _tally(outcome, group, len(ids), each) for key, each in predictions.items()}
    draws: dict[Key, list[Floats]] = {key: [] for key in predictions}
    for times_drawn in _resamples(len(ids), bootstraps, seed):
        for key, tally in tallies.items():
            draws[key].append(_metrics(tally @ times_drawn))
    return {key: Estimate(np.hstack(parts)) for key, parts in draws.items()}


def table(estimates: Mapping[Names, Estimate], keys: Sequence[str]) -> pd.DataFrame:
    """One row for each estimate and metric. `keys` names the parts of the mapping's keys."""
    rows = [(*key, *row) for key, estimate in estimates.items() for row in estimate.intervals()]
    types = dict.fromkeys([*keys, "metric"], "str") | dict.fromkeys(INTERVAL, "float64")
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def metrics_table(
    outcome: Outcome, predictions: Mapping[Method, Prediction], split: str, training: Training
) -> pd.DataFrame:
    """The rows of metrics.csv for one split, from predictions by method, window and variant."""
    estimates = measure(outcome, predictions, training.bootstraps, training.seed)
    return table({(*key, split): each for key, each in estimates.items()}, [*METHOD, "split"])


def rules(baselines: Mapping[tuple[str, str], Flags]) -> dict[Method, Prediction]:
    """Baselines' flags, by name and window, as predictions."""
    return {(*key, "plain"): Prediction(flags) for key, flags in baselines.items()}


def _resamples(groups: int, bootstraps: int, seed: int) -> Iterator[Floats]:
    """Blocks of how often each group (rows) is drawn, after one column for the data itself."""
    yield np.ones((groups, 1))
    random = np.random.default_rng(seed)
    size = max(1, _CELLS_AT_ONCE // max(groups, 1))
    for start in range(0, bootstraps, size):
        block = [
            np.bincount(random.integers(groups, size=groups), minlength=groups)
            for _ in range(min(size, bootstraps - start))
        ]
        yield np.array(block, dtype=np.float64).T.copy()


def _tally(
    outcome: Outcome, group: Positions, groups: int, prediction: Prediction
) -> sparse.csc_matrix:
    """What each group (columns) adds to the sums (rows) that all the metrics are made from.

    Rows 0 to 3 are TN, FP, FN and TP, and row 4 is the squared error. Three rows follow for each
    distinct score of a case, from the highest down: the controls between it and the score before,
    the controls at it, and the cases at it. A resample is thus one product, with no sorting.
    """
    y, weights = outcome.y, outcome.row_weights
    score = prediction.probability.astype(np.float64)
    levels = np.unique(-score[y])
    rank = np.searchsorted(levels, -score) * 2 + np.searchsorted(levels, -score, side="right")
    rows = [2 * y + (score >= prediction.threshold), np.full(len(y), 4), 5 + rank + y]
    values = [weights, weights * (score - y) ** 2, weights]
    return sparse.csc_matrix(
        (np.concatenate(values), (np.concatenate(rows), np.tile(group, 3))),
        shape=(5 + 3 * len(levels) + 1, groups),  # the last row is the controls below every case
    )


def rates(counts: Floats) -> Floats:
    """The first four of `METRICS`, from TN, FP, FN and TP."""
    tn, fp, fn, tp = counts
    with np.errstate(invalid="ignore"):
        return np.array(
            [tp / (tp + fp), tp / (tp + fn), tn / (tn + fp), 2 * tp / (2 * tp + fp + fn)]
        )


def _metrics(sums: Floats) -> Floats:
    tn, fp, fn, tp, squared_error = sums[:5]
    between, tied, found = sums[5:-1:3], sums[6::3], sums[7::3]
    cases, controls = tp + fn, tn + fp
    hits, alarms = found.cumsum(axis=0), (between + tied).cumsum(axis=0)
    precision = np.divide(hits, hits + alarms, out=np.zeros_like(hits), where=found > 0)
    with np.errstate(invalid="ignore"):  # 0 / 0 is what makes a metric undefined
        return np.array(
            [
                *rates(sums[:4]),
                1 - (found * (alarms - tied / 2)).sum(axis=0) / (cases * controls),
                (found * precision).sum(axis=0) / cases,
                squared_error / (cases + controls),
            ]
        )
