"""The rules that keep a few people from being counted in a report.

A cell is an array of person ids. It is safe if it is empty or holds `least` different people, so
a union of safe cells is safe too. Each table shows unions of one set of safe cells, and so no
sum or difference of its figures is a small count.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

HIDDEN = "hidden"

People = NDArray[np.int64]


@dataclass(frozen=True)
class Disclosure:
    least: int

    def small(self, count: int) -> bool:
        return 0 < count < self.least

    def safe(self, *cells: People) -> bool:
        # The start of a cell nearly always settles it, whatever the size of the cohort.
        return not any(
            self.small(len(set(cell[: 4 * self.least].tolist())))
            and self.small(len(np.unique(cell)))
            for cell in cells
        )

    def count(self, count: int) -> str:
        return f"fewer than {self.least:,}" if self.small(count) else f"{count:,}"

    def about(self, count: int) -> str:
        """A count whose relation to the report's other counts is unknown, so it is rounded."""
        if count < self.least or self.least == 1:
            return self.count(count)
        return f"about {round(count / self.least) * self.least:,}"

    def to_hide(self, groups: Mapping[str, Sequence[People]]) -> list[str]:
        """The groups with an unsafe cell, and enough others to make their union safe.

        The union is no secret, since it is the total minus the groups that are shown.
        """
        hidden = [name for name, cells in groups.items() if not self.safe(*cells)]
        others = [name for name in groups if name not in hidden]
        for name in sorted(others, key=lambda name: sum(map(len, groups[name]))):
            if self.safe(*map(np.concatenate, zip(*(groups[n] for n in hidden), strict=True))):
                break
            hidden.append(name)
        return hidden

    def cuts(self, classes: Sequence[People], places: NDArray[np.intp]) -> list[int]:
        """Where ranked people can be cut into bands that are safe in every class.

        Each row of `places` is a possible cut: how many of each class lie above it. The result
        numbers the rows to cut at, and always has the first and the last.
        """

        def band(start: int, end: int) -> list[People]:
            bounds = zip(classes, places[start], places[end], strict=True)
            return [people[low:high] for people, low, high in bounds]

        kept, last = [0], len(places) - 1
        for row in range(1, last):
            above, below = band(kept[-1], row), band(row, last)
            if any(map(len, above)) and any(map(len, below)) and self.safe(*above, *below):
                kept.append(row)
        return [*kept, last]
