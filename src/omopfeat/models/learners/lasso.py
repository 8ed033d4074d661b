"""LASSO, with a path of penalties that comes from the data."""

from typing import Self

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression

from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.learners.scikit import LIBLINEAR, Binary
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.scaling import scaled_for_a_line, standardised
from omopfeat.models.steps import Linear, Matrix
from omopfeat.models.workers import check_stop
from omopfeat.study.training import Training


class Lasso(Binary):
    """Logistic regression that minimises the mean log-loss plus `penalty` times the L1 norm.

    The norm is of the weights of the standardised features; `coef_` is for the features as given.
    """

    def __init__(self, penalty: float = 0.01, random_state: int | None = None) -> None:
        self.penalty = penalty
        self.random_state = random_state

    @staticmethod
    def largest_penalty(X: Matrix, y: Flags) -> float:
        """The penalty from which every weight is zero."""
        return float(np.abs(standardised(X)[0].T @ (y - y.mean())).max(initial=0) / len(y))

    def fit(self, X: Matrix, y: Flags) -> Self:
        scaled, factors, centres = scaled_for_a_line(X)
        model = LogisticRegression(
            C=1 / (self.penalty * len(y)),
            l1_ratio=1,
            solver="liblinear",
            intercept_scaling=1000,  # liblinear penalises the intercept; this all but frees it
            random_state=self.random_state,
        )
        with LIBLINEAR:
            check_stop()
            model.fit(scaled, y)
        self.coef_ = model.coef_[0] * factors
        self.intercept_ = float(model.intercept_[0] - (model.coef_[0] * centres).sum())
        self.feature_importances_ = np.abs(model.coef_[0])
        return self

    def predict_proba(self, X: Matrix) -> Floats:
        probability = special.expit(X @ self.coef_ + self.intercept_)
        return np.column_stack([1 - probability, probability])


class LassoLearner(Learner):
    patience = 2

    def candidates(self, method: str, sample: Sample, training: Training) -> list[Settings]:
        [settings] = super().candidates(method, sample, training)
        if settings["penalty"] is not None:
            return [settings]
        largest = max(Lasso.largest_penalty(sample.X, sample.y), 1e-6)
        # Chance alone gives a feature a weight at about this penalty, and the best one is near it.
        # With many rows it lies far down the path, so the way there takes longer steps.
        noise = sample.y.var() / np.sqrt(sample.fewest)
        path = [largest * 0.7**step for step in range(1, 20)]
        return [{"penalty": each} for n, each in enumerate(path) if each < 8 * noise or n % 3 == 0]

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        lasso = Lasso(**settings, random_state=seed).fit(sample.X, sample.y)
        steps = (Linear(lasso.coef_, lasso.intercept_),)
        return Fit(steps, lasso.feature_importances_, np.sign(lasso.coef_))
