"""The fitted network as plain numbers, scored without PyTorch and without a dense grid.

A filter is as long as the window, so its response to a code is a weighted sum of that code's
cells. A pool of codes with no events gives the same values for everyone. So the only arithmetic
that differs between people is for the few pools that their events touch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.evaluation.splits import Floats
from omopfeat.study.cnn import MAX_FILTERS, MAX_HIDDEN

Indices = NDArray[np.int32]
POOL = 3  # neighbouring codes
OUTSIDE = -1  # the slot of a column that is not in the grid
_MOST_EXTRAS = 100  # such columns, which are made dense


class Touched(NamedTuple):
    """The pools in which some rows have events, in order of row and then of pool."""

    rows: NDArray[Any]
    pools: NDArray[Any]
    cells: sparse.csr_matrix  # POOL rows for each, and a column for each group and bin
    extras: Floats  # each row's age and sex, standardised


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each column of the matrix lies in the grid, and how it is scaled."""

    slot: Indices  # the row of the column's code; pool n covers the POOL slots from n * POOL
    bin: Indices
    scale: Floats
    centres: Floats  # of the columns outside the grid, before scaling
    group: Indices  # of each pool
    damping: float  # a code's cells are divided by their total to this power

    def touched(self, X: sparse.csr_matrix, groups: int, bins: int) -> Touched:
        row = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        slot, values = self.slot.take(X.indices), X.data * self.scale.take(X.indices)
        extras = np.tile(-self.centres * self.scale[self.outside], (X.shape[0], 1))
        extra = np.flatnonzero(slot == OUTSIDE)
        np.add.at(extras, (row[extra], self.outside.searchsorted(X.indices[extra])), values[extra])

        slots = POOL * len(self.group)
        place = np.where(slot == OUTSIDE, OUTSIDE, row * slots + slot)
        order = np.argsort(place, kind="stable")[len(extra) :]
        place = place.take(order)
        pools = place // POOL
        pools = pools[np.diff(pools, prepend=-1) > 0]
        starts = place.searchsorted((POOL * pools[:, None] + np.arange(POOL)).ravel())
        columns = X.indices.take(order)
        taps = self._group_of_column.take(columns) * bins + self.bin.take(columns)
        values, edges = values.take(order), np.append(starts, len(place))
        if self.damping:
            code = np.repeat(np.arange(len(starts)), np.diff(edges))
            values *= (np.bincount(code, np.abs(values)).clip(1e-9) ** -self.damping).take(code)
        cells = sparse.csr_matrix((values, taps, edges), shape=(len(starts), groups * bins))
        return Touched(*np.divmod(pools, len(self.group)), cells, extras)

    @cached_property
    def outside(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.slot == OUTSIDE)

    @cached_property
    def _group_of_column(self) -> Indices:
        return self.group[self.slot // POOL]


@dataclass(frozen=True, eq=False)
class Convolution(Layout):
    """A grid, age and sex to log-odds: filters, ReLU, max-pooling, a dense layer and its sum."""

    filters: Floats  # group, bin, filter
    filter_offsets: Floats  # group, filter
    weights: Floats  # each pool's filters and then the extras, by hidden unit
    offsets: Floats
    output: Floats
    offset: float

    def __call__(self, X: sparse.csr_matrix) -> Floats:
        touched = self.touched(sparse.csr_matrix(X), *self.filters.shape[:2])
        return self.score(self.hidden(touched, self.responses(touched)))

    def responses(self, touched: Touched) -> Floats:
        """The filters' outputs after ReLU, by touched pool, code within it, and filter."""
        width = self.filters.shape[2]
        sums = (touched.cells @ self.filters.reshape(-1, width)).reshape(-1, POOL, width)
        return np.asarray((sums + self.filter_offsets[self.group[touched.pools], None]).clip(0))

    def hidden(self, touched: Touched, responses: Floats) -> Floats:
        """Each row's hidden units before ReLU."""
        rows, width = len(touched.extras), self.filters.shape[2]
        changes = sparse.csr_matrix(
            (
                (responses.max(axis=1) - self.at_rest[touched.pools]).ravel(),
                (width * touched.pools[:, None] + np.arange(width)).ravel(),
                width * touched.rows.searchsorted(np.arange(rows + 1)),
            ),
            shape=(rows, self.at_rest.size),
        )
        inputs = sparse.hstack([changes, sparse.csr_matrix(touched.extras)], format="csr")
        return np.asarray(inputs @ self.weights + self._hidden_at_rest)

    def score(self, hidden: Floats) -> Floats:
        return np.asarray((hidden.clip(0) * self.output).sum(axis=1) + self.offset)

    @cached_property
    def at_rest(self) -> Floats:
        """Each pool's outputs when it has no events."""
        return self.filter_offsets[self.group].clip(0)

    @cached_property
    def _hidden_at_rest(self) -> Floats:
        pooled = self.at_rest.reshape(-1, 1) * self.weights[: self.at_rest.size]
        return np.asarray(pooled.sum(axis=0) + self.offsets)

    def check(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        groups, bins, width = self.filters.shape if self.filters.ndim == 3 else (0, 0, 0)
        pools, extras, hidden = self.group.size, len(self.outside), self.offsets.size
        shapes: list[tuple[NDArray[Any], tuple[int, ...]]] = [
            (self.slot, shape),
            (self.bin, shape),
            (self.scale, shape),
            (self.centres, (extras,)),
            (self.group, (pools,)),
            (self.filter_offsets, (groups, width)),
            (self.weights, (pools * width + extras, hidden)),
            (self.offsets, (hidden,)),
            (self.output, (hidden,)),
        ]
        sized = len(shape) == 1 and pools and 0 < width <= MAX_FILTERS and 0 < hidden <= MAX_HIDDEN
        if (
            not sized
            or extras > _MOST_EXTRAS
            or any(array.shape != wanted for array, wanted in shapes)
        ):
            raise ValueError("the network's layers do not fit together")
        # SciPy's products trust their indices.
        ranges = [(self.slot, OUTSIDE, POOL * pools), (self.bin, 0, bins), (self.group, 0, groups)]
        if any(((array < low) | (array >= high)).any() for array, low, high in ranges):
            raise ValueError("a feature lies outside the network's grid")
        # Four layers multiply, so the file's own bound on numbers would not keep a score finite.
        numbers = [self.filters, *(array for array, _ in shapes)]
        if not 0 <= self.damping <= 1 or any((np.abs(array) > 1e40).any() for array in numbers):
            raise ValueError("a number of the network is out of range")
        return ()
