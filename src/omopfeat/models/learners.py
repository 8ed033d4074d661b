"""Each kind of model: how its estimator is fitted, and turned into steps of plain numbers.

A new model is a `Learner` in `LEARNERS`, under the name that `study.learners.MODELS` gives it.
"""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.ensemble import GradientBoostingClassifier
from xgboost import XGBClassifier
from xgboost.callback import TrainingCallback

from omopfeat.models import classical
from omopfeat.models.adtree import ADTreeLearner
from omopfeat.models.boosting import boost
from omopfeat.models.cnn.learner import CNNLearner
from omopfeat.models.estimators import Forest, Lasso
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.steps import LEAF, Linear, LogOdds, Trees
from omopfeat.models.workers import check_stop
from omopfeat.study.training import Training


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


class ForestLearner(Learner):
    grid: ClassVar = {"max_features": ["sqrt", 0.15], "min_samples_leaf": [1, 3, 10]}

    def in_folds(self, settings: Settings) -> Settings:
        # More trees only smooth a forest, so smaller ones can stand in for it.
        trees = settings["n_estimators"]
        return settings | {"n_estimators": min(trees, max(100, trees // 5))}

    def estimator(self, sample: Sample, settings: Settings, seed: int) -> Forest:
        settings = dict(settings)
        draws = round(settings.pop("class_ratio") * sample.fewest)
        settings["max_draws"] = min(settings["max_draws"], draws)
        return Forest(**settings, random_state=seed)

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        forest = self.estimator(sample, settings, seed).fit(sample.X, sample.y, sample.groups)
        trees = [_nodes(tree.tree_, 1 / forest.n_estimators) for tree in forest.estimators_]
        return Fit((Trees.join(trees, 0.0), LogOdds(0.005)), forest.feature_importances_)


class BoostingLearner(Learner):
    grid: ClassVar = {"max_depth": [2, 3, 5], "n_estimators": [100, 300]}

    def estimator(self, sample: Sample, settings: Settings, seed: int) -> Any:
        its_own = {key: value for key, value in settings.items() if key != "max_draws"}
        return GradientBoostingClassifier(**its_own, random_state=seed)

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        if settings["subsample"] * len(sample.y) > settings["max_draws"]:
            return boost(sample.X, sample.y, seed, **settings)
        model = self.estimator(sample, settings, seed)
        model.fit(sample.X, sample.y, monitor=lambda *_: check_stop())
        trees = [_nodes(tree.tree_, model.learning_rate) for tree in model.estimators_[:, 0]]
        prior = float(special.logit(sample.y.mean()))
        return Fit((Trees.join(trees, prior),), model.feature_importances_)


class _Stoppable(TrainingCallback):
    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        check_stop()
        return False


class XGBoostLearner(Learner):
    grid: ClassVar = {"max_depth": [2, 4, 6], "n_estimators": [150, 400]}

    def estimator(self, sample: Sample, settings: Settings, seed: int) -> XGBClassifier:
        return XGBClassifier(
            **settings,
            base_score=float(sample.y.mean()),
            missing=0,  # as it reads a sparse zero, so that dense and sparse input agree
            importance_type="total_gain",
            n_jobs=1,
            random_state=seed,
            callbacks=[_Stoppable()],
        )

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        model = self.estimator(sample, settings, seed).fit(sample.X, sample.y)
        saved = json.loads(model.get_booster().save_raw("json"))
        trees = map(_xgboost_nodes, saved["learner"]["gradient_booster"]["model"]["trees"])
        steps = (Trees.join(list(trees), float(special.logit(sample.y.mean()))),)
        return Fit(steps, model.feature_importances_.astype(np.float64))


LEARNERS: dict[str, Learner] = {
    "lasso": LassoLearner(),
    "rf": ForestLearner(),
    "gbm": BoostingLearner(),
    "xgb": XGBoostLearner(),
    "logistic": classical.LogisticLearner(),
    "linear_svm": classical.LinearSVMLearner(),
    "rbf_svm": classical.KernelLearner(),
    "complement_nb": classical.ComplementLearner(),
    "bernoulli_nb": classical.BernoulliLearner(),
    "gaussian_nb": classical.GaussianLearner(),
    "adtree": ADTreeLearner(),
    "cnn": CNNLearner(),
}


def _nodes(tree: Any, weight: float) -> list[NDArray[Any]]:
    """A scikit-learn tree's nodes. The last of a leaf's values is its score or share of cases."""
    value = np.where(tree.children_left == LEAF, tree.value[:, 0, -1] * weight, tree.threshold)
    return [tree.feature, tree.children_left, tree.children_right, value]


def _xgboost_nodes(tree: Mapping[str, Any]) -> list[NDArray[Any]]:
    """An XGBoost tree's nodes.

    A split there sends zeros their own way, whichever side of the cut they lie on. So each node
    becomes three: is the value below zero, is it zero, and then the split itself.
    """
    left, right = 3 * np.array(tree["left_children"]), 3 * np.array(tree["right_children"])
    cut = np.array(tree["split_conditions"], dtype=np.float32)  # or a leaf's value
    first, leaf = 3 * np.arange(len(cut)), left < 0
    zeros_go = np.where(tree["default_left"], left, right)
    zero, down = np.zeros_like(cut), np.float32(-np.inf)
    # XGBoost asks "less than" and we ask "at most", so cuts move down to the next float.
    cuts = [np.nextafter(zero, down), zero, np.nextafter(cut, down)]
    return [
        np.repeat(tree["split_indices"], 3),
        np.where(leaf, LEAF, [first + 2, zeros_go, left]).T.ravel(),
        np.where(leaf, LEAF, [first + 1, first + 2, right]).T.ravel(),
        np.where(leaf, cut, cuts).T.ravel(),
    ]
