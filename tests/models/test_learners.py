from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import sparse, special
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Outcome
from omopfeat.models import fitted
from omopfeat.models.calibration import calibrate
from omopfeat.models.learner import Learner
from omopfeat.models.learners import learner_of
from omopfeat.models.learners.forest import Forest
from omopfeat.models.learners.lasso import Lasso
from omopfeat.models.preparation import prepare
from omopfeat.models.steps import apply
from omopfeat.study.learners import SETTINGS
from omopfeat.study.training import Training
from tests.models.simulated import as_matrix, quick, simulate


def sample_of(variant="plain", rows=600, **settings):
    matrix, outcome, _ = simulate()
    return prepare(matrix, outcome, np.arange(rows), variant, quick(**settings), 0.01)


def test_everything_that_a_study_can_name_exists():
    assert all(isinstance(learner_of(name), Learner) for name in SETTINGS.keys() - {"vote"})


@pytest.mark.parametrize("method", Training().models)
@pytest.mark.parametrize("dense", [False, True])
def test_the_stored_numbers_predict_what_the_estimator_does(method, dense):
    sample, learner = sample_of(), learner_of(method)
    # Cases have zero where controls have small values of either sign, so zeros go their own way.
    X = sample.X.toarray()
    X[:, 5] = np.resize([-2, -1, 0, 1, 2], 600) * np.where(sample.y, np.arange(600) % 2 * 3, 1)
    X[(X[:, 5] == 0) & ~sample.y, 5] = 1
    X = X if dense else sparse.csr_matrix(X)
    sample = replace(sample, X=X)
    settings = learner.candidates(method, sample, quick())[-1]
    steps = learner.fit(sample, settings, 3).steps
    estimator = (
        Lasso(**settings, random_state=3)
        if method == "lasso"
        else learner.estimator(sample, settings, 3)
    )
    ours = steps[0](X) if method == "rf" else special.expit(apply(steps, X))
    assert ours == pytest.approx(estimator.fit(X, sample.y).predict_proba(X)[:, 1], abs=1e-6)
    assert ours[sample.y].mean() > ours[~sample.y].mean() + 0.1


@pytest.mark.parametrize("share", [0.7, 0.1, 0.02])
def test_the_lasso_meets_the_optimality_conditions_on_standardised_features(share):
    sample = sample_of()
    age = np.random.default_rng(0).normal(68, 8, 600) + 3 * sample.y
    X, y = np.column_stack([sample.X.toarray(), age]), sample.y
    penalty = share * Lasso.largest_penalty(X, y)
    lasso = Lasso(penalty, 0).fit(sparse.csr_matrix(X), y)
    residual = y - lasso.predict_proba(X)[:, 1]
    pull = StandardScaler().fit_transform(X).T @ residual / len(y) / penalty
    used = lasso.coef_ != 0
    assert used.any()
    assert pull[used] == pytest.approx(np.sign(lasso.coef_[used]), abs=0.05)
    assert (np.abs(pull) < 1.05).all()
    assert abs(residual.mean()) < 0.002


def test_a_forest_draws_whole_groups_and_caps_the_larger_class():
    y, groups = np.arange(400) < 40, np.arange(400) // 4
    forest = Forest(10, max_draws=20, random_state=0).fit(np.eye(400, 3), y, groups)
    for tree in forest.estimators_:
        assert tree.tree_.n_node_samples[0] % 4 == 0
        assert tree.tree_.weighted_n_node_samples[0] == 40 + 80


@pytest.mark.parametrize("components", [4, 12])  # one for each solver
def test_pca_equals_the_dense_one_on_standardised_counts(components):
    dense = StandardScaler().fit_transform(sample_of(rows=250).X.toarray().astype(float))
    expected = PCA(components, svd_solver="full").fit_transform(dense)
    ours = sample_of("pca", 250, pca_components=components).X
    assert np.abs(ours) == pytest.approx(np.abs(expected), abs=1e-4)


def test_smote_evens_the_classes_and_keeps_the_real_rows():
    plain, smote = sample_of(), sample_of("smote")
    assert smote.y.mean() == 0.5
    assert (smote.X[:600] != plain.X).nnz == 0
    assert len(set(smote.groups)) == len(smote.y)


