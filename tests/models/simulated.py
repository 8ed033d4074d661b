"""Sparse counts with a known signal, for the tests of training."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from omopfeat.evaluation.splits import Outcome, split
from omopfeat.features.matrix import COLUMN_TYPES, FeatureMatrix
from omopfeat.models.comparison import compare
from omopfeat.study.training import Training

SMALL = {name: {"n_estimators": 15} for name in ("rf", "gbm", "xgb")}
OTHERS = ["logistic", "linear_svm", "rbf_svm", "complement_nb", "bernoulli_nb", "gaussian_nb"]


def as_matrix(X, people):
    ids = range(2**62 + 1, 2**62 + 1 + X.shape[1])
    columns = pd.DataFrame(
        [("condition", str(id), id, None, f"Feature {n}") for n, id in enumerate(ids)],
        columns=list(COLUMN_TYPES),
    ).astype(COLUMN_TYPES)
    rows = pd.DataFrame({"person_id": people, "index_date": pd.Timestamp("2020-01-01")})
    return FeatureMatrix(sparse.csr_matrix(X, dtype=np.float32), rows, columns)


def simulate(rows=600, features=30, seed=0):
    """A matrix, its outcome and the true risks. Features 0 and 1 raise risk, and 2 lowers it."""
    random = np.random.default_rng(seed)
    rates = np.append([0.4, 0.4, 0.6], random.uniform(0.002, 0.3, features - 3))
    X = random.poisson(rates, (rows, features))
    risk = special.expit(X[:, :3].clip(0, 2) @ [1.8, 1.2, -1.5] - 2.5)
    people = np.arange(rows) + 2**62
    return as_matrix(X, people), Outcome(random.random(rows) < risk, people), risk


def with_columns(matrix, **columns):
    return replace(matrix, columns=matrix.columns.assign(**columns).astype({"domain": "str"}))


def quick(**settings):
    return Training(**{"folds": 3, "bootstraps": 0, "settings": SMALL} | settings)


def run(matrix, outcome, min_prevalence=0.01, **settings):
    training = quick(**settings)
    return compare({"w": matrix}, outcome, split(outcome, training), {}, training, min_prevalence)
