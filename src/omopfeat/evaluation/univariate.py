"""What each feature says about the label on its own."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.evaluation.splits import Flags, Floats


def people_with(X: sparse.csr_matrix, people: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each column, how many people have a value other than zero in any of their rows."""
    ids, person = np.unique(people, return_inverse=True)
    present = X != 0
    if len(ids) < len(people):
        rows = np.arange(len(people))
        present = sparse.csr_matrix((np.ones(len(rows), dtype=bool), (person, rows))) @ present
    return np.bincount(present.indices, minlength=X.shape[1])


def column_aurocs(X: sparse.csr_matrix, y: Flags) -> Floats:
    """The AUROC of each column's values as a score, without making the zeros dense."""
    cases, controls = X[y].tocsc(), X[~y].tocsc()
    wins = np.empty(X.shape[1])
    for column in range(X.shape[1]):
        values = cases.data[cases.indptr[column] : cases.indptr[column + 1]]
        others = np.sort(controls.data[controls.indptr[column] : controls.indptr[column + 1]])
        # One zero at the end stands for all the cases without the feature.
        times = np.append(np.ones(len(values)), cases.shape[0] - len(values))
        values = np.append(values, 0)
        beaten = (np.searchsorted(others, values) + np.searchsorted(others, values, "right")) / 2
        beaten += (controls.shape[0] - len(others)) * (np.sign(values) + 1) / 2
        wins[column] = (times * beaten).sum()
    aurocs: Floats = wins / (cases.shape[0] * controls.shape[0])
    return aurocs
