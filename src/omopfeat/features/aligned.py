"""Counting only the features that a model takes, and putting them in its order."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.cdm.domains import DOMAINS
from omopfeat.features import demographics
from omopfeat.features.counts import Counting
from omopfeat.features.matrix import IDENTITY, FeatureMatrix


def narrow(counting: Counting, columns: pd.DataFrame, window: str) -> Counting:
    """The least counting that still gives `columns` their values in one window.

    A feature that is made from concepts other than its own must widen `only` here.
    """
    counting = replace(counting, windows={window: counting.windows[window]})
    counted = columns[columns["domain"] != demographics.DOMAIN]
    is_concept = counted["domain"].isin(DOMAINS) & (
        counted["key"] == counted["concept_id"].astype("str")
    )
    if counted.empty or not is_concept.all():
        return counting
    only = {name: sorted(set(ids)) for name, ids in counted.groupby("domain")["concept_id"]}
    if domains := [domain for domain in counting.domains if domain.name in only]:
        return replace(counting, domains=domains, only=only)
    return counting


def align(matrix: FeatureMatrix, columns: pd.DataFrame) -> sparse.csr_matrix:
    """The matrix with exactly `columns`. One that it lacks is all zeros."""
    found = matrix.columns[IDENTITY]
    # A model may be older than a part of the identity, which none of its features then has.
    wanted = columns.reindex(columns=IDENTITY).astype(found.dtypes)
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
