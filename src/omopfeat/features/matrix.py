"""The matrix that every source of features yields."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from scipy import sparse

IDENTITY = ["domain", "key", "level"]
COLUMN_TYPES = {"domain": "str", "key": "str", "concept_id": "Int64", "level": "str", "name": "str"}


@dataclass(frozen=True)
class FeatureMatrix:
    """Entries by features.

    `X` is float32 with sorted 32-bit indices. `rows` has `person_id` and `index_date`, in that
    order. `columns` has `domain`, `key`, `concept_id`, `level` and `name`; the ones in `IDENTITY`
    identify a feature. Neither order depends on the engine or on the order of the CDM's rows.
    """

    X: sparse.csr_matrix
    rows: pd.DataFrame
    columns: pd.DataFrame


def side_by_side(matrices: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """Join the features of several sources for the same entries."""
    if len(matrices) == 1:
        return matrices[0]
    return FeatureMatrix(
        sparse.hstack([matrix.X for matrix in matrices], format="csr"),
        matrices[0].rows,
        pd.concat([matrix.columns for matrix in matrices], ignore_index=True),
    )
