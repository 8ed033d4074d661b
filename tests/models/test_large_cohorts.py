"""What keeps the work in step with the rows, at limits lowered to fit a small sample."""

from dataclasses import replace

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from scipy import sparse, special
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

from omopfeat.models import preparation
from omopfeat.models.learners import learner_of
from omopfeat.models.learners.boosting import boost
from omopfeat.models.learners.lasso import Lasso
from omopfeat.models.steps import apply
from tests.models.simulated import quick, simulate


def prepared(matrix, outcome, variant="plain"):
    return preparation.prepare(matrix, outcome, np.arange(len(outcome.y)), variant, quick(), 0)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_boosting_on_every_row_is_scikit_learns(container):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 4)).astype(np.float32)
    X, y = container(X), random.random(400) < special.expit(X[:, 0] * X[:, 1] + X[:, 2] - 1)
    settings = {"n_estimators": 10, "learning_rate": 0.2, "max_depth": 3, "min_samples_leaf": 20}
    expected = GradientBoostingClassifier(**settings, random_state=0).fit(X, y)
    fit = boost(X, y, 0, **settings, subsample=1.0, max_draws=10**6)
    assert apply(fit.steps, X) == pytest.approx(expected.decision_function(X))
    assert fit.importance / fit.importance.sum() == pytest.approx(expected.feature_importances_)


def test_boosting_finds_rare_cases_from_a_few_rows_a_tree(monkeypatch):
    matrix, outcome, _ = simulate(30_000, 6)
    y = outcome.y & (np.arange(30_000) % 40 == 0)  # an even draw of 200 would hold one case
    sample, sizes = prepared(matrix, replace(outcome, y=y)), []

    def counted(tree, X, *others, fit=DecisionTreeRegressor.fit, **options):
        sizes.append(X.shape[0])
        return fit(tree, X, *others, **options)

    monkeypatch.setattr(DecisionTreeRegressor, "fit", counted)
    [settings] = learner_of("gbm").candidates("gbm", sample, quick())
    settings |= {"max_draws": 200, "max_features": 1.0}
    first, second = (
        apply(learner_of("gbm").fit(sample, settings, 1).steps, sample.X) for _ in "ab"
    )
    best = simulate(30_000, 6)[2]
    assert max(sizes) < 260
    assert (first == second).all()
    assert roc_auc_score(outcome.y, first) > roc_auc_score(outcome.y, best) - 0.02
    assert special.expit(first).mean() == pytest.approx(y.mean(), rel=0.1)


def test_smote_in_parts_compares_few_rows_and_still_evens_the_classes(monkeypatch):
    matrix, outcome, _ = simulate()
    compared = []

    def counted(smote, X, y, resample=SMOTE.fit_resample):
        compared.append(y.sum())
        return resample(smote, X, y)

    monkeypatch.setattr(SMOTE, "fit_resample", counted)
    monkeypatch.setattr(preparation, "_MOST_COMPARED", 30)
    plain, smote = prepared(matrix, outcome), prepared(matrix, outcome, "smote")
    assert max(compared) <= 30 < sum(compared) == outcome.y.sum()
    assert (smote.X[:600] != plain.X).nnz == 0
    assert smote.y.mean() == 0.5
    made, cases = smote.X[600:].toarray(), plain.X[plain.y].toarray()
    assert made.mean(axis=0) == pytest.approx(cases.mean(axis=0), abs=0.15)


def test_the_lasso_path_has_every_step_near_the_best_penalty_and_fewer_above():
    matrix, outcome, _ = simulate(40_000, 30)
    sample = prepared(matrix, outcome)
    path = [each["penalty"] for each in learner_of("lasso").candidates("lasso", sample, quick())]
    steps = np.log(path / np.float64(Lasso.largest_penalty(sample.X, sample.y))) / np.log(0.7)
    assert steps.round().tolist() == [1, 4, *range(7, 20)]
