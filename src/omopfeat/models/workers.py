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

    with ThreadPoolExecutor(threads or cpu_count(), thread_name_prefix="omopfeat") as pool:
        try:
            futures = [pool.submit(run, item) for item in items]
            if wait(futures, return_when=FIRST_EXCEPTION).not_done:
                stop.set()
            for future in futures:
                if (error := future.exception()) and not isinstance(error, CancelledError):
                    raise error
            return [future.result() for future in futures]
        except BaseException:
            stop.set()
            raise
