"""Gradient boosting. In a large cohort, a tree's splits come from a sample of the rows."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse, special
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from omopfeat.evaluation.splits import Flags
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.learners.scikit import tree_nodes
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.steps import LEAF, Matrix, Trees
from omopfeat.models.workers import check_stop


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
        trees = [tree_nodes(tree.tree_, model.learning_rate) for tree in model.estimators_[:, 0]]
        prior = float(special.logit(sample.y.mean()))
        return Fit((Trees.join(trees, prior),), model.feature_importances_)


def boost(
    X: Matrix,
    y: Flags,
    seed: int,
    *,
    n_estimators: int,
    learning_rate: float,
    subsample: float,
    max_draws: int,
    **shape: float | str,
) -> Fit:
    """As scikit-learn's GradientBoostingClassifier, with about `max_draws` rows at most to a tree.

    Half of the draws are even, and half follow the errors so far, so rare cases are not lost.
    Weights undo that choice, and the leaves' values come from all the rows.
    """
    random, prior = np.random.default_rng(seed), float(special.logit(y.mean()))
    score, gains, trees = np.full(len(y), prior), np.zeros(X.shape[1]), []
    for _ in range(n_estimators):
        check_stop()
        probability = special.expit(score)
        error = y - probability
        interest = np.abs(error) + np.abs(error).mean() + 1e-12
        chance = np.minimum(subsample, max_draws * interest / interest.sum())
        rows = np.flatnonzero(random.random(len(y)) < chance)
        tree = DecisionTreeRegressor(**shape, random_state=int(random.integers(2**32)))
        part = sparse.csc_matrix(X[rows]) if sparse.issparse(X) else X[rows]
        nodes = tree.fit(part, error[rows], 1 / chance[rows], check_input=False).tree_
        leaf = nodes.apply(X)
        slope, curvature = (
            np.bincount(leaf, each, nodes.node_count)
            for each in (error, probability * (1 - probability))
        )
        step = learning_rate * slope / np.maximum(curvature, 1e-12)
        score += step[leaf]
        gains += nodes.compute_feature_importances(normalize=False)
        value = np.where(nodes.children_left == LEAF, step, nodes.threshold)
        trees.append([nodes.feature, nodes.children_left, nodes.children_right, value])
    return Fit((Trees.join(trees, prior),), gains)
