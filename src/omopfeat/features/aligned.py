"""Counting only the features that a model takes, and putting them in its order."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.features.grid import KIND as GRID
from omopfeat.features.matrix import IDENTITY, FeatureMatrix, complete
from omopfeat.features.plan import Plan


def narrow(counting: Plan, columns: pd.DataFrame, window: str) -> Plan:
    """The least counting that still gives `columns` their values in one window."""
    columns = _identified(columns)
    is_concept = columns["key"] == columns["concept_id"].astype("str")
    plain = columns[is_concept].groupby("domain")["concept_id"]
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


def align(matrix: FeatureMatrix, columns: pd.DataFrame) -> sparse.csr_matrix:
    """The matrix with exactly `columns`. One that it lacks is all zeros."""
    found = matrix.columns[IDENTITY]
    wanted = _identified(columns)[IDENTITY].astype(found.dtypes)
    pairs = found.assign(source=np.arange(len(found))).merge(
        wanted.assign(target=np.arange(len(wanted))), on=IDENTITY
    )
    moves = sparse.csr_matrix(
        (np.ones(len(pairs), np.float32), (pairs["source"], pairs["target"])),
        shape=(len(found), len(wanted)),
    )
    aligned = matrix.X @ moves
    aligned.sort_indices()
    return aligned


def _identified(columns: pd.DataFrame) -> pd.DataFrame:
    """A model's columns, with keys such as "ancestor:7" following their `concept_id`, which is
    exchanged for the database's own if it is a local one."""
    prefix = columns["key"].str.extract(r"^((?:ancestor|ingredient|grid):)-?[0-9]+$", expand=False)
    key = prefix + columns["concept_id"].astype("str")
    return complete(columns.assign(key=key.fillna(columns["key"])))
