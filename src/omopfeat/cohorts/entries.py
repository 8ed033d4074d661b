"""A study's entries, with an account of every one that was left out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from omopfeat.errors import EmptyCohortError

KEY = ["person_id", "index_date"]


@dataclass(frozen=True)
class Entries:
    """`rows` has `person_id` and `index_date`, sorted by them, and `label` once there is one."""

    rows: pd.DataFrame
    attrition: tuple[tuple[str, int, int], ...]
    """Each step's reason, and the entries that it removed and left."""

    @classmethod
    def start(cls, rows: pd.DataFrame, source: str) -> Self:
        if rows.empty:
            raise EmptyCohortError(f"The cohort is empty: there are no {source}. Check [cohort].")
        return cls(rows, ((source[0].upper() + source[1:], 0, len(rows)),))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def people(self) -> NDArray[np.int64]:
        """Each entry's person."""
        people: NDArray[np.int64] = self.rows["person_id"].to_numpy(np.int64)
        return people

    def having(self, rows: pd.DataFrame) -> Self:
        """The same entries with other columns, or in another order."""
        return type(self)(rows.reset_index(drop=True), self.attrition)

    def without(self, leave_out: ArrayLike, reason: str) -> Self:
        leave_out = np.asarray(leave_out, dtype=bool)
        removed = int(leave_out.sum())
        if not removed:
            return self
        attrition = (*self.attrition, (reason, removed, len(self) - removed))
        if removed == len(self):
            steps = "; ".join(f"{why}: {count:,}" for why, count, _ in attrition[1:])
            raise EmptyCohortError(
                f"The cohort is empty: all {attrition[0][2]:,} entries were left out ({steps}). "
                "Check [cohort] and [label]."
            )
        return type(self)(self.rows[~leave_out].reset_index(drop=True), attrition)

    def attrition_table(self) -> pd.DataFrame:
        steps = [(number, *step) for number, step in enumerate(self.attrition, start=1)]
        return pd.DataFrame(steps, columns=["step", "reason", "removed", "remaining"])
