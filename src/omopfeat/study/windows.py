"""Windows of days around the index date, and the disjoint spans that they cut time into."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

FARTHEST_DAY = 100_000


def _check(window: Any) -> tuple[float, float]:
    if not isinstance(window, list | tuple) or len(window) != 2:
        raise ValueError("a window is its first and last day, such as [-365, 0] or [-inf, inf].")
    for day in window:
        is_day = type(day) in (int, float) and abs(day) <= FARTHEST_DAY and day == int(day)
        if not is_day and day not in (-math.inf, math.inf):
            raise ValueError(
                f"{day!r} is no day. Use a whole number within {FARTHEST_DAY:,} of 0, -inf or inf."
            )
    start, end = (day if math.isinf(day) else int(day) for day in window)
    if start > end or start == math.inf or end == -math.inf:
        raise ValueError(f"[{start}, {end}] holds no day. Put the earlier day first.")
    return start, end


Window = Annotated[
    tuple[int | float, int | float], BeforeValidator(_check), WithJsonSchema({"format": "window"})
]
"""Days from the index date, both ends included."""


@dataclass(frozen=True)
class Spans:
    """Time cut at every window's edges, so that one scan serves all windows.

    Span `n` holds the days that have exactly `n` of `edges` at or before them. A window holds
    either all of a span or none of it.
    """

    windows: tuple[Window, ...]
    edges: tuple[int, ...]
    first_day: int | None
    last_day: int | None

    @classmethod
    def of(cls, windows: Iterable[Window]) -> "Spans":
        windows = tuple(windows)
        first = min(start for start, _ in windows)
        last = max(end for _, end in windows)
        cuts = {day for start, end in windows for day in (start, end + 1)}
        return cls(
            windows,
            tuple(sorted(int(day) for day in cuts if first < day <= last and day < math.inf)),
            None if math.isinf(first) else int(first),
            None if math.isinf(last) else int(last),
        )

    def membership(self) -> list[list[bool]]:
        """For each span, whether each window holds it."""
        first = -math.inf if self.first_day is None else self.first_day
        days = (first, *self.edges)
        return [[start <= day <= end for start, end in self.windows] for day in days]
