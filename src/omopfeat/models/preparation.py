"""All that is learned from rows before a model sees them: the prevalence filter and the variants.

`prepare` runs once for each fold and once for the whole training set, and is given no other rows.
A new selection or transformation is a function from `Sample` to `Sample`, called from there.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from numpy.typing import NDArray
from scipy import sparse
from sklearn.decomposition import PCA
from threadpoolctl import ThreadpoolController

from omopfeat.evaluation.splits import Flags, Outcome, Positions
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.models.estimators import standardised
from omopfeat.models.inputs import Inputs
from omopfeat.models.memory import require_memory
from omopfeat.models.steps import Matrix, Projection, Step
from omopfeat.study.training import Training

# BLAS's sums and OpenMP's ties between neighbours depend on how many threads share the work.
# Some of these pools are limited for the whole process, and others for each thread.
NATIVE_THREADS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows to learn from. `X` comes from taking the matrix's columns `kept` through `steps`."""

    X: Matrix
    y: Flags
    groups: NDArray[np.int64]
    fewest: int  # real groups in the smaller class
    kept: Positions
    columns: pd.DataFrame  # describes `kept`
    steps: tuple[Step, ...] = ()
    shares: NDArray[np.float64] | None = None  # of each kept feature in each column of a mixed X


def prepare(
    matrix: FeatureMatrix,
    outcome: Outcome,
    rows: Positions,
    variant: str,
    training: Training,
    min_prevalence: float,
    inputs: Inputs = Inputs(),  # noqa: B008
) -> Sample:
    X, people = matrix.X[rows], matrix.rows["person_id"].to_numpy()[rows]
    taken = np.flatnonzero(inputs.takes(matrix.columns))
    part = X if len(taken) == X.shape[1] else X[:, taken]
    kept = taken[inputs.common(part, people, matrix.columns.iloc[taken], min_prevalence)]
    columns = matrix.columns.iloc[kept].reset_index(drop=True)
    y, groups = outcome.y[rows], outcome.groups[rows]
    fewest = min(len(np.unique(groups[y])), len(np.unique(groups[~y])))
    sample = Sample(X[:, kept], y, groups, fewest, kept, columns)
    with NATIVE_THREADS.limit(limits=1):
        return VARIANTS[variant](sample, training) if len(kept) else sample


def _smote(sample: Sample, training: Training) -> Sample:
    """Add made-up rows of the smaller class, between real neighbours, until the classes match."""
    if sample.fewest < 2:
        return sample
    smote = SMOTE(k_neighbors=min(5, sample.fewest - 1), random_state=training.seed)
    X, y = smote.fit_resample(sample.X, sample.y)
    X = sparse.csr_matrix(X, dtype=np.float32)
    X.sort_indices()
    _, groups = np.unique(sample.groups, return_inverse=True)
    groups = np.append(groups, np.arange(len(groups), len(y)))
    return replace(sample, X=X, y=y, groups=groups)


def _pca(sample: Sample, training: Training) -> Sample:
    """Replace the features with the leading components of their standardised values."""
    rows, features = sample.X.shape
    count = min(training.pca_components, features, rows - 1)
    # ARPACK never forms the covariance, but pays off only for a small part of the spectrum.
    few = 4 * count < min(rows, features)
    # Every fold holds its components at once, and a fit copies them at up to 16 bytes a value.
    cells = 5 * rows * count + (4 * features * count if few else 3 * features**2)
    require_memory(
        8 * cells * (training.folds + 1),
        f"PCA makes a dense matrix of {rows:,} entries by {count:,} components for each fold, and",
        "Lower pca_components, raise min_prevalence, or leave out the pca variant.",
    )
    scaled, factors = standardised(sample.X)
    if not factors.any():
        return sample
    pca = PCA(count, svd_solver="arpack" if few else "covariance_eigh", random_state=training.seed)
    pca.fit(scaled)
    # Past the data's rank a component is rounding error, which a model would scale up and fit.
    loadings = pca.components_[pca.explained_variance_ratio_ > 1e-9]
    step = Projection(np.ascontiguousarray((loadings * factors).T), -(loadings @ pca.mean_))
    return replace(sample, X=step(sample.X), steps=(*sample.steps, step), shares=loadings.T**2)


VARIANTS: dict[str, Callable[[Sample, Training], Sample]] = {
    "plain": lambda sample, training: sample,
    "smote": _smote,
    "pca": _pca,
}
