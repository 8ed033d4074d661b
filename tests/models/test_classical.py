from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import naive_bayes, svm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Outcome, split
from omopfeat.models.learners import learner_of
from omopfeat.models.modelfile import ModelFile
from omopfeat.models.preparation import prepare
from omopfeat.models.steps import apply
from omopfeat.models.training import train
from omopfeat.study.learners import SETTINGS
from tests.models.simulated import OTHERS, as_matrix, quick, run, simulate
from tests.models.test_modelfile import packed, saved, unpacked


def fitted(method, sample, **settings):
    return learner_of(method).fit(sample, SETTINGS[method](**settings).model_dump(), 0)


@pytest.fixture(scope="module")
def sample():
    matrix, outcome, _ = simulate()
    return prepare(matrix, outcome, np.arange(600), "plain", quick(), 0.01)


@pytest.mark.parametrize(
    ("method", "reference", "scaled"),
    [
        ("complement_nb", naive_bayes.ComplementNB(), False),
        ("bernoulli_nb", naive_bayes.BernoulliNB(), False),
        ("gaussian_nb", naive_bayes.GaussianNB(var_smoothing=0.01), True),
    ],
)
def test_naive_bayes_gives_scikit_learns_log_odds(sample, method, reference, scaled):
    X = sample.X.toarray().astype(float)
    X = StandardScaler().fit_transform(X) if scaled else X
    expected = np.diff(reference.fit(X, sample.y).predict_joint_log_proba(X)).ravel()
    assert 5 * np.sinh(apply(fitted(method, sample).steps, sample.X) / 5) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("method", "reference"),
    [
        ("logistic", LogisticRegression(C=0.5)),
        ("linear_svm", svm.LinearSVC(C=0.5, class_weight="balanced")),
        ("rbf_svm", svm.SVC(C=0.5, gamma="auto", class_weight="balanced")),
    ],
)
def test_scores_are_scikit_learns_on_dense_standardised_features(sample, method, reference):
    X = StandardScaler(with_mean=False).fit_transform(sample.X.toarray().astype(float))
    expected = reference.fit(X, sample.y).decision_function(X)
    ours = apply(fitted(method, sample, cost=0.5).steps, sample.X)
    assert ours == pytest.approx(expected, abs=0.01)


def test_the_kernel_is_the_same_bits_from_sparse_and_dense_products(sample, monkeypatch):
    [step] = fitted("rbf_svm", sample).steps
    dense = step(sample.X)
    monkeypatch.setattr("omopfeat.models.kernel._MOST_DENSE_CELLS", 0)
    assert (step(sample.X) == dense).all()


def test_the_rbf_svm_keeps_to_its_rows_and_draws_the_classes_evenly(sample):
    [kernel] = fitted("rbf_svm", replace(sample, groups=np.arange(600)), max_rows=40).steps
    assert 30 < len(kernel.weights) <= 40
    assert (kernel.weights > 0).mean() == pytest.approx(0.5, abs=0.1)


def test_each_model_is_calibrated_and_finds_the_planted_features():
    matrix, outcome, risk = simulate(2000, 8)
    result = run(matrix, outcome, models=OTHERS, test_fraction=0.4)
    for _, rows in result.predictions.query("split == 'test'").groupby("method"):
        errors = rows["probability"] - risk[rows["row"]]
        by_band = errors.groupby(pd.cut(rows["probability"], [0, 0.1, 0.4, 1])).transform("mean")
        assert by_band.abs().mean() < 0.04
    top = result.importances.query("rank <= 3").groupby("method")["name"].agg(set)
    assert top.tolist() == [{"Feature 0", "Feature 1", "Feature 2"}] * len(OTHERS)


def test_support_vectors_reach_a_file_only_with_consent(sample):
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    outcome = Outcome(X.sum(axis=1) == 1, np.arange(200))  # which no line separates
    matrix, models = as_matrix(X, outcome.groups), ["rbf_svm", "logistic", "vote"]
    result = run(matrix, outcome, models=models)
    assert result.models["cv_auprc"][0] == 1
    assert result.chosen.method == "logistic"
    assert any("rbf_svm and vote cannot be chosen" in str(each) for each in result.findings)
    assert not ModelFile.from_bytes(saved(result.chosen)).holds_patient_rows
    with pytest.raises(InputError, match="share_patient_rows = true"):
        saved(replace(result.chosen, pipeline=fitted("rbf_svm", sample).steps))

    allowed = run(
        matrix, outcome, models=models, settings={"rbf_svm": {"share_patient_rows": True}}
    )
    assert ModelFile.from_bytes(saved(allowed.chosen)).holds_patient_rows
    assert any("patient-level data" in str(each) for each in allowed.findings)


@pytest.mark.parametrize(
    ("method", "array"),
    [
        ("rbf_svm", "2/columns"),
        ("rbf_svm", "2/starts"),
        ("rbf_svm", "1/positions"),
        ("vote", "0/1/0/positions"),
    ],
)
@pytest.mark.parametrize("value", [-1, 10**6])
def test_an_index_out_of_bounds_is_refused(every_model, method, array, value):
    [model] = (each.model for each in every_model[1] if each.model.method == method)
    members, name = unpacked(saved(model)), f"steps/{array}"
    members[name] = members[name][:4] + np.int32(value).tobytes() + members[name][8:]
    with pytest.raises(InputError, match="is damaged"):
        ModelFile.from_bytes(packed(members))


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_the_vote_ranks_by_its_members_weighted_by_their_out_of_fold_f1(voting):
    matrix, outcome, _ = simulate()
    members = ["logistic", "gaussian_nb", "bernoulli_nb"]
    training = quick(models=["vote", *members], settings={"vote": {"voting": voting}})
    parts = split(outcome, training)
    vote, *others = train(matrix, "w", "plain", outcome, parts, training, 0, lambda: None)
    thresholds = np.array([[each.model.threshold] for each in others])
    out_of_fold = np.array([each.out_of_fold for each in others])
    f1 = np.array([f1_score(outcome.y[parts.train], each) for each in out_of_fold >= thresholds])
    assert [vote.settings["weights"][name] for name in members] == pytest.approx(f1 / f1.sum())
    anew = np.array([each.model.predict(matrix.X[:, each.kept]) for each in others])
    probability = np.hstack([out_of_fold, anew])
    tally = f1 @ (probability >= thresholds if voting == "hard" else probability)
    ours = np.append(vote.out_of_fold, vote.model.predict(matrix.X[:, vote.kept]))
    assert np.corrcoef(tally, np.log(ours / (1 - ours)))[0, 1] == pytest.approx(1)
