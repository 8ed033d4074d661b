"""Who is held out for the test, and the folds of everyone else."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from omopfeat.errors import InputError
from omopfeat.study.training import Training

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Outcome:
    """Each entry's label, its group (a person or a matched set) and its sampling weight."""

    y: Flags
    groups: NDArray[np.int64]
    weights: Floats | None = None

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Outcome":
        """From entries with a `label`. A `matched_set` has the id of its case, and a `weight`."""
        y, people = rows["label"].to_numpy(bool), rows["person_id"]
        if "matched_set" not in rows:
            return cls(y, people.to_numpy(np.int64))
        groups = rows["matched_set"].fillna(people).to_numpy(np.int64)
        weights = rows["weight"].to_numpy(np.float64)
        return cls(y, groups, None if (weights == 1).all() else weights)

    def __getitem__(self, rows: Flags | Positions) -> "Outcome":
        weights = None if self.weights is None else self.weights[rows]
        return Outcome(self.y[rows], self.groups[rows], weights)

    @property
    def row_weights(self) -> Floats:
        """How many entries of the population each row stands for."""
        return np.ones(len(self.y)) if self.weights is None else self.weights


@dataclass(frozen=True)
class Split:
    """Which rows are tested, and the fold of each row that is scored out of fold (else -1).

    The model learns from all that are not tested, unless `learns` names other rows. In k-fold
    cross-validation it learns from everyone, and each test row is scored by one of the `rounds`.
    """

    test: Flags
    fold: Positions
    learns: Flags | None = None
    rounds: tuple["Split", ...] = ()

    @property
    def train(self) -> Positions:
        return np.flatnonzero(~self.test if self.learns is None else self.learns)

    @property
    def scored(self) -> Positions:
        """The rows whose out-of-fold scores set the calibration and the threshold."""
        return np.flatnonzero(self.fold >= 0)

    def folds(self) -> Iterator[tuple[Positions, Positions]]:
        """For each fold, the training rows outside it and the rows inside it."""
        train = self.train
        for fold in range(self.fold.max() + 1):
            inside = self.fold[train] == fold
            yield train[~inside], train[inside]


def split(outcome: Outcome, training: Training, dates: ArrayLike | None = None) -> Split:
    """Deal whole groups to the test set and the folds. `dates` are the rows' index dates."""
    y = outcome.y
    if not len(y):
        raise InputError("No entry has a label, so there is nothing to train on. Check [label].")
    if y.all() or not y.any():
        raise InputError(
            f"All {len(y):,} labelled entries are {'cases' if y.all() else 'non-cases'}: a single "
            "class. A model needs both cases and non-cases. Check [label]."
        )
    if training.test_folds:
        return _k_fold(outcome, training, training.test_folds)
    if training.test_from:
        return _by_time(outcome, training, dates)
    line = _Line(outcome, training.seed)
    test = line.share(training.test_fraction)
    fold = line.deal(~test, training.folds)
    parts = f"the test set (test_fraction = {training.test_fraction}) and each of the "
    parts += f"{training.folds} folds"
    _require_both(outcome, fold + 1, training.folds + 1, parts, "test_fraction or folds")
    return Split(test, fold)


class _Line:
    """The groups shuffled, then lined up as cases, mixed groups and controls.

    Each class is then one unbroken run, and dealing from the line at even steps gives every part
    its share of both. Only the rows in `counted` decide where a group stands.
    """

    def __init__(self, outcome: Outcome, seed: int, counted: Flags | bool = True) -> None:
        _, self.group = np.unique(outcome.groups, return_inverse=True)
        has_case = np.bincount(self.group, outcome.y & counted) > 0
        has_control = np.bincount(self.group, ~outcome.y & counted) > 0
        shuffled = np.random.default_rng(seed).permutation(len(has_case))
        standing = (has_control.astype(int) - has_case)[shuffled]
        self.line = shuffled[np.argsort(standing, kind="stable")]

    def share(self, fraction: float) -> Flags:
        """The rows of that share of the groups."""
        dealt = np.floor(np.arange(len(self.line) + 1) * fraction + 0.5)
        return np.isin(self.group, self.line[np.diff(dealt) > 0])

    def deal(self, rows: Flags, parts: int) -> Positions:
        """The part of each of `rows`, and -1 for all others."""
        dealt = self.line[np.isin(self.line, self.group[rows])]
        part = np.full(len(self.line), -1, dtype=np.intp)
        part[dealt] = np.arange(len(dealt)) % parts
        return np.where(rows, part[self.group], -1)


def _k_fold(outcome: Outcome, training: Training, count: int) -> Split:
    line, fraction = _Line(outcome, training.seed), training.development_fraction
    development = line.share(fraction or 0)
    tested = line.deal(~development, count)
    if fraction:
        parts = f"the development set and each of the {count} test folds"
        _require_both(outcome, tested + 1, count + 1, parts, "development_fraction or test_folds")
    else:
        _require_both(outcome, tested, count, f"the {count} test folds each", "test_folds")

    def folds(rows: Flags) -> Positions:
        if fraction:
            return np.where(development, 0, -1)
        fold = line.deal(rows, training.folds)
        parts = f"the {training.folds} folds inside each round of test_folds each"
        _require_both(outcome, fold, training.folds, parts, "folds")
        return fold

    rounds = tuple(Split(tested == each, folds(tested != each)) for each in range(count))
    everyone = np.ones(len(tested), dtype=bool)
    return Split(~development, folds(everyone), everyone, rounds)


def _by_time(outcome: Outcome, training: Training, dates: ArrayLike | None) -> Split:
    """Test those who first enter from a date on, and learn only from entries before it."""
    if dates is None:
        raise InputError("test_from splits by index date, and none was given. Pass the dates.")
    earlier = np.asarray(dates, dtype="datetime64[D]") < np.datetime64(training.test_from)
    test = ~np.isin(outcome.groups, outcome.groups[earlier])
    fold = _Line(outcome, training.seed, earlier).deal(earlier, training.folds)
    parts = f"the test set (from {training.test_from} on) and each of the {training.folds} folds "
    part = np.where(test, training.folds, fold)
    _require_both(outcome, part, training.folds + 1, parts + "before it", "test_from or folds")
    return Split(test, fold, earlier)


def _require_both(outcome: Outcome, part: Positions, count: int, parts: str, keys: str) -> None:
    """Refuse unless each of the parts 0 to `count` - 1 has a case and a non-case."""
    for name, members in (("cases", outcome.y), ("non-cases", ~outcome.y)):
        if len(np.unique(part[members & (part >= 0)])) < count:
            raise InputError(
                f"Too few {name} to split: there are {len(np.unique(outcome.groups[members])):,}, "
                f"counted by person, and {parts} need at least one. Widen the cohort, or change "
                f"{keys} in [training]."
            )
