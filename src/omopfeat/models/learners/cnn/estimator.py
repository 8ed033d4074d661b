"""The temporal CNN as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.extras import require_extra
from omopfeat.models.learners.cnn.codes import lay_out
from omopfeat.models.learners.cnn.importance import auroc_losses
from omopfeat.study.cnn import CNNSettings

_BATCH = 4096  # rows


def require_torch(device: str) -> None:
    """Refuse at once if PyTorch, or the GPU that is asked for, is missing."""
    require_extra("torch", "Training the CNN")
    from omopfeat.models.learners.cnn.network import require_device

    require_device(device)


class CNN(ClassifierMixin, BaseEstimator):
    """A convolutional network over a sparse code-by-week grid, with age and sex.

    `columns` describes the matrix, as in a FeatureMatrix. After `fit`, `step_` is the network as
    plain numbers, `held_out_` the rows that it did not learn from, and `epochs_` those it took.
    """

    def __init__(
        self,
        columns: pd.DataFrame,
        settings: CNNSettings | None = None,
        random_state: int | None = None,
    ) -> None:
        self.columns = columns
        self.settings = settings
        self.random_state = random_state

    def fit(
        self, X: sparse.csr_matrix, y: NDArray[Any], groups: NDArray[np.int64] | None = None
    ) -> Self:
        """Rows with the same value in `groups`, such as a person's, are held out together."""
        settings = self.settings or CNNSettings()
        require_torch(settings.device)
        from omopfeat.models.learners.cnn.network import Network, train

        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float32)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2 or X.shape[1] != len(self.columns):
            raise InputError(
                "The CNN needs two classes, and a row of `columns` for each feature. It got "
                f"{len(self.classes_):,}, and {len(self.columns):,} rows for {X.shape[1]:,}."
            )
        X, cases = sparse.csr_matrix(X), y == self.classes_[1]
        seed = int(check_random_state(self.random_state).randint(2**31))
        held = _hold_out(cases, np.arange(len(y)) if groups is None else groups, settings, seed)
        self.held_out_, rows = np.flatnonzero(held), np.flatnonzero(~held)
        network = Network(lay_out(self.columns, X, settings), settings, seed)
        self.epochs_ = train(network, X, cases, rows, self.held_out_, settings)
        self.step_ = network.as_step()
        return self

    def decision_function(self, X: sparse.csr_matrix) -> Floats:
        X = self._checked(X)
        starts = range(0, X.shape[0], _BATCH)
        return np.concatenate([self.step_(X[start : start + _BATCH]) for start in starts])

    def predict_proba(self, X: sparse.csr_matrix) -> Floats:
        probability = special.expit(self.decision_function(X))
        return np.column_stack([1 - probability, probability])

    def predict(self, X: sparse.csr_matrix) -> NDArray[Any]:
        return np.asarray(self.classes_[(self.decision_function(X) >= 0).astype(int)])

    def auroc_losses(self, X: sparse.csr_matrix, y: NDArray[Any]) -> pd.DataFrame:
        """The AUROC lost without each code, age and sex. Give it rows it did not learn from."""
        X, cases = self._checked(X), np.asarray(y) == self.classes_[1]
        if cases.all() or not cases.any():
            raise InputError("An AUROC needs both cases and non-cases. Give it rows of each.")
        return auroc_losses(self.step_, X, self.columns, cases)

    def _checked(self, X: sparse.csr_matrix) -> sparse.csr_matrix:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=False)
        return sparse.csr_matrix(X)


def _hold_out(y: Flags, groups: NDArray[np.int64], settings: CNNSettings, seed: int) -> Flags:
    """Mark a share of the groups with a case and of those without, or none if a class is missed."""
    _, group = np.unique(groups, return_inverse=True)
    has_case, random = np.bincount(group, y) > 0, np.random.default_rng([seed, 1])
    strata = [np.flatnonzero(has_case), np.flatnonzero(~has_case)]
    drawn = [random.permutation(each)[: int(settings.holdout * len(each))] for each in strata]
    held = np.isin(group, np.concatenate(drawn))
    return held & all(len(np.unique(y[side])) == 2 for side in (held, ~held))
