"""Threads for training: results in order, and a prompt stop.

The estimators release the GIL, so threads use every core with no copies of the data, and there is
no process to leave behind. Each piece of work is computed on one thread with a seed of its own,
so no result depends on how many threads there are.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def check_stop() -> None:
    """End this piece of work if its job has failed or been interrupted. Call it often."""
    if (stop := getattr(_thread, "stop", None)) and stop.is_set():
        raise CancelledError


def parallel(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> list[Result]:
    """Apply `work` to each item. Calls may nest; a failure or Ctrl-C stops them all."""
    stop = getattr(_thread, "stop", None) or threading.Event()

    def run(item: Item) -> Result:
        _thread.stop = stop
        check_stop()
        return work(item)

    pool = ThreadPoolExecutor(threads or cpu_count(), thread_name_prefix="omopfeat")
    finished = False
    try:
        futures = [pool.submit(run, item) for item in items]
        finished = not wait(futures, return_when=FIRST_EXCEPTION).not_done
    finally:
        if not finished:
            stop.set()
        pool.shutdown(cancel_futures=True)
    for future in futures:  # the cause comes before the stops that it set off
        error = None if future.cancelled() else future.exception()
        if error and not isinstance(error, CancelledError):
            raise error
    return [future.result() for future in futures]
