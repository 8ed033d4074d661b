"""The fitted steps of a pipeline, as plain numbers.

Estimators learn; these predict. They are all that a model file stores, so the file depends on no
library's internals. Each step works out a row from that row alone, adding in a fixed order and
without BLAS, so that a prediction is the same in any batch and on any number of threads.

Released files hold these steps by name and field: add new ones to `stored.STEPS`, change none.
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
MOST_TREES = 100_000
_FLOAT32 = np.finfo(np.float32)


class Step(Protocol):
    def __call__(self, values: Any, /) -> Any: ...

    def check(self, shape: Shape, /) -> Shape:
        """The shape of the output, or ValueError if the numbers do not fit such an input."""


Pipelines = tuple[tuple[Step, ...], ...]


def apply(steps: Sequence[Step], values: Any) -> Any:
    for step in steps:
        values = step(values)
    return values


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


@dataclass(frozen=True, eq=False)
class Select:
    """Features to those of them at `positions`, which rise."""

    positions: Indices

    def __call__(self, X: Matrix) -> Matrix:
        return X[:, self.positions]

    def check(self, shape: Shape) -> Shape:
        require(len(shape) == self.positions.ndim == 1, "a selection does not fit its features")
        rising = np.diff(np.concatenate([[-1], self.positions, shape])) > 0
        require(rising.all(), "a selection reads a feature that the model lacks")
        return self.positions.shape


@dataclass(frozen=True, eq=False)
class Weighting:
    """Features times `weights`, divided by the row's L1 or L2 `norm` of those products.

    A feature with the weight 0 stays as it is, and adds nothing to the norm.
    """

    weights: Floats
    norm: float

    def __call__(self, X: Matrix) -> Matrix:
        X = sparse.csr_matrix(X)
        weights, row = self.weights[X.indices], np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        values = X.data * weights
        if self.norm == 1:
            lengths = np.bincount(row, np.abs(values))[row]
        else:
            lengths = np.sqrt(np.bincount(row, values * values))[row]
        values = np.where(weights == 0, X.data, values / np.where(lengths > 0, lengths, 1))
        return sparse.csr_matrix((values.astype(np.float32), X.indices, X.indptr), X.shape)

    def check(self, shape: Shape) -> Shape:
        fits = len(shape) == 1 and self.weights.shape == shape and self.norm in (1, 2)
        require(fits, "a weighting does not fit its features")
        return shape


@dataclass(frozen=True, eq=False)
class Present:
    """Features to 1 where they are above zero, and 0 elsewhere."""

    def __call__(self, X: Matrix) -> Matrix:
        return sparse.csr_matrix(X > 0, dtype=np.float32)

    def check(self, shape: Shape) -> Shape:
        require(len(shape) == 1, "the presence step has no features to read")
        return shape


@dataclass(frozen=True, eq=False)
class Projection:
    """Features to components: `X @ weights + offsets`."""

    weights: Floats
    offsets: Floats

    def __call__(self, X: Matrix) -> Matrix:
        components = sparse.csr_matrix(X) @ self.weights + self.offsets
        # An infinite one would make the next step's score NaN, which no threshold flags.
        return components.clip(_FLOAT32.min, _FLOAT32.max).astype(np.float32)

    def check(self, shape: Shape) -> Shape:
        fits = self.weights.ndim == 2 and self.weights.shape == (*shape, self.offsets.size)
        require(fits and self.offsets.ndim == 1, "a projection does not fit its features")
        # The output is dense, so a wide one would take far more memory than the file.
        require(self.offsets.shape <= shape, "a projection has more components than features")
        return self.offsets.shape


@dataclass(frozen=True, eq=False)
class Linear:
    """Features to a score: `X @ weights + offset`."""

    weights: Floats
    offset: float

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(sparse.csr_matrix(X) @ self.weights + self.offset)

    def check(self, shape: Shape) -> Shape:
        require(len(shape) == 1 and self.weights.shape == shape, "the weights do not fit")
        return ()


@dataclass(frozen=True, eq=False)
class Quadratic:
    """Features to a score: `X**2 @ squares + X @ weights + offset`."""

    squares: Floats
    weights: Floats
    offset: float

    def __call__(self, X: Matrix) -> Floats:
        X = sparse.csr_matrix(X, dtype=np.float64)
        return np.asarray(X.power(2) @ self.squares + X @ self.weights + self.offset)

    def check(self, shape: Shape) -> Shape:
        fits = len(shape) == 1 and self.weights.shape == self.squares.shape == shape
        require(fits, "the weights do not fit")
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
        require(len(shape) == 1, "trees have no features to read")
        require(self.sizes.size <= MOST_TREES, f"it has over {MOST_TREES:,} trees")
        require(self.sizes.ndim == 1 and (self.sizes > 0).all(), "a tree has no nodes")
        for part in (self.feature, self.left, self.right, self.value):
            require(part.shape == (self.sizes.sum(),), "the trees' arrays differ in length")
        size = np.repeat(self.sizes, self.sizes)
        node = np.arange(len(size)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)
        for child in (self.left, self.right):
            valid = np.where(self.left == LEAF, child == LEAF, (node < child) & (child < size))
            require(valid.all(), "a tree's node points outside its tree")
        known = (self.feature >= 0) & (self.feature < shape[0])
        require(known.all(), "a tree reads a feature that the model lacks")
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
        require(shape == () and 1e-9 <= self.margin <= 1, "the log-odds step does not fit")
        return ()


@dataclass(frozen=True, eq=False)
class Squash:
    """A score to itself within about `scale` of zero, and to its logarithm beyond.

    Naive Bayes counts related features again and again, and no line calibrates its long tails.
    """

    scale: float = 5.0

    def __call__(self, score: Floats) -> Floats:
        return np.asarray(self.scale * np.arcsinh(score / self.scale))

    def check(self, shape: Shape) -> Shape:
        require(shape == () and self.scale >= 1e-9, "the squashing step does not fit")
        return ()


@dataclass(frozen=True, eq=False)
class Sigmoid:
    """A score to a probability. Every pipeline ends with this step."""

    slope: float
    offset: float

    def __call__(self, score: Floats) -> Floats:
        return np.asarray(special.expit(self.slope * score + self.offset))

    def check(self, shape: Shape) -> Shape:
        require(shape == (), "the calibration has no score to read")
        return ()
