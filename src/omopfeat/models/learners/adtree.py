"""Freund and Mason's alternating decision tree."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin

from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.steps import LEAF, Matrix, Trees
from omopfeat.models.workers import check_stop

Path = tuple[tuple[int, float, bool], ...]
"""Conditions that all hold: a feature, a cut, and whether the value is at most the cut."""


class ADTree(ClassifierMixin, BaseEstimator):
    """Each round of boosting hangs one question under any answer so far, with a score for yes and
    one for no. A row's log odds are twice the sum of the scores that it reaches.
    """

    def __init__(self, rounds: int = 10) -> None:
        self.rounds = rounds

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        self.classes_, coded = np.unique(np.asarray(y), return_inverse=True)
        columns, is_case = sparse.csc_matrix(X, dtype=np.float32), coded == 1
        cuts, everyone = _Cuts(columns), np.ones(len(is_case), bool)
        weights = np.ones(len(is_case))

        def score(rows: Flags) -> float:
            """Give some rows their score, and weigh them by what it leaves unexplained."""
            cases, controls = weights[rows & is_case].sum(), weights[rows & ~is_case].sum()
            value = np.log((cases + 1) / (controls + 1)) / 2
            weights[rows] *= np.exp(np.where(is_case[rows], -value, value))
            return float(2 * value)

        prior, trees = score(everyone), []
        answers: list[tuple[Path, Flags]] = [((), everyone)]
        self.feature_importances_ = np.zeros(columns.shape[1])
        for _ in range(self.rounds if len(cuts.usable) else 0):
            check_stop()
            tried = [cuts.best(weights, is_case, rows) for _, rows in answers]
            at = min(range(len(tried)), key=lambda each: tried[each][0])
            (path, rows), (_, feature, cut) = answers[at], tried[at]
            low = columns[:, [feature]].toarray()[:, 0] <= np.float64(cut)
            before = weights.sum()
            trees.append(_nodes(path, feature, cut, score(rows & low), score(rows & ~low)))
            self.feature_importances_[feature] += max(before - weights.sum(), 0)
            for side in (True, False):
                answers.append(((*path, (feature, cut, side)), rows & (low == side)))
        stump = [np.array([each]) for each in (0, LEAF, LEAF, 0.0)]
        self.trees_ = Trees.join(trees or [stump], prior)
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return self.trees_(sparse.csr_matrix(X, dtype=np.float32))

    def predict_proba(self, X: Matrix) -> Floats:
        case = special.expit(self.decision_function(X))
        return np.column_stack((1 - case, case))

    def predict(self, X: Matrix) -> NDArray[Any]:
        return np.asarray(self.classes_[(self.decision_function(X) > 0).astype(int)])


class _Cuts:
    """Each feature's distinct values in order, zero among them, and the cuts between those."""

    def __init__(self, X: sparse.csc_matrix) -> None:
        features = np.arange(X.shape[1])
        feature = np.append(np.repeat(features, np.diff(X.indptr)), features)
        values, rank = np.unique(np.append(X.data, np.zeros(len(features))), return_inverse=True)
        keys, slot = np.unique(feature * len(values) + rank, return_inverse=True)
        self.feature, self.value = keys // len(values), values[keys % len(values)]
        self.usable = np.flatnonzero(np.diff(self.feature) == 0)
        self._zero, self._first = slot[X.nnz :], np.searchsorted(self.feature, self.feature)
        places = (slot[: X.nnz], X.indices)
        self._rows = sparse.csr_matrix((np.ones(X.nnz), places), (len(keys), X.shape[0]))

    def best(self, weights: Floats, is_case: Flags, rows: Flags) -> tuple[float, int, float]:
        """The least loss that a question to `rows` can leave, with its feature and its cut."""
        low, high = [], []
        for own in (weights * (rows & is_case), weights * (rows & ~is_case)):
            at_value = self._rows @ own
            at_value[self._zero] += own.sum() - np.bincount(self.feature, at_value)
            running = np.cumsum(at_value)
            low.append((running - (running - at_value)[self._first])[self.usable])
            high.append(own.sum() - low[-1])
        # With the 1 that the scores add, a square root no longer magnifies rounding near zero.
        loss = sum(2 * np.sqrt((cases + 1) * (controls + 1)) for cases, controls in (low, high))
        loss = np.round(loss + weights[~rows].sum(), 6)
        at = self.usable[np.argmin(loss)]
        return float(loss.min()), int(self.feature[at]), float(self.value[at : at + 2].mean())


def _nodes(path: Path, feature: int, cut: float, low: float, high: float) -> list[NDArray[Any]]:
    """One question as a tree, in which a row that leaves the path scores nothing."""
    end = len(path)
    off = end + 3
    nodes: list[tuple[int, int, int, float]] = [
        (own, *((at + 1, off) if at_most else (off, at + 1)), limit)
        for at, (own, limit, at_most) in enumerate(path)
    ]
    nodes += [(feature, end + 1, end + 2, cut), *((0, LEAF, LEAF, v) for v in (low, high, 0.0))]
    return [np.array(column) for column in zip(*nodes, strict=True)]


class ADTreeLearner(Learner):
    grid: ClassVar = {"rounds": [5, 10, 20]}

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        model = ADTree(**settings).fit(sample.X, sample.y)
        return Fit((model.trees_,), model.feature_importances_)
