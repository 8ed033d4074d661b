"""Progress of long steps: log lines by default, bars when the command line asks for them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("omopfeat")
bars: ContextVar["Progress | None"] = ContextVar("bars", default=None)


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Announce a step. Call what it yields, from any thread, as each of `total` parts ends."""
    display = bars.get()
    if display is None:
        log.info("%s", description)
        yield lambda: None
        return
    task = display.add_task(description, total=total)
    try:
        yield lambda: display.advance(task)
    finally:
        display.remove_task(task)
