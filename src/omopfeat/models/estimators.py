"""The two scikit-learn estimators that need more than scikit-learn's own give."""

import threading
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.models.steps import Matrix
from omopfeat.models.workers import check_stop, parallel

# liblinear has one random generator for the whole process, so fits that overlap are not repeatable.
LIBLINEAR = threading.Lock()


def standardised(X: Matrix) -> tuple[Matrix, Floats]:
    """`X` with unit variance, and each column's factor. A constant column becomes zero.

    Centring would make it dense, and changes neither PCA nor a model with an intercept.
    """
    X = X.astype(np.float64)
    scaler = StandardScaler(with_mean=False).fit(X)
    factors = np.where(scaler.var_ > 1e-12 * scaler.mean_**2, 1 / scaler.scale_, 0)
    if not sparse.issparse(X):
        return X * factors, factors
    X = sparse.csr_matrix(X)
    X.data *= factors[X.indices]
    return X, factors


def scaled_for_a_line(X: Matrix) -> tuple[sparse.csr_matrix, Floats, Floats]:
    """`X * factors - centres`, with the factors and the centres, for a model with an intercept."""
    scaled, factors = standardised(sparse.csr_matrix(X))
    # A column far from zero, such as age, mimics the intercept and stalls the solver. Those are
    # mostly filled already, so centring them costs little.
    centres = np.asarray(scaled.mean(axis=0)).ravel()
    centres[np.abs(centres) < 1] = 0
    if centres.any():
        scaled -= sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(centres)
    return scaled, factors, centres


class _Binary(ClassifierMixin, BaseEstimator):
    classes_ = np.array([False, True])

    def predict(self, X: Matrix) -> Flags:
        return np.asarray(self.predict_proba(X)[:, 1] >= 0.5)


class Lasso(_Binary):
    """Logistic regression that minimises the mean log-loss plus `penalty` times the L1 norm.

    The norm is of the weights of the standardised features; `coef_` is for the features as given.
    """

    def __init__(self, penalty: float = 0.01, random_state: int | None = None) -> None:
        self.penalty = penalty
        self.random_state = random_state

    @staticmethod
    def largest_penalty(X: Matrix, y: Flags) -> float:
        """The penalty from which every weight is zero."""
        return float(np.abs(standardised(X)[0].T @ (y - y.mean())).max(initial=0) / len(y))

    def fit(self, X: Matrix, y: Flags) -> Self:
        scaled, factors, centres = scaled_for_a_line(X)
        model = LogisticRegression(
            C=1 / (self.penalty * len(y)),
            l1_ratio=1,
            solver="liblinear",
            intercept_scaling=1000,  # liblinear penalises the intercept; this all but frees it
            random_state=self.random_state,
        )
        with LIBLINEAR:
            check_stop()
            model.fit(scaled, y)
        self.coef_ = model.coef_[0] * factors
        self.intercept_ = float(model.intercept_[0] - (model.coef_[0] * centres).sum())
        self.feature_importances_ = np.abs(model.coef_[0])
        return self

    def predict_proba(self, X: Matrix) -> Floats:
        probability = special.expit(X @ self.coef_ + self.intercept_)
        return np.column_stack([1 - probability, probability])


class Forest(_Binary):
    """A random forest that resamples whole groups, and can be stopped between any two trees.

    Groups with and without a case are drawn apart, and a tree gets at most `max_draws` of each.
    With a rare outcome, more controls would only make each tree deeper and slower. The votes then
    overstate the rare class, so they need calibrating.
    """

    def __init__(
        self,
        n_estimators: int = 500,
        max_features: str | float = "sqrt",
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        max_draws: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.max_draws = max_draws
        self.random_state = random_state

    def fit(self, X: Matrix, y: Flags, groups: NDArray[np.int64] | None = None) -> Self:
        ids, group = np.unique(np.arange(len(y)) if groups is None else groups, return_inverse=True)
        X = X.astype(np.float32, copy=False)
        has_case = np.bincount(group, y) > 0
        strata = [np.flatnonzero(has_case == kind) for kind in np.unique(has_case)]
        most = self.max_draws or len(ids)

        def grow(seed: np.uint32) -> DecisionTreeClassifier:
            random = np.random.default_rng(seed)
            drawn = [random.choice(stratum, min(len(stratum), most)) for stratum in strata]
            times = np.bincount(np.concatenate(drawn), minlength=len(ids))[group].astype(np.float64)
            tree = DecisionTreeClassifier(
                max_features=self.max_features,
                min_samples_leaf=self.min_samples_leaf,
                max_depth=self.max_depth,
                random_state=int(seed),
            )
            # A tree scans whole columns, so it is given only the rows that were drawn.
            rows = np.flatnonzero(times > 0)
            part = sparse.csc_matrix(X[rows]) if sparse.issparse(X) else X[rows]
            return tree.fit(part, y[rows], sample_weight=times[rows], check_input=False)

        seeds = np.random.SeedSequence(self.random_state).generate_state(self.n_estimators)
        self.estimators_ = parallel(grow, seeds)
        return self

    @property
    def feature_importances_(self) -> Floats:
        return np.asarray(np.mean([tree.feature_importances_ for tree in self.estimators_], axis=0))

    def predict_proba(self, X: Matrix) -> Floats:
        votes = sum(tree.predict_proba(X) for tree in self.estimators_)
        return np.asarray(votes / len(self.estimators_))
