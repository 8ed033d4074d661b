"""Spread work on many texts over the cores, a bounded amount at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from joblib import cpu_count

from omopfeat.progress import step
from omopfeat.text.scanning import Array, Texts, as_strings

BATCH_BYTES = 1_000_000
Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result]:
    """Map in order, taking items from the calling thread only as fast as they are worked off.

    NumPy and Arrow release the GIL, so threads fill the cores. Unlike processes, they share one
    copy of the vocabulary, need no main guard, and cannot be left behind.
    """
    workers = workers or cpu_count()
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def cut(sizes: Array, most: int) -> list[tuple[int, int]]:
    """Cut items into runs, each of which ends with the item that takes it past `most`."""
    starts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // most, prepend=-1))
    return list(pairwise([*starts.tolist(), len(sizes)]))


def batch_bounds(strings: pa.Array) -> list[tuple[int, int]]:
    """Cut strings into one or more runs of about BATCH_BYTES, never within a string."""
    return cut(pc.binary_length(strings).to_numpy() + 2, BATCH_BYTES) or [(0, 0)]


def map_batches(
    function: Callable[[pa.Array], pa.Table], texts: Texts, workers: int | None = None
) -> pa.Table:
    """Apply `function` to batches of the texts on all cores, and join its tables in order.

    The tables' `note` column, a position in the batch, becomes a position in `texts`.
    """
    strings = as_strings(texts)
    bounds = batch_bounds(strings)
    with step("Reading notes", len(bounds)) as advance:

        def work(bound: tuple[int, int]) -> pa.Table:
            table = function(strings[bound[0] : bound[1]])
            advance()
            column = table.schema.get_field_index("note")
            return table.set_column(column, "note", pc.add(table["note"], bound[0]))

        return pa.concat_tables(in_threads(work, bounds, workers))
