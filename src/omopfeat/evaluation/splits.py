"""Who is held out for the test, and the folds of everyone else."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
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

    def __getitem__(self, rows: Flags | Positions) -> "Outcome":
        weights = None if self.weights is None else self.weights[rows]
        return Outcome(self.y[rows], self.groups[rows], weights)

    @property
    def row_weights(self) -> Floats:
        """How many entries of the population each row stands for."""
        return np.ones(len(self.y)) if self.weights is None else self.weights


@dataclass(frozen=True)
class Split:
    """Which rows are held out, and the fold of each row that is not (-1 for those that are)."""

    test: Flags
    fold: Positions

    @property
    def train(self) -> Positions:
        return np.flatnonzero(~self.test)

    def folds(self) -> Iterator[tuple[Positions, Positions]]:
        """For each fold, the training rows outside it and the rows inside it."""
        for fold in range(self.fold.max() + 1):
            inside = self.fold == fold
            yield np.flatnonzero(~inside & ~self.test), np.flatnonzero(inside)


def split(outcome: Outcome, training: Training, dates: ArrayLike | None = None) -> Split:
    """Deal whole groups to the test set and the folds, each with its share of the cases."""
    y = outcome.y
    if not len(y):
        raise InputError("No entry has a label, so there is nothing to train on. Check [label].")
    if y.all() or not y.any():
        raise InputError(
            f"All {len(y):,} labelled entries are {'cases' if y.all() else 'non-cases'}: a single "
            "class. A model needs both cases and non-cases. Check [label]."
        )
    _, group = np.unique(outcome.groups, return_inverse=True)
    has_case, has_control = np.bincount(group, y) > 0, np.bincount(group, ~y) > 0

    # Shuffled, then lined up as cases, mixed groups and controls. Each class is then one unbroken
    # run, and dealing from the line at even steps gives every part its share of both.
    shuffled = np.random.default_rng(training.seed).permutation(len(has_case))
    line = shuffled[np.argsort((has_control.astype(int) - has_case)[shuffled], kind="stable")]
    dealt = np.floor(np.arange(len(line) + 1) * training.test_fraction + 0.5)
    trained = line[np.diff(dealt) == 0]
    fold = np.full(len(line), -1, dtype=np.intp)
    fold[trained] = np.arange(len(trained)) % training.folds

    for name, members in (("cases", has_case), ("non-cases", has_control)):
        if len(np.unique(fold[members])) <= training.folds:
            raise InputError(
                f"Too few {name} to split: there are {members.sum():,}, counted by person, and the "
                f"test set (test_fraction = {training.test_fraction}) and each of the "
                f"{training.folds} folds need at least one. Widen the cohort, or change "
                "test_fraction or folds in [training]."
            )
    return Split(fold[group] < 0, fold[group])
