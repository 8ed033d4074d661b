"""The matrix that every source of features yields."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

IDENTITY = ["domain", "key", "level", "bin"]
COLUMN_TYPES = {"domain": "str", "key": "str", "concept_id": "Int64", "level": "str", "name": "str"}
"""What every source says of a feature, and what stored tables keep."""
OPTIONAL_COLUMNS = {"kind": ("concept", "str"), "group": (None, "str"), "bin": (None, "Int64")}
"""What a source may leave out, with the value and the type that it then has."""


@dataclass(frozen=True)
class FeatureMatrix:
    """Entries by features.

    `X` is float32 with sorted 32-bit indices. `rows` has `person_id` and `index_date`, in that
    order. `columns` has `domain`, `key`, `concept_id`, `level`, `name`, `kind` ("concept",
    "demographic", a roll-up's name, "grid") and, for a grid, `group` and `bin`. The ones in
    `IDENTITY` identify a feature, so no two kinds share a key. Neither order depends on the engine
    or on the order of the CDM's rows.
    """

    X: sparse.csr_matrix
    rows: pd.DataFrame
    columns: pd.DataFrame

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", complete(self.columns))

    def select(self, keep: ArrayLike) -> "FeatureMatrix":
        """The columns where `keep` is true."""
        at = np.flatnonzero(keep)
        return FeatureMatrix(self.X[:, at], self.rows, self.columns.iloc[at].reset_index(drop=True))


def complete(columns: pd.DataFrame) -> pd.DataFrame:
    """The description of some features, with the `OPTIONAL_COLUMNS` that it lacks."""
    missing = {
        name: pd.Series(value, columns.index, dtype)
        for name, (value, dtype) in OPTIONAL_COLUMNS.items()
        if name not in columns
    }
    return columns.assign(**missing) if missing else columns


def no_features(rows: pd.DataFrame) -> FeatureMatrix:
    columns = pd.DataFrame(columns=list(COLUMN_TYPES)).astype(COLUMN_TYPES)
    return FeatureMatrix(sparse.csr_matrix((len(rows), 0), dtype=np.float32), rows, columns)


def side_by_side(matrices: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """Join the features of several sources for the same entries."""
    if len(matrices) == 1:
        return matrices[0]
    return FeatureMatrix(
        sparse.hstack([matrix.X for matrix in matrices], format="csr"),
        matrices[0].rows,
        pd.concat([matrix.columns for matrix in matrices], ignore_index=True),
    )
