import json
import os
import signal
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from threadpoolctl import threadpool_limits

from omopfeat.errors import InputError
from omopfeat.evaluation.metrics import METHOD
from omopfeat.evaluation.splits import Outcome, split
from omopfeat.models import memory, workers
from omopfeat.models.comparison import compare
from omopfeat.models.learners import boosting, xgb
from omopfeat.models.modelfile import ModelFile
from omopfeat.study.training import VARIANTS
from tests.models.simulated import as_matrix, quick, run, simulate


@pytest.fixture(scope="module")
def study():
    matrix, outcome, _ = simulate()
    X = matrix.X.toarray()
    matrices = {
        "full": matrix,
        "weak": as_matrix(X[:, 1:], outcome.groups),
        "empty": as_matrix(X[:, :0], outcome.groups),
    }
    baselines = {("icd", "full"): X[:, 0] > 0, ("icd", "weak"): X[:, 1] > 0}
    training = quick(
        variants=["plain", "pca"],
        variant_windows=["weak"],
        choose_from=["weak", "empty"],
        bootstraps=50,
    )
    parts = split(outcome, training)
    result = compare(matrices, outcome, parts, baselines, training, 0.01)
    return result, matrices, outcome, parts, baselines


def model_bytes(result):
    return ModelFile(result.chosen, {}, pd.DataFrame(), {}).to_bytes()


def test_metrics_follow_from_the_predictions(study):
    result, _, outcome, parts, baselines = study
    values = result.metrics.set_index([*METHOD, "split", "metric"])["value"]
    thresholds = result.models.set_index(METHOD)["threshold"]
    assert len(thresholds) == 4 * 4
    assert result.predictions.groupby([*METHOD, "split"]).ngroups == 4 * 4 + 1
    for key, rows in result.predictions.groupby([*METHOD, "split"]):
        assert rows["row"].tolist() == np.flatnonzero(parts.test == (key[3] == "test")).tolist()
        y, score = outcome.y[rows["row"]], rows["probability"]
        assert values[*key, "auroc"] == pytest.approx(reference.roc_auc_score(y, score))
        assert values[*key, "recall"] == pytest.approx((score[y] >= thresholds[key[:3]]).mean())
    for name, rows in {"cv": ~parts.test, "test": parts.test, "all": slice(None)}.items():
        precision = outcome.y[rows][baselines["icd", "full"][rows]].mean()
        assert values["icd", "full", "plain", name, "precision"] == pytest.approx(precision)


def test_the_chosen_model_is_the_best_out_of_fold_among_the_allowed_windows(study):
    result, matrices, _, parts, _ = study
    models, chosen = result.models, result.chosen
    [best] = models[models["chosen"]].itertuples()
    assert best.cv_auprc == models.query("window == 'weak'")["cv_auprc"].max()
    assert best.cv_auprc < models["cv_auprc"].max()
    assert (chosen.method, chosen.window, chosen.variant) == (best.method, "weak", best.variant)
    matrix = matrices["weak"]
    X = matrix.X[parts.test][:, pd.Index(matrix.columns["key"]).get_indexer(chosen.columns["key"])]
    stored = result.predictions.merge(models[models["chosen"]]).query("split == 'test'")
    assert (chosen.predict(X) == stored["probability"]).all()


def test_differences_pair_each_model_with_its_windows_baseline_and_the_chosen_with_all(study):
    result = study[0]
    values = result.metrics.query("split == 'test'").set_index([*METHOD, "metric"])["value"]
    f1 = result.differences.query("metric == 'f1'")
    assert len(f1) == 12 + 1
    assert f1.query("window != baseline_window")["method"].tolist() == [result.chosen.method]
    for row in f1.itertuples():
        ours = values[row.method, row.window, row.variant, "f1"]
        assert row.value == pytest.approx(ours - values["icd", row.baseline_window, "plain", "f1"])
        assert row.ci_low < row.ci_high


def test_the_top_predictors_are_the_planted_ones(study):
    result, matrices, outcome, parts, _ = study
    top = result.importances.query("window == 'full' and rank <= 3")
    for _, rows in top.groupby("method"):
        directions = dict(zip(rows["name"], rows["direction"], strict=True))
        assert directions == {"Feature 0": 1, "Feature 1": 1, "Feature 2": -1}
    present = (matrices["full"].X[:, 0].toarray().ravel() > 0) & ~parts.test
    first = top.query("name == 'Feature 0'")
    assert first["concept_id"].tolist() == [2**62 + 1] * 4
    assert set(first["cases_with"]) == {(present & outcome.y).sum()}
    assert set(first["controls_with"]) == {(present & ~outcome.y).sum()}


def test_a_window_without_features_predicts_the_prevalence_and_says_so(study):
    result, matrices, outcome, parts, _ = study
    probability = result.predictions.query("window == 'empty'")["probability"].to_numpy()
    assert probability == pytest.approx(outcome.y[~parts.test].mean(), abs=0.005)
    assert ["Window empty has no feature" in str(each) for each in result.findings] == [True]
    with pytest.raises(InputError, match="No feature is left"):
        run(matrices["empty"], outcome)


