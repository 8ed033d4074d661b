"""From packed counts, a chunk of entries at a time, to one sparse matrix for each window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.errors import InputError
from omopfeat.features.packing import Packing

Rows = dict[str, NDArray[Any]]
"""The rows of features/counts.sql, by column."""


@dataclass(frozen=True)
class Chunk:
    """Some entries' cells in CSR order. `features` has each column's source, concept and level."""

    features: NDArray[np.int64]
    indptr: NDArray[Any]
    columns: NDArray[Any]
    packing: Packing
    total: NDArray[np.int32]
    words: list[NDArray[np.int64]]

    @classmethod
    def of(cls, sources: Sequence[Rows], entries: int, packing: Packing) -> "Chunk":
        features, cells, width = [], [], 0
        for number, rows in enumerate(sources):
            found, column = _number_features(rows)
            cells.append(column + width)
            features.append(np.column_stack([np.full(len(found), number), found]))
            width += len(found)

        def joined(name: str, kind: type) -> NDArray[Any]:
            return np.concatenate([rows[name] for rows in sources], dtype=kind, casting="unsafe")

        cell = (joined("entry", np.int32), np.concatenate(cells, dtype=np.int32))
        unsorted = sparse.coo_matrix((np.arange(len(cell[0])), cell), shape=(entries, width))
        # No cell occurs twice, so SciPy need not look for repeats, and going by way of CSC sorts
        # each row in linear time.
        unsorted.has_canonical_format = True
        listed = np.concatenate(features)
        is_feature = listed[:, 1] != 0  # concept 0 is none
        order = unsorted.tocsc()[:, np.flatnonzero(is_feature)].tocsr()
        return cls(
            listed[is_feature],
            order.indptr,
            order.indices,
            packing,
            joined("total", np.int32).take(order.data),
            [joined(word, np.int64).take(order.data) for word in packing.words],
        )

    def counts(self, window: int) -> NDArray[Any]:
        return self.packing.unpack(self.total, self.words, window)


def _number_features(rows: Rows) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """The distinct pairs of concept and level in order, and each row's place among them."""
    column, concepts = pd.factorize(rows["concept_id"], sort=True, size_hint=8192)
    if "level" not in rows:
        return np.column_stack([concepts, np.zeros(len(concepts), np.int64)]), column
    level, levels = pd.factorize(rows["level"], sort=True, size_hint=64)
    column, pairs = pd.factorize(column * len(levels) + level, sort=True, size_hint=8192)
    concept, level = np.divmod(pairs, max(len(levels), 1))
    return np.column_stack([concepts[concept], levels[level]]), column


class Cells:
    """Every chunk's cells, over one list of `features` in order of source, concept and level.

    It renumbers the chunks' columns in place.
    """

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        listed = np.concatenate([chunk.features for chunk in chunks])
        order = np.lexsort(listed.T[::-1])
        is_new = np.ones(len(listed), bool)
        is_new[1:] = np.diff(listed[order], axis=0).any(axis=1)
        place = np.empty(len(listed), np.int32)
        place[order] = is_new.cumsum() - 1
        self.features: NDArray[np.int64] = listed[order][is_new]

        self._chunks = chunks
        places = np.split(place, np.cumsum([len(chunk.features) for chunk in chunks])[:-1])
        for chunk, own in zip(chunks, places, strict=True):
            own.take(chunk.columns, out=chunk.columns, mode="wrap")

    def matrix(self, window: int) -> tuple[sparse.csr_matrix, NDArray[np.bool_]]:
        """A window's matrix without empty columns, and which of the features it has."""
        # Fresh memory is costly to touch, so the arrays get their final size at once.
        size = sum(np.count_nonzero(chunk.counts(window)) for chunk in self._chunks)
        if size >= 2**31:
            raise InputError(
                f"A window holds {size:,} counts, and a matrix at most {2**31 - 1:,}. "
                "Use a sample of the cohort, or a shorter window."
            )
        values, columns = np.empty(size, np.float32), np.empty(size, np.int32)
        lengths, used, end = [np.zeros(1, np.int32)], np.zeros(len(self.features), bool), 0
        for chunk in self._chunks:
            part = sparse.csr_matrix(
                (
                    chunk.counts(window).astype(np.float32),
                    chunk.columns.copy(),
                    chunk.indptr.copy(),
                ),
                shape=(len(chunk.indptr) - 1, len(used)),
            )
            part.eliminate_zeros()
            cells = slice(end, end := end + part.nnz)
            values[cells], columns[cells] = part.data, part.indices
            lengths.append(np.diff(part.indptr))
            if not used.all():
                used |= np.ones(part.shape[0], np.float32) @ part > 0
        if not used.all():
            position = (used.cumsum() - 1).astype(np.int32)
            for part in np.array_split(columns, len(self._chunks)):
                position.take(part, out=part, mode="wrap")
        indptr = np.concatenate(lengths).cumsum(dtype=np.int32)
        shape = (len(indptr) - 1, used.sum())
        return sparse.csr_matrix((values, columns, indptr), shape=shape), used
