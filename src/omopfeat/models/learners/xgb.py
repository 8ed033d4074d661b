"""XGBoost."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import special
from xgboost import XGBClassifier
from xgboost.callback import TrainingCallback

from omopfeat.models.learner import Learner, Settings
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.steps import LEAF, Trees
from omopfeat.models.workers import check_stop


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
        trees = map(_nodes, saved["learner"]["gradient_booster"]["model"]["trees"])
        steps = (Trees.join(list(trees), float(special.logit(sample.y.mean()))),)
        return Fit(steps, model.feature_importances_.astype(np.float64))


def _nodes(tree: Mapping[str, Any]) -> list[NDArray[Any]]:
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
