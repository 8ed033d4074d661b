"""Logistic regression and the linear support vector machine."""

from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from omopfeat.models.learner import Learner, Settings
from omopfeat.models.learners.scikit import LIBLINEAR
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.scaling import scaled_for_a_line
from omopfeat.models.steps import Linear, Matrix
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
