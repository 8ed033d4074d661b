"""Three kinds of naive Bayes."""

from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.naive_bayes import BernoulliNB, ComplementNB
from sklearn.utils.sparsefuncs import mean_variance_axis

from omopfeat.evaluation.splits import Floats
from omopfeat.models.inputs import demographic
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.scaling import standardised
from omopfeat.models.steps import Linear, Matrix, Present, Quadratic, Squash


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


def _spread(X: Matrix) -> Floats:
    return np.asarray(np.sqrt(mean_variance_axis(sparse.csr_matrix(X, dtype=float), axis=0)[1]))
