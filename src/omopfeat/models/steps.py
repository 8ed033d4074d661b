"""The fitted steps of a pipeline, as plain numbers.

Estimators learn; these predict. They are all that a model file stores, so the file depends on no
library's internals. Each step works out a row from that row alone, adding in a fixed order and
without BLAS, so that a prediction is the same in any batch and on any number of threads.

Released files hold these steps by name and field: add new ones to `STEPS`, and change none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.tree._tree import NODE_DTYPE, Tree

from omopfeat.evaluation.splits import Floats

Matrix: TypeAlias = sparse.csr_matrix | NDArray[np.float32]
Indices = NDArray[np.int32]
Shape = tuple[int, ...]  # of one row: (n,) for n features, () for a score
LEAF = -1


class Step(Protocol):
    def __call__(self, values: Any, /) -> Any: ...

    def check(self, shape: Shape, /) -> Shape:
        """The shape of the output, or ValueError if the numbers do not fit such an input."""


def apply(steps: Sequence[Step], values: Any) -> Any:
    for step in steps:
        values = step(values)
    return values


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


@dataclass(frozen=True, eq=False)
class Projection:
    """Features to components: `X @ weights + offsets`."""

    weights: Floats
    offsets: Floats

    def __call__(self, X: Matrix) -> Matrix:
        return (sparse.csr_matrix(X) @ self.weights + self.offsets).astype(np.float32)

    def check(self, shape: Shape) -> Shape:
        fits = self.weights.ndim == 2 and self.weights.shape == (*shape, self.offsets.size)
        _require(fits and self.offsets.ndim == 1, "a projection does not fit its features")
        return self.offsets.shape


@dataclass(frozen=True, eq=False)
class Linear:
    """Features to a score: `X @ weights + offset`."""

    weights: Floats
    offset: float

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(sparse.csr_matrix(X) @ self.weights + self.offset)

    def check(self, shape: Shape) -> Shape:
        _require(len(shape) == 1 and self.weights.shape == shape, "the weights do not fit")
        return ()


@dataclass(frozen=True, eq=False)
class Trees:
    """Features to a score: `offset` plus the value of one leaf from each tree.

    The trees' nodes lie end to end, `sizes` of them for each. A row goes `left` if its `feature`
    is at most `value`, and otherwise `right`; children are numbered within their tree, after
    their parent. A leaf has `LEAF` for both, and its `value` is its share of the score.
    """

    sizes: Indices
    feature: Indices
    left: Indices
    right: Indices
    value: Floats
    offset: float

    @classmethod
    def join(cls, trees: Sequence[Sequence[NDArray[Any]]], offset: float) -> "Trees":
        """Gather trees given as (feature, left, right, value)."""
        feature, left, right, value = map(np.concatenate, zip(*trees, strict=True))
        return cls(
            np.array([len(tree[0]) for tree in trees], dtype=np.int32),
            np.where(left == LEAF, 0, feature).astype(np.int32),
            left.astype(np.int32),
            right.astype(np.int32),
            value.astype(np.float64),
            offset,
        )

    def __call__(self, X: Matrix) -> Floats:
        score = np.full(X.shape[0], self.offset)
        for walker, values in self._walkers:
            score += values[walker.apply(X)]
        return score

    def check(self, shape: Shape) -> Shape:
        # The compiled walk trusts every index, so this is what keeps it in bounds and finite.
        _require(len(shape) == 1, "trees have no features to read")
        _require(self.sizes.ndim == 1 and (self.sizes > 0).all(), "a tree has no nodes")
        for part in (self.feature, self.left, self.right, self.value):
            _require(part.shape == (self.sizes.sum(),), "the trees' arrays differ in length")
        size = np.repeat(self.sizes, self.sizes)
        node = np.arange(len(size)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)
        for child in (self.left, self.right):
            valid = np.where(self.left == LEAF, child == LEAF, (node < child) & (child < size))
            _require(valid.all(), "a tree's node points outside its tree")
        known = (self.feature >= 0) & (self.feature < shape[0])
        _require(known.all(), "a tree reads a feature that the model lacks")
        return ()

    @cached_property
    def _walkers(self) -> list[tuple[Tree, Floats]]:
        """scikit-learn's compiled trees, filled with our nodes; NumPy walks trees far slower."""
        nodes = np.zeros(len(self.value), dtype=NODE_DTYPE)
        nodes["left_child"], nodes["right_child"] = self.left, self.right
        nodes["feature"], nodes["threshold"] = self.feature, self.value
        width, walkers = int(self.feature.max(initial=0)) + 1, []
        for start, end in pairwise([0, *self.sizes.cumsum()]):
            walker, size = Tree(width, np.ones(1, dtype=np.intp), 1), end - start
            state = {"nodes": nodes[start:end], "values": np.zeros((size, 1, 1))}
            walker.__setstate__(state | {"node_count": size, "max_depth": size})
            walkers.append((walker, self.value[start:end]))
        return walkers


@dataclass(frozen=True, eq=False)
class LogOdds:
    """A share of votes to a score. `margin` is added on both sides, to keep 0 and 1 finite."""

    margin: float

    def __call__(self, share: Floats) -> Floats:
        padded = (share.clip(0, 1) + self.margin) / (1 + 2 * self.margin)
        return np.asarray(special.logit(padded))

    def check(self, shape: Shape) -> Shape:
        _require(shape == () and 1e-9 <= self.margin <= 1, "the log-odds step does not fit")
        return ()


@dataclass(frozen=True, eq=False)
class Sigmoid:
    """A score to a probability. Every pipeline ends with this step."""

    slope: float
    offset: float

    def __call__(self, score: Floats) -> Floats:
        return np.asarray(special.expit(self.slope * score + self.offset))

    def check(self, shape: Shape) -> Shape:
        _require(shape == (), "the calibration has no score to read")
        return ()


STEPS: dict[str, type] = {
    "projection": Projection,
    "linear": Linear,
    "trees": Trees,
    "log_odds": LogOdds,
    "sigmoid": Sigmoid,
}
