"""Counting only the features that a model takes, and putting them in its order."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.features.grid import KIND as GRID
from omopfeat.features.matrix import IDENTITY, FeatureMatrix, complete
from omopfeat.features.plan import Plan


def narrow(counting: Plan, columns: pd.DataFrame, window: str) -> Plan:
    """The least counting that still gives `columns` their values in one window."""
    columns = _identified(columns)
    plain = plain_concepts(columns).groupby("domain")["concept_id"]
    only = {name: sorted(set(ids)) for name, ids in plain}
    kinds = set(columns["kind"])
    return replace(
        counting,
        windows={window: counting.windows[window]},
        domains=[domain for domain in counting.domains if domain.name in only],
        rollups=[rollup for rollup in counting.rollups if rollup in kinds],
        grid=counting.grid and GRID in kinds,
        only=only,
        wanted=sorted(set(zip(columns["domain"], columns["key"], strict=True))),
    )


def plain_concepts(columns: pd.DataFrame) -> pd.DataFrame:
    """Those of a model's columns that count one concept, and not a roll-up or a week."""
    return columns[columns["key"] == columns["concept_id"].astype("str")]


def paired(found: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """Each feature's `source` position in `found`, and its `target` among a model's columns."""
    found = complete(found)[IDENTITY]
    wanted = _identified(columns)[IDENTITY].astype(found.dtypes)
    return found.assign(source=np.arange(len(found))).merge(
        wanted.assign(target=np.arange(len(wanted))), on=IDENTITY
    )


def align(matrix: FeatureMatrix, columns: pd.DataFrame) -> sparse.csr_matrix:
    """The matrix with exactly `columns`. One that it lacks is all zeros."""
    pairs = paired(matrix.columns, columns)
    moves = sparse.csr_matrix(
        (np.ones(len(pairs), np.float32), (pairs["source"], pairs["target"])),
        shape=(len(matrix.columns), len(columns)),
    )
    aligned = matrix.X @ moves
    aligned.sort_indices()
    return aligned


def entries_having(X: sparse.csr_matrix, owner: NDArray[Any]) -> NDArray[np.int64]:
    """How many rows have each column, or another of which it is the `owner`."""
    owned = sparse.csr_matrix((X.data, owner[X.indices], X.indptr), X.shape, copy=True)
    owned.sum_duplicates()
    return np.bincount(owned.indices, minlength=X.shape[1])


def _identified(columns: pd.DataFrame) -> pd.DataFrame:
    """A model's columns, with keys such as "ancestor:7" following their `concept_id`, which is
    exchanged for the database's own if it is a local one."""
    prefix = columns["key"].str.extract(r"^((?:ancestor|ingredient|grid):)-?[0-9]+$", expand=False)
    key = prefix + columns["concept_id"].astype("str")
    return complete(columns.assign(key=key.fillna(columns["key"])))
