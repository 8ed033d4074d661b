"""Things that a reader of the results should know, though they stop nothing."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """One fact about the data or the design.

    A number of people goes in `count` and never in `message`, which marks its place with
    `{count}`. A report can then hide the small ones.
    """

    level: Literal["note", "warning"]
    topic: Literal["cohort", "codes", "data", "leakage", "model"]
    message: str
    count: int | None = None

    def __str__(self) -> str:
        if self.count is None:
            return self.message
        return self.message.replace("{count}", f"{self.count:,}")
