"""From counts by span, a chunk of entries at a time, to one sparse matrix for each window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.errors import InputError
from omopfeat.study.windows import Spans

Counts = Mapping[str, NDArray[Any]]
"""Arrays of one length: `entry`, `concept_id`, `span`, `value` and perhaps `level`."""


@dataclass(frozen=True)
class Chunk:
    """Some entries' matrices. `features` has a row for each column: source, concept and level."""

    features: NDArray[np.int64]
    matrices: list[sparse.csr_matrix]


def sum_spans(sources: Sequence[Counts], entries: int, spans: Spans) -> Chunk:
    """Add each source's counts up into windows."""
    width = len(spans.edges) + 1
    features, cells, columns = [], [], 0
    for number, counts in enumerate(sources):
        found, column = _number_features(counts)
        cells.append((column + columns) * width + counts["span"])
        features.append(np.column_stack([np.full(len(found), number), found]))
        columns += len(found)
    entry = np.concatenate([counts["entry"] for counts in sources])
    value = np.concatenate([counts["value"] for counts in sources], dtype=np.float32)
    unsorted = sparse.coo_matrix(
        (value, (entry, np.concatenate(cells))), shape=(entries, columns * width)
    )
    # No cell occurs twice, so SciPy need not look for repeats, and going by way of CSC sorts each
    # row in linear time.
    unsorted.has_canonical_format = True
    by_span = unsorted.tocsc().tocsr()
    if width == 1:
        by_span.eliminate_zeros()
        return Chunk(np.concatenate(features), [by_span] * len(spans.windows))

    # A run is the spans of one entry and feature.
    column = by_span.indices // width
    starts = np.ones(by_span.nnz + 1, bool)
    np.not_equal(column[1:], column[:-1], out=starts[1:-1])
    starts[by_span.indptr] = True
    bounds = np.flatnonzero(starts).astype(by_span.indptr.dtype)
    span = by_span.indices - column * width
    runs = sparse.csr_matrix((by_span.data, span, bounds), shape=(len(bounds) - 1, width))
    sums = runs @ np.array(spans.membership(), np.float32)
    layout = column[bounds[:-1]], np.searchsorted(bounds, by_span.indptr).astype(bounds.dtype)
    matrices = []
    for window in sums.T:
        matrix = sparse.csr_matrix((window, *layout), shape=(entries, columns), copy=True)
        matrix.eliminate_zeros()
        matrices.append(matrix)
    return Chunk(np.concatenate(features), matrices)


def _number_features(counts: Counts) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """The distinct pairs of concept and level in order, and each count's place among them."""
    column, concepts = pd.factorize(counts["concept_id"], sort=True, size_hint=4096)
    if "level" not in counts:
        return np.column_stack([concepts, np.zeros(len(concepts), np.int64)]), column
    level, levels = pd.factorize(counts["level"], sort=True, size_hint=64)
    column, pairs = pd.factorize(column * len(levels) + level, sort=True, size_hint=4096)
    concept, level = np.divmod(pairs, max(len(levels), 1))
    return np.column_stack([concepts[concept], levels[level]]), column


def all_features(chunks: Sequence[Chunk]) -> tuple[NDArray[np.int64], list[NDArray[np.intp]]]:
    """The features of all chunks in order, and where each chunk's columns go among them."""
    listed = np.concatenate([chunk.features for chunk in chunks])
    order = np.lexsort(listed.T[::-1])
    is_new = np.ones(len(listed), bool)
    is_new[1:] = np.diff(listed[order], axis=0).any(axis=1)
    place = np.empty(len(listed), np.intp)
    place[order] = is_new.cumsum() - 1
    ends = np.cumsum([len(chunk.features) for chunk in chunks])
    return listed[order][is_new], np.split(place, ends[:-1])


def stack(
    parts: Sequence[sparse.csr_matrix], places: Sequence[NDArray[np.intp]], features: int
) -> tuple[sparse.csr_matrix, NDArray[np.bool_]]:
    """One window's chunks as one matrix without empty columns, and which features it has."""
    used = np.zeros(features, bool)
    for part, place in zip(parts, places, strict=True):
        seen = np.zeros(len(place), bool)
        seen[part.indices] = True
        used[place[seen]] = True
    position = (used.cumsum() - 1).astype(np.int32)
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]))
    if indptr[-1] >= 2**31:
        raise InputError(
            f"A window has {indptr[-1]:,} counts, and a matrix holds at most {2**31 - 1:,}. "
            "Use a sample of the cohort or a shorter window."
        )
    indices = np.empty(indptr[-1], np.int32)
    end = 0
    for part, place in zip(parts, places, strict=True):
        position[place].take(part.indices, out=indices[end : (end := end + part.nnz)], mode="clip")
    data = np.concatenate([part.data for part in parts])
    shape = (len(indptr) - 1, int(used.sum()))
    return sparse.csr_matrix((data, indices, indptr.astype(np.int32)), shape=shape), used
