"""The random forest."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.learners.scikit import Binary, tree_nodes
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.steps import LogOdds, Matrix, Trees
from omopfeat.models.workers import parallel


class Forest(Binary):
    """A random forest that resamples whole groups, and can be stopped between any two trees.

    Groups with and without a case are drawn apart, and a tree gets at most `max_draws` of each.
    With a rare outcome, more controls would only make each tree deeper and slower. The votes then
    overstate the rare class, so they need calibrating.
    """

    def __init__(
        self,
        n_estimators: int = 500,
        max_features: str | float = "sqrt",
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        max_draws: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.max_draws = max_draws
        self.random_state = random_state

    def fit(self, X: Matrix, y: Flags, groups: NDArray[np.int64] | None = None) -> Self:
        ids, group = np.unique(np.arange(len(y)) if groups is None else groups, return_inverse=True)
        X = X.astype(np.float32, copy=False)
        has_case = np.bincount(group, y) > 0
        strata = [np.flatnonzero(has_case == kind) for kind in np.unique(has_case)]
        most = self.max_draws or len(ids)

        def grow(seed: np.uint32) -> DecisionTreeClassifier:
            random = np.random.default_rng(seed)
            drawn = [random.choice(stratum, min(len(stratum), most)) for stratum in strata]
            times = np.bincount(np.concatenate(drawn), minlength=len(ids))[group].astype(np.float64)
            tree = DecisionTreeClassifier(
                max_features=self.max_features,
                min_samples_leaf=self.min_samples_leaf,
                max_depth=self.max_depth,
                random_state=int(seed),
            )
            # A tree scans whole columns, so it is given only the rows that were drawn.
            rows = np.flatnonzero(times > 0)
            part = sparse.csc_matrix(X[rows]) if sparse.issparse(X) else X[rows]
            return tree.fit(part, y[rows], sample_weight=times[rows], check_input=False)

        seeds = np.random.SeedSequence(self.random_state).generate_state(self.n_estimators)
        self.estimators_ = parallel(grow, seeds)
        return self

    @property
    def feature_importances_(self) -> Floats:
        return np.asarray(np.mean([tree.feature_importances_ for tree in self.estimators_], axis=0))

    def predict_proba(self, X: Matrix) -> Floats:
        votes = sum(tree.predict_proba(X) for tree in self.estimators_)
        return np.asarray(votes / len(self.estimators_))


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
        trees = [tree_nodes(tree.tree_, 1 / forest.n_estimators) for tree in forest.estimators_]
        return Fit((Trees.join(trees, 0.0), LogOdds(0.005)), forest.feature_importances_)
