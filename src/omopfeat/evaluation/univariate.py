"""What each feature says about the label on its own."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.feature_selection import chi2
from sklearn.utils.sparsefuncs import mean_variance_axis

from omopfeat.evaluation.splits import Flags, Floats


def people_with(X: sparse.csr_matrix, people: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each column, how many people have a value other than zero in any of their rows."""
    ids, person = np.unique(people, return_inverse=True)
    present = X != 0
    if len(ids) < len(people):
        rows = np.arange(len(people))
        present = sparse.csr_matrix((np.ones(len(rows), dtype=bool), (person, rows))) @ present
    return np.bincount(present.indices, minlength=X.shape[1])


def crude_odds(has: sparse.csr_matrix, y: Flags, people: NDArray[np.int64]) -> pd.DataFrame:
    """Each column's people, its odds ratio and Woolf's 95% interval, null if a cell is empty."""
    cases, controls = people_with(has[y], people[y]), people_with(has[~y], people[~y])
    without = len(np.unique(people[y])) - cases, len(np.unique(people[~y])) - controls
    table = np.array([cases, controls, *without], dtype=np.float64)
    table[table == 0] = np.nan
    ratio = table[0] * table[3] / (table[1] * table[2])
    margin = np.exp(special.ndtri(0.975) * np.sqrt((1 / table).sum(axis=0)))
    return pd.DataFrame(
        {
            "cases_often": cases,
            "controls_often": controls,
            "odds_ratio": ratio,
            "odds_ratio_low": ratio / margin,
            "odds_ratio_high": ratio * margin,
        }
    )


def t_statistics(X: sparse.csr_matrix, y: Flags) -> Floats:
    """The size of Student's t between cases and controls. A constant column gets 0.

    Welch's t would take a rare code that no case happens to have for a sure sign of a control.
    """
    means, squares, inverse_sizes = [], 0.0, 0.0
    for part in (X[y].astype(np.float64), X[~y].astype(np.float64)):
        mean, variance = mean_variance_axis(part, axis=0)
        means.append(mean)
        squares += variance * part.shape[0]
        inverse_sizes += 1 / part.shape[0]
    error = np.sqrt(squares / max(len(y) - 2, 1) * inverse_sizes)
    gap = np.abs(means[0] - means[1])
    gap[gap < 1e-12 * np.abs(means[0])] = 0
    # The floor keeps a column that is constant within each class finite, and first.
    return np.asarray(gap / np.maximum(error, 1e-12))


def chi_squared(X: sparse.csr_matrix, y: Flags) -> Floats:
    """How far each column's total in the two classes is from the classes' sizes."""
    return _without_noise(np.nan_to_num(chi2(X.astype(np.float64), y)[0]))


def mutual_information(X: sparse.csr_matrix, y: Flags) -> Floats:
    """Between the label and the presence of each column, in nats."""
    present = np.array([(X[rows] != 0).getnnz(axis=0) for rows in (y, ~y)])
    sizes = np.array([[y.sum()], [(~y).sum()]])
    cells = np.array([present, sizes - present])
    expected = cells.sum(axis=1, keepdims=True) * sizes / len(y)
    return _without_noise(special.rel_entr(cells, expected).sum(axis=(0, 1)) / len(y))


def _without_noise(statistic: Floats) -> Floats:
    """Rounding leaves a trace where a column says nothing, which would earn it a rank."""
    return np.where(statistic > 1e-14, statistic, 0)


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
