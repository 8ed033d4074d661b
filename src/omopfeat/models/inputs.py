"""Which columns of a window's matrix a model may read."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Flags, Positions
from omopfeat.evaluation.univariate import people_with
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.study.variants import FeatureSet


def kinds(columns: pd.DataFrame) -> "pd.Series[str]":
    """Each column's kind: "concept", "demographic", "grid", a roll-up, or a kind of note term."""
    if "kind" in columns:
        return columns["kind"].fillna("concept")
    return pd.Series("concept", columns.index, dtype="str")


def demographic(columns: pd.DataFrame) -> Flags:
    """Age and sex, which are not counts of events."""
    return np.asarray((kinds(columns) == "demographic") | (columns["domain"] == "demographic"))


def in_grid(columns: pd.DataFrame) -> Flags:
    return np.asarray(kinds(columns) == "grid")


def in_set(columns: pd.DataFrame, features: FeatureSet | None) -> Flags:
    """The columns of a named feature set, or all of them."""
    inside = np.ones(len(columns), dtype=bool)
    if features and features.domains:
        inside &= columns["domain"].isin(features.domains).to_numpy()
    if features and features.kinds:
        inside &= kinds(columns).isin(features.kinds).to_numpy()
    return inside


def check_sets(sets: Mapping[str, FeatureSet], windows: Sequence[pd.DataFrame]) -> None:
    """Refuse a set that has no column in any window, or that names a domain or kind with none."""
    if not sets:
        return
    every = pd.concat([each[["domain"]].assign(kind=kinds(each)) for each in windows])
    every = every.drop_duplicates()
    for name, features in sets.items():
        matched = every[in_set(every, features)]
        unmatched = [each for each in features.domains or () if each not in set(matched["domain"])]
        unmatched += [each for each in features.kinds or () if each not in set(matched["kind"])]
        if unmatched:
            present = "; ".join(
                f"{domain} ({', '.join(rows)})" for domain, rows in every.groupby("domain")["kind"]
            )
            raise InputError(
                f"The feature set {name!r} matches no feature for {', '.join(map(repr, unmatched))}"
                f". Change it or [features]. The domains (and kinds) here are: {present or 'none'}."
            )


class Inputs:
    """What a model of counts takes: all but the time grid, if enough people have it.

    Learners with the same `Inputs` object share their prepared folds.
    """

    has_variants = True  # whether `values`, selection, PCA and SMOTE apply

    def takes(self, columns: pd.DataFrame) -> Flags:
        return ~in_grid(columns)

    def common(
        self,
        X: sparse.csr_matrix,
        people: NDArray[np.int64],
        columns: pd.DataFrame,
        min_prevalence: float,
    ) -> Flags:
        """The prevalence rule: which of the columns taken to keep, given the rows to learn from."""
        counts = people_with(X, people)
        return np.asarray((counts > 0) & (counts / len(np.unique(people)) >= min_prevalence))

    def complete(
        self, matrix: FeatureMatrix, rows: Positions, min_prevalence: float
    ) -> FeatureMatrix:
        """The matrix with any empty columns that a model trained on `rows` should have too."""
        return matrix
