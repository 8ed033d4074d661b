"""A trained model, ready to score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Floats, Positions
from omopfeat.models.sample import Ranking
from omopfeat.models.steps import Step, apply
from omopfeat.models.workers import parallel

_BATCH = 4096  # rows; few enough to stay in cache while every tree reads them


@dataclass(frozen=True, eq=False)
class FittedModel:
    """`pipeline` turns the features in `columns` into a probability, flagged from `threshold`."""

    method: str
    window: str
    variant: str
    threshold: float
    columns: pd.DataFrame
    pipeline: tuple[Step, ...]

    def predict(self, X: sparse.csr_matrix) -> Floats:
        """Each row's probability of being a case. `X` has the features of `columns`, in order."""
        if X.shape[1] != len(self.columns):
            raise InputError(
                f"The model takes {len(self.columns):,} features and the matrix has "
                f"{X.shape[1]:,}. Give it the features in the model's columns, in that order."
            )
        X = sparse.csr_matrix(X)

        def score(start: int) -> Floats:
            batch = X[start : start + _BATCH].astype(np.float32)
            batch.sum_duplicates()  # also sorts each row, which fixes the order of its sums
            if not np.isfinite(batch.data).all():
                raise InputError("The matrix holds a missing or infinite value. Use 0 for none.")
            batch.indices = batch.indices.astype(np.int32, copy=False)
            batch.indptr = batch.indptr.astype(np.int32, copy=False)
            return np.asarray(apply(self.pipeline, batch))

        return np.concatenate([np.empty(0), *parallel(score, range(0, X.shape[0], _BATCH))])


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, and what its training showed."""

    model: FittedModel
    kept: Positions  # of the model's columns in the window's matrix
    used: Positions  # of those that it reads, and not only counts towards a row's length
    score: Floats  # out of fold and not calibrated, for each of the split's `scored` rows
    settings: dict[str, Any]
    importance: Floats  # of each feature in `used`; for a CNN, the AUROC lost, or NaN if unknown
    signs: Floats | None
    target_met: bool
    ranking: Ranking | None = None

    @property
    def shares(self) -> Floats:
        """Each feature's part of all the importance above zero."""
        positive = np.fmax(self.importance, 0)
        return np.asarray(positive / (positive.sum() or 1))

    @property
    def out_of_fold(self) -> Floats:
        """The probabilities that `score` gives."""
        return np.asarray(self.model.pipeline[-1](self.score))
