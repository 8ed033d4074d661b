"""From counts, a chunk of entries at a time, to one sparse matrix for each window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.errors import InputError
from omopfeat.features.packing import Packing, Rows


@dataclass(frozen=True)
class Chunk:
    """Some entries' cells in CSR order. `features` has each column's source, concept and level."""

    features: NDArray[np.int64]
    indptr: NDArray[Any]
    columns: NDArray[Any]
    counts: list[NDArray[Any]]
    """For each window, the count in every cell, be it 0."""

    @classmethod
    def of(cls, sources: Sequence[Rows], entries: int, packing: Packing) -> "Chunk":
        """The `sources` are unpacked."""
        features, cells, width = [], [], 0
        for number, rows in enumerate(sources):
            found, column = _numbered([rows[key] for key in ("concept_id", "level") if key in rows])
            cells.append(np.add(column, width, dtype=np.int32))
            features.append(np.full((len(found), 3), (number, 0, 0)))
            features[-1][:, 1 : 1 + found.shape[1]] = found
            width += len(found)

        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([rows[name] for rows in sources])

        cell = (joined("entry"), np.concatenate(cells))
        place = np.arange(len(cell[0]), dtype=np.min_scalar_type(len(cell[0])))
        unsorted = sparse.coo_matrix((place, cell), shape=(entries, width))
        # No feature's cell occurs twice, so SciPy need not look for repeats, and going by way of
        # CSC sorts each row in linear time.
        unsorted.has_canonical_format = True
        listed = np.concatenate(features)
        is_feature = listed[:, 1] != 0  # concept 0 is none
        order = unsorted.tocsc()[:, np.flatnonzero(is_feature)].tocsr()
        place = order.data.astype(np.intp)
        counts = [joined(name).take(place) for name in packing.counts]
        return cls(listed[is_feature], order.indptr, order.indices, counts)


def _numbered(keys: Sequence[NDArray[Any]]) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """As `np.unique` of rows with its inverse, but by hashing, which is many times as fast."""
    place, values = pd.factorize(keys[0], sort=True, size_hint=8192)
    found = values[:, None]
    for key in keys[1:]:
        own, values = pd.factorize(key, sort=True, size_hint=64)
        place, pairs = pd.factorize(place * len(values) + own, sort=True, size_hint=8192)
        earlier, own = np.divmod(pairs, max(len(values), 1))
        found = np.column_stack([found[earlier], values[own]])
    return found, place


class Cells:
    """Every chunk's cells, over one list of `features` in order of source, concept and level.

    It renumbers the chunks' columns in place.
    """

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.features, place = _numbered(list(np.concatenate([c.features for c in chunks]).T))
        self._chunks = chunks
        ends = np.cumsum([len(chunk.features) for chunk in chunks])
        for chunk, own in zip(chunks, np.split(place.astype(np.int32), ends[:-1]), strict=True):
            own.take(chunk.columns, out=chunk.columns, mode="wrap")

    def matrix(self, window: int) -> tuple[sparse.csr_matrix, NDArray[np.bool_]]:
        """A window's matrix without empty columns, and which of the features it has."""
        # Fresh memory is costly to touch, so the arrays get their final size at once.
        size = sum(np.count_nonzero(chunk.counts[window]) for chunk in self._chunks)
        if size >= 2**31:
            raise InputError(
                f"A window holds {size:,} counts, and a matrix at most {2**31 - 1:,}. "
                "Use a sample of the cohort, or a shorter window."
            )
        values, columns = np.empty(size, np.float32), np.empty(size, np.int32)
        ends, used, end = [np.zeros(1, np.intp)], np.zeros(len(self.features), bool), 0
        for chunk in self._chunks:
            kept = np.flatnonzero(chunk.counts[window] != 0)
            ends.append(end + kept.searchsorted(chunk.indptr[1:]))
            cells = slice(end, end := end + len(kept))
            values[cells] = chunk.counts[window].take(kept)
            chunk.columns.take(kept, out=columns[cells], mode="wrap")
            if not used.all():
                used |= np.bincount(columns[cells], minlength=len(used)) > 0
        if not used.all():
            position = (used.cumsum() - 1).astype(np.int32)
            for part in np.array_split(columns, len(self._chunks)):
                position.take(part, out=part, mode="wrap")
        indptr = np.concatenate(ends, dtype=np.int32)
        shape = (len(indptr) - 1, used.sum())
        return sparse.csr_matrix((values, columns, indptr), shape=shape), used
