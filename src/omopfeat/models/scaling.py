"""Features with unit variance, kept sparse."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from omopfeat.evaluation.splits import Floats
from omopfeat.models.steps import Matrix


def standardised(X: Matrix) -> tuple[Matrix, Floats]:
    """`X` with unit variance, and each column's factor. A constant column becomes zero.

    Centring would make it dense, and changes neither PCA nor a model with an intercept.
    """
    X = X.astype(np.float64)
    scaler = StandardScaler(with_mean=False).fit(X)
    factors = np.where(scaler.var_ > 1e-12 * scaler.mean_**2, 1 / scaler.scale_, 0)
    if not sparse.issparse(X):
        return X * factors, factors
    X = sparse.csr_matrix(X)
    X.data *= factors[X.indices]
    return X, factors


def scaled_for_a_line(X: Matrix) -> tuple[sparse.csr_matrix, Floats, Floats]:
    """`X * factors - centres`, with the factors and the centres, for a model with an intercept."""
    scaled, factors = standardised(sparse.csr_matrix(X))
    # A column far from zero, such as age, mimics the intercept and stalls the solver. Those are
    # mostly filled already, so centring them costs little.
    centres = np.asarray(scaled.mean(axis=0)).ravel()
    centres[np.abs(centres) < 1] = 0
    if centres.any():
        scaled -= sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(centres)
    return scaled, factors, centres
