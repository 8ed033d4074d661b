"""Rows that a learner is given, and what it gives back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopfeat.evaluation.splits import Flags, Floats, Positions
from omopfeat.models.steps import Matrix, Step


@dataclass(frozen=True, eq=False)
class Ranking:
    """The features that a selection kept, best first, by their position in the window's matrix."""

    method: str
    features: Positions
    statistic: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows to learn from. `X` comes from taking the matrix's columns `kept` through `steps`."""

    X: Matrix
    y: Flags
    groups: NDArray[np.int64]
    fewest: int  # real groups in the smaller class
    kept: Positions
    columns: pd.DataFrame  # describes `kept`
    steps: tuple[Step, ...] = ()
    read: Positions | None = None  # those of `kept` that reach X, if a step drops some
    shares: Floats | None = None  # of each feature that reaches a mixed X, in each of its columns
    ranking: Ranking | None = None

    @property
    def used(self) -> Positions:
        """The places in `kept` of the features that reach `X`."""
        return np.arange(len(self.kept)) if self.read is None else self.read


@dataclass(frozen=True, eq=False)
class Fit:
    """Steps from a sample's features to a score, and how much each feature matters.

    `signs` says which way each feature pushes, for a model in which it has one way.
    """

    steps: tuple[Step, ...]
    importance: Floats
    signs: Floats | None = None
