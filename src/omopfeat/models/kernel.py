"""The step of an RBF SVM, which is the only one that holds patients' rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from omopfeat.evaluation.splits import Floats
from omopfeat.models.steps import Indices, Matrix, Shape, require

_CELLS_AT_ONCE = 1_000_000
_MOST_DENSE_CELLS = 10_000_000
_MOST_VECTORS = 100_000  # the largest max_rows


def closeness(rows: sparse.csr_matrix, others: sparse.csr_matrix, gamma: float) -> Floats:
    """The RBF kernel of each row with each of `others`, without BLAS."""
    ones = np.ones(rows.shape[1])
    # A product with a dense matrix adds the same terms in the same order, several times faster.
    if others.shape[0] * others.shape[1] < min(50 * others.nnz, _MOST_DENSE_CELLS):
        distance = rows @ others.T.toarray(order="C")
    else:
        distance = (rows @ others.T).toarray(order="C")
    distance *= -2
    distance += (rows.power(2) @ ones)[:, None]
    distance += others.power(2) @ ones
    distance *= -gamma
    return np.asarray(np.exp(distance.clip(max=0, out=distance), out=distance))


@dataclass(frozen=True, eq=False)
class Kernel:
    """Features to a score: `offset` plus `weights` times the closeness to each support vector.

    The vectors are a CSR matrix of `values`, `columns` and `starts`, already times `factors`.
    `shared` says that the study allows them into a model file.
    """

    factors: Floats
    values: Floats
    columns: Indices
    starts: Indices
    weights: Floats
    gamma: float
    offset: float
    shared: float

    def __call__(self, X: Matrix) -> Floats:
        X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
        X.data *= self.factors[X.indices]
        size = max(256, _CELLS_AT_ONCE // len(self.weights))
        scores = [
            (closeness(X[at : at + size], self._vectors, self.gamma) * self.weights).sum(axis=1)
            for at in range(0, X.shape[0], size)
        ]
        return np.concatenate([np.empty(0), *scores]) + self.offset

    def check(self, shape: Shape) -> Shape:
        fits = len(shape) == 1 and self.factors.shape == shape and self.gamma > 0
        require(fits and self.weights.ndim == 1 and self.weights.size, "the kernel does not fit")
        # The compiled product trusts every index, and SciPy skips the starts if the last is 0.
        rising = self.starts.ndim == 1 and (np.diff(self.starts.astype(np.int64)) >= 0).all()
        require(rising and len(self.weights) <= _MOST_VECTORS, "the kernel's vectors do not fit")
        self._vectors.check_format()
        return ()

    @cached_property
    def _vectors(self) -> sparse.csr_matrix:
        arrays = (self.values, self.columns, self.starts)
        return sparse.csr_matrix(arrays, (len(self.weights), len(self.factors)), copy=True)
