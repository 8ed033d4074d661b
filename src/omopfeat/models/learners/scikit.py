"""What the learners that build on scikit-learn share."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from omopfeat.evaluation.splits import Flags
from omopfeat.models.steps import LEAF, Matrix

# liblinear has one random generator for the whole process, so fits that overlap are not repeatable.
LIBLINEAR = threading.Lock()


class Binary(ClassifierMixin, BaseEstimator):
    classes_ = np.array([False, True])

    def predict(self, X: Matrix) -> Flags:
        return np.asarray(self.predict_proba(X)[:, 1] >= 0.5)


def tree_nodes(tree: Any, weight: float) -> list[NDArray[Any]]:
    """A scikit-learn tree's nodes. The last of a leaf's values is its score or share of cases."""
    value = np.where(tree.children_left == LEAF, tree.value[:, 0, -1] * weight, tree.threshold)
    return [tree.feature, tree.children_left, tree.children_right, value]