def test_shuffled_labels_give_chance_in_every_variant():
    # Each person has three equal rows, which a split by row or SMOTE before the folds would learn.
    matrix, outcome, _ = simulate(500, 60)
    rows = np.arange(500).repeat(3)
    y = np.random.default_rng(1).permutation(outcome.y)
    result = run(
        as_matrix(matrix.X[rows], rows),
        Outcome(y[rows], rows),
        variants=VARIANTS,
        folds=2,
        pca_components=10,
        test_fraction=0.4,
        bootstraps=100,
    )
    aurocs = result.metrics.query("metric == 'auroc'")
    assert len(aurocs) == 24
    assert aurocs["value"].between(0.35, 0.65).all()
    assert aurocs["value"].mean() == pytest.approx(0.5, abs=0.04)
    assert any("not clearly better than chance" in str(each) for each in result.findings)


def test_nothing_learned_depends_on_the_test_rows_or_the_threads(monkeypatch):
    matrix, outcome, _ = simulate()
    training = quick(variants=VARIANTS, pca_components=5, folds=2)
    parts = split(outcome, training)
    X = matrix.X.toarray()
    X[parts.test] = np.random.default_rng(0).poisson(9, X[parts.test].shape)
    changed = as_matrix(X, outcome.groups), replace(outcome, y=outcome.y ^ parts.test)

    def learn(matrix, outcome, threads):
        monkeypatch.setattr(workers, "cpu_count", lambda: threads)
        with threadpool_limits(threads):
            return compare({"w": matrix}, outcome, parts, {}, training, 0.05)

    first, second = learn(matrix, outcome, 1), learn(*changed, 4)
    assert model_bytes(first) == model_bytes(second)
    assert first.models.equals(second.models)
    assert first.metrics.query("split == 'cv'").equals(second.metrics.query("split == 'cv'"))
    assert first.importances.equals(second.importances)
    same = first.predictions["probability"] == second.predictions["probability"]
    assert same[first.predictions["split"] == "cv"].all()
    assert same[first.predictions["split"] == "test"].mean() < 0.1


def test_probabilities_match_the_true_risks_also_after_smote():
    matrix, outcome, risk = simulate(4000, 8)
    settings = {"rf": {"n_estimators": 30}}
    result = run(matrix, outcome, variants=["plain", "smote"], test_fraction=0.4, settings=settings)
    for _, rows in result.predictions.query("split == 'test'").groupby(METHOD):
        for _, part in rows.groupby(pd.cut(rows["probability"], [0, 0.1, 0.4, 1])):
            assert part["probability"].mean() == pytest.approx(risk[part["row"]].mean(), abs=0.05)


@pytest.mark.parametrize("in_cases", [True, False])
def test_a_feature_that_gives_the_label_away_is_named(in_cases):
    matrix, outcome, _ = simulate()
    X = matrix.X.toarray()
    X[:, 7] = (outcome.y == in_cases) ^ (np.arange(600) % 40 == 0)
    [finding] = run(as_matrix(X, outcome.groups), outcome, models=["xgb"]).findings
    assert finding.topic == "leakage"
    assert '"Feature 7"' in str(finding)


def test_tuning_finds_an_interaction_and_keeps_what_the_study_set():
    X = np.random.default_rng(0).integers(2, size=(500, 3))
    outcome = Outcome(X.sum(axis=1) % 2 == 1, np.arange(500))
    given = {"gbm": {"n_estimators": 20, "max_features": 1.0}}
    result = run(as_matrix(X, outcome.groups), outcome, models=["gbm"], settings=given, tune=True)
    settings = json.loads(result.models["settings"].item())
    assert settings["max_depth"] > 2  # the first candidate, which cannot see three features at once
    assert settings["n_estimators"] == 20


@pytest.mark.parametrize("columns", [[0], [1], [1, 1], [0, 0, 1]])
def test_the_smallest_data_that_splits_can_be_trained_on(columns):
    outcome = Outcome(np.arange(30) < 3, np.arange(30))
    X = np.column_stack([np.arange(30) % 3, np.ones(30)])[:, columns]
    result = run(as_matrix(X, outcome.groups), outcome, 0.2, variants=VARIANTS, folds=2)
    assert result.predictions["probability"].between(0, 1, "neither").all()
    assert any(each.count == 1 and "few cases" in str(each) for each in result.findings)
    assert any("rarer than min_prevalence" in str(each) for each in result.findings)


def test_pca_that_would_not_fit_in_memory_is_refused(monkeypatch):
    assert 1e8 < memory.memory_limit() < 1e15
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e5)
    with pytest.raises(InputError, match=r"PCA makes a dense matrix .* Lower pca_components"):
        run(*simulate()[:2], variants=["pca"])


@pytest.mark.parametrize("method", ["rf", "gbm", "xgb"])
def test_ctrl_c_stops_training_and_leaves_no_thread(method, monkeypatch, request):
    # A shell starts its background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    trees, once = [], threading.Lock()

    def after_a_tree(check_stop=workers.check_stop):
        trees.append(method)
        if len(trees) > 20 and once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        check_stop()

    for module in (workers, boosting, xgb):
        monkeypatch.setattr(module, "check_stop", after_a_tree)
    with pytest.raises(KeyboardInterrupt):
        run(*simulate()[:2], models=[method], settings={method: {"n_estimators": 20_000}})
    assert len(trees) < 10_000
    assert not [each for each in threading.enumerate() if each.name.startswith("omopfeat")]


def test_a_failure_in_one_thread_stops_the_others_and_is_the_error_raised():
    def work(item):
        if item == "fails":
            workers.parallel(lambda _: 1 / 0, [1])
        while True:
            workers.check_stop()
            os.sched_yield()

    with pytest.raises(ZeroDivisionError):
        workers.parallel(work, ["waits", "fails"], threads=2)
