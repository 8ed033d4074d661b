"""Logistic regression, support vector machines and naive Bayes."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, ComplementNB
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.sparsefuncs import mean_variance_axis

from omopfeat.evaluation.splits import Floats, Positions
from omopfeat.models.estimators import LIBLINEAR, scaled_for_a_line, standardised
from omopfeat.models.inputs import demographic
from omopfeat.models.kernel import Kernel, closeness
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.memory import require_memory
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.steps import Linear, Matrix, Present, Quadratic, Squash
from omopfeat.models.workers import check_stop
from omopfeat.study.training import Training


class _LinearLearner(Learner):
    """Weights on the standardised features, with an L2 penalty that the folds choose."""

    patience = 1

    @abstractmethod
    def estimate(self, X: Matrix, sample: Sample, cost: float) -> Any: ...

    def candidates(self, method: str, sample: Sample, training: Training) -> list[Settings]:
        [settings] = super().candidates(method, sample, training)
        path = [{"cost": 4.0**step / len(sample.y)} for step in range(-1, 8)]
        return path if settings["cost"] is None else [settings]

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        scaled, factors, centres = scaled_for_a_line(sample.X)
        model = self.estimate(scaled, sample, settings["cost"])
        weights = model.coef_[0]
        line = Linear(weights * factors, float(model.intercept_[0] - (weights * centres).sum()))
        return Fit((line,), np.abs(weights), np.sign(weights))


class LogisticLearner(_LinearLearner):
    def estimate(self, X: Matrix, sample: Sample, cost: float) -> Any:
        return LogisticRegression(C=cost, max_iter=1000).fit(X, sample.y)


class LinearSVMLearner(_LinearLearner):
    log_odds = False

    def estimate(self, X: Matrix, sample: Sample, cost: float) -> Any:
        model = LinearSVC(
            C=cost, dual=False, class_weight="balanced", max_iter=20_000, random_state=0
        )
        with LIBLINEAR:
            check_stop()
            return model.fit(X, sample.y)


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


def _spread(X: Matrix) -> Floats:
    return np.asarray(np.sqrt(mean_variance_axis(sparse.csr_matrix(X, dtype=float), axis=0)[1]))


class ComplementLearner(Learner):
    grid: ClassVar = {"alpha": [0.1, 1.0, 10.0]}
    log_odds = False

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        # An age of 70 would pass for 70 events, and outweigh the record.
        X = sparse.csr_matrix(sample.X, dtype=np.float64)
        largest = X.max(axis=0).toarray().ravel().clip(1)
        factors = np.where(demographic(sample.columns)[sample.used], 1 / largest, 1)
        model = ComplementNB(**settings).fit(X @ sparse.diags(factors), sample.y)
        weights = (model.feature_log_prob_[1] - model.feature_log_prob_[0]) * factors
        steps = (Linear(weights, 0.0), Squash())
        return Fit(steps, np.abs(weights) * _spread(X), np.sign(weights))


class BernoulliLearner(Learner):
    grid: ClassVar = {"alpha": [0.1, 1.0, 10.0]}
    log_odds = False

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        X = Present()(sample.X)
        model = BernoulliNB(**settings, binarize=None).fit(X.astype(np.float64), sample.y)
        absent = np.log1p(-np.exp(model.feature_log_prob_))
        [weights] = np.diff(model.feature_log_prob_ - absent, axis=0)
        [offset] = np.diff(model.class_log_prior_ + absent.sum(axis=1))
        steps = (Present(), Linear(weights, float(offset)), Squash())
        return Fit(steps, np.abs(weights) * _spread(X), np.sign(weights))


class GaussianLearner(Learner):
    """scikit-learn's GaussianNB on the standardised features, which it could only take dense."""

    grid: ClassVar = {"var_smoothing": [0.01, 0.1, 1.0]}
    log_odds = False

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        X, factors = standardised(sparse.csr_matrix(sample.X))
        classes = [mean_variance_axis(X[rows], axis=0) for rows in (~sample.y, sample.y)]
        mean, variance = np.array(classes).transpose(1, 0, 2)
        variance += settings["var_smoothing"]
        terms = [-0.5 / variance, mean / variance, -0.5 * (mean**2 / variance + np.log(variance))]
        squares, weights, constants = (term[1] - term[0] for term in terms)
        offset = constants.sum() + np.log(sample.y.sum() / (~sample.y).sum())
        steps = (Quadratic(squares * factors**2, weights * factors, float(offset)), Squash())
        # Jeffreys' divergence between the classes' two normal curves.
        apart = (variance[::-1] + (mean[1] - mean[0]) ** 2) / variance
        return Fit(steps, (apart.sum(axis=0) / 2 - 1).clip(0))