def test_the_filter_counts_people_and_keeps_a_feature_at_the_limit():
    X = np.zeros((110, 4))
    X[:11, 0] = X[11:18, 1] = X[11:17, 2] = 1  # one person's 11 rows; 7 people; 6 people
    people = np.arange(110).clip(10)
    matrix, outcome = as_matrix(X, people), Outcome(np.arange(110) % 2 == 0, people)
    assert prepare(matrix, outcome, np.arange(110), "plain", quick(), 0.07).kept.tolist() == [1]
    assert prepare(matrix, outcome, np.arange(110), "plain", quick(), 0).kept.tolist() == [0, 1, 2]


def test_calibration_finds_the_true_line_through_sampling_weights():
    random = np.random.default_rng(0)
    score = random.normal(size=100_000)
    y = random.random(100_000) < special.expit(2 * score - 3)
    sampled = y | (random.random(100_000) < 0.2)
    outcome = Outcome(y, np.arange(100_000), np.where(y, 1.0, 5.0))
    line = calibrate(score[sampled], outcome[sampled])
    assert (line.slope, line.offset) == pytest.approx((2, -3), abs=0.08)
    assert calibrate(-score, outcome).slope > 0


def test_a_prediction_is_the_same_bits_in_any_batch(every_model, monkeypatch):
    matrix, models = every_model
    order = np.random.default_rng(0).permutation(600)
    for trained in models:
        X, predict = matrix.X[:, trained.kept], trained.model.predict
        whole = predict(X)
        assert whole.dtype == np.float64
        assert [predict(X[row])[0] for row in range(5)] == whole[:5].tolist()
        assert predict(X[:0]).shape == (0,)
        unsorted = X[:, ::-1].astype(np.float64)
        unsorted.indices = X.shape[1] - 1 - unsorted.indices.astype(np.int64)
        unsorted.has_sorted_indices = False
        with monkeypatch.context() as patch:
            patch.setattr(fitted, "_BATCH", 77)
            assert (predict(unsorted[order]) == whole[order]).all()


def test_a_matrix_that_does_not_fit_the_model_is_refused(every_model):
    matrix, (trained, *_) = every_model
    with pytest.raises(InputError, match=r"The model takes .* and the matrix has 2"):
        trained.model.predict(matrix.X[:, :2])
    with pytest.raises(InputError, match="missing or infinite"):
        trained.model.predict(matrix.X[:, trained.kept] * np.nan)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["xbg"]}, "Did you mean 'xgb'"),
        ({"variants": ["pca", "pca"]}, "listed twice"),
        ({"threshold": "best"}, "is no threshold"),
        ({"threshold": 90}, "is no threshold"),
        ({"threshold": {"precision": 0.9, "recall": 0.9}}, "exactly one"),
        ({"settings": {"forest": {}}}, "unknown model 'forest'"),
        ({"settings": {"rf": {"n_estimator": 3}}}, "Did you mean 'n_estimators'"),
        ({"settings": {"rf": {"n_estimators": 0}}}, "rf.n_estimators is 0"),
        ({"settings": {"xgb": {"subsample": "half"}}}, "xgb.subsample is 'half'"),
        ({"variants": ["pca"], "variant_windows": ["a"], "choose_from": ["b"]}, "no model"),
        ({"variants": ["smot"]}, "Did you mean 'smote'"),
        ({"variants": ["smote+pca"]}, "out of order"),
        ({"values": "tf-idf"}, "Did you mean 'tfidf'"),
        ({"values": {"laso": "tf"}}, "Did you mean 'lasso'"),
        ({"reductions": {"a": {"by": "chi2"}}}, "exactly one of"),
        ({"reductions": {"a": {"by": "pca", "percent": 95}}}, "Use top or variance"),
        ({"feature_sets": {"pca": {}}}, "cannot name"),
        ({"feature_sets": {"a+b": {}}}, "cannot name"),
        ({"models": ["complement_nb"], "variants": ["pca"]}, "needs counts"),
        ({"models": ["lasso", "vote"]}, "at least two other"),
        ({"models": ["rbf_svm"]}, "share_patient_rows = true"),
        ({"test_from": 2019}, "not a date"),
        ({"test_from": "2019-01-01", "test_folds": 5}, "Keep one"),
        ({"development_fraction": 0.2}, "only goes with test_folds"),
        ({"label_frequency": 0.5}, "only goes with positive_unlabelled"),
    ],
)
def test_bad_settings_are_refused_when_the_study_is_read(settings, message):
    with pytest.raises(ValidationError, match=message):
        Training(**settings)
