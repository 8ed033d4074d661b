"""The support vector machine with a radial kernel."""

from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

from omopfeat.evaluation.splits import Positions
from omopfeat.models.kernel import Kernel, closeness
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.memory import require_memory
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.scaling import standardised


class KernelLearner(Learner):
    grid: ClassVar = {"cost": [0.3, 1.0, 3.0], "gamma": [0.1, 0.3, 1.0]}
    log_odds = False

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        rows = _at_most(sample, settings["max_rows"], seed)
        require_memory(
            24 * len(rows) ** 2,
            f"The RBF SVM compares each of {len(rows):,} entries with every other, and",
            "Lower max_rows in [training.settings.rbf_svm].",
        )
        scaled, factors = standardised(sparse.csr_matrix(sample.X))
        X, gamma = sparse.csr_matrix(scaled[rows]), settings["gamma"] / len(factors)
        model = SVC(
            C=settings["cost"], kernel="precomputed", class_weight="balanced", random_state=0
        )
        model.fit(closeness(X, X, gamma), sample.y[rows])
        vectors, weights = X[model.support_], model.dual_coef_[0]
        step = Kernel(
            factors,
            vectors.data,
            vectors.indices.astype(np.int32),
            vectors.indptr.astype(np.int32),
            weights,
            gamma,
            float(model.intercept_[0]),
            settings["share_patient_rows"],
        )
        # The score's slope along each feature, where the kernel is wide enough to be linear.
        return Fit((step,), np.abs(vectors.T @ weights))


def _at_most(sample: Sample, most: int, seed: int) -> Positions:
    """About `most` rows, in whole groups, as evenly from the two classes as their sizes allow."""
    ids, group, sizes = np.unique(sample.groups, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(seed).permutation(len(ids))
    has_case = (np.bincount(group, sample.y) > 0)[shuffled]
    turn = np.where(has_case, has_case.cumsum(), (~has_case).cumsum())
    line = shuffled[np.argsort(turn, kind="stable")]
    count = max(2, int((sizes[line].cumsum() <= most).sum()))
    return np.flatnonzero(np.isin(group, line[:count]))
