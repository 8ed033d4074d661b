import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import metrics as reference

from omopfeat.evaluation import metrics
from omopfeat.evaluation.metrics import Prediction, measure, metrics_table, rules
from omopfeat.evaluation.splits import Outcome
from omopfeat.evaluation.thresholds import choose_threshold, curve
from omopfeat.evaluation.univariate import column_aurocs, people_with
from omopfeat.study.training import Target, Training


def expected(y, score, threshold, weights=None):
    flagged, by = score >= threshold, {"sample_weight": weights}
    return [
        reference.precision_score(y, flagged, zero_division=np.nan, **by),
        reference.recall_score(y, flagged, **by),
        reference.recall_score(~y, ~flagged, **by),
        reference.f1_score(y, flagged, **by),
        reference.roc_auc_score(y, score, **by),
        reference.average_precision_score(y, score, **by),
        reference.brier_score_loss(y, score, **by),
    ]


def intervals(estimate):
    return {name: tuple(numbers) for name, *numbers in estimate.intervals()}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([0, 1, 8]), st.booleans())
def test_metrics_equal_scikit_learns_with_ties_and_weights(seed, digits, weighted):
    random = np.random.default_rng(seed)
    y, score = np.append([True, False], random.random(40) < 0.3), random.random(42).round(digits)
    weights = random.uniform(0.5, 9, 42) if weighted else None
    outcome = Outcome(y, random.integers(20, size=42), weights)
    draws = measure(outcome, {"model": Prediction(score, 0.6)})["model"].draws
    assert draws[:, 0] == pytest.approx(expected(y, score, 0.6, weights), nan_ok=True)


def test_each_resample_equals_drawing_whole_people(monkeypatch):
    monkeypatch.setattr(metrics, "_CELLS_AT_ONCE", 70)
    random = np.random.default_rng(0)
    y, score, groups = random.random(90) < 0.4, random.random(90).round(1), np.arange(90) // 3
    draws = measure(Outcome(y, groups), {"model": Prediction(score)}, 5, seed=7)["model"].draws
    random = np.random.default_rng(7)
    assert draws.shape == (7, 6)
    for draw in draws.T[1:]:
        rows = np.concatenate([np.flatnonzero(groups == g) for g in random.integers(30, size=30)])
        assert draw == pytest.approx(expected(y[rows], score[rows], 0.5))


def test_an_interval_matches_the_binomial_and_repeated_rows_do_not_narrow_it():
    y, flagged = np.arange(800) < 400, np.arange(800) < 240
    binomial = stats.binomtest(240, 400).proportion_ci(method="wilson")
    for copies in (1, 4):
        outcome = Outcome(y.repeat(copies), np.arange(800).repeat(copies))
        estimate = measure(outcome, {"rule": Prediction(flagged.repeat(copies))}, 2000)["rule"]
        assert intervals(estimate)["recall"] == pytest.approx((0.6, *binomial), abs=0.006)


def test_a_difference_is_paired():
    row = np.arange(400)
    both = {"wider": Prediction(row < 110), "narrower": Prediction(row < 100)}
    estimates = measure(Outcome(row < 200, row), both, 1000)
    assert (
        intervals(estimates["wider"])["recall"][1] < intervals(estimates["narrower"])["recall"][2]
    )
    binomial = stats.binom.ppf([0.025, 0.975], 200, 0.05) / 200
    difference = intervals(estimates["wider"] - estimates["narrower"])["recall"]
    assert difference == pytest.approx((0.05, *binomial), abs=0.007)


@pytest.mark.parametrize(
    ("y", "undefined"),
    [
        ([True, False, False], {"precision"}),
        ([False] * 3, {"precision", "recall", "f1", "auroc", "auprc"}),
        ([True] * 3, {"precision", "specificity", "auroc"}),
        ([], set(metrics.METRICS)),
    ],
)
def test_an_undefined_metric_is_null(y, undefined):
    outcome = Outcome(np.array(y, dtype=bool), np.arange(len(y)))
    nobody = rules({("icd", "12m"): np.zeros(len(y), dtype=bool)})
    table = metrics_table(outcome, nobody, "all", Training(bootstraps=50)).set_index("metric")
    assert set(table.index[table["value"].isna()]) == undefined
    assert table.loc[list(undefined), ["ci_low", "ci_high"]].isna().all(axis=None)


SCORES = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2])
LABELS = np.array([1, 1, 0, 1, 0, 0, 1, 0], dtype=bool)


@pytest.mark.parametrize(
    ("rule", "threshold"),
    [
        ("f1", 0.55),
        ("youden", 0.75),
        (0.3, 0.3),
        (Target(precision=0.9), 0.75),
        (Target(precision=0.75), 0.55),
        (Target(recall=0.5), 0.75),
        (Target(recall=0.9), 0.25),
    ],
)
def test_thresholds_of_a_worked_example(rule, threshold):
    chosen = choose_threshold(Outcome(LABELS, np.arange(8)), SCORES, rule)
    assert chosen == (pytest.approx(threshold), True)


def test_an_unreachable_precision_gives_the_best_one_and_says_so():
    chosen = choose_threshold(Outcome(~LABELS, np.arange(8)), SCORES, Target(precision=0.9))
    assert chosen == (0.2, False)


def test_sampling_weights_move_the_threshold():
    outcome = Outcome(LABELS, np.arange(8), np.where(LABELS, 1.0, 10.0))
    assert choose_threshold(outcome, SCORES, "f1")[0] == pytest.approx(0.75)


def test_a_curve_is_small_exact_and_holds_the_point_in_use():
    random = np.random.default_rng(0)
    score = random.random(20_000)
    y = random.random(20_000) < score**2
    points = curve(Outcome(y, np.arange(20_000)), score, 0.7)
    assert len(points) < 1010
    assert (y & (score >= 0.7)).sum() in points["tp"].to_numpy()
    for threshold, tp, fp, fn, tn in points.iloc[::100].itertuples(index=False):
        assert [[tn, fp], [fn, tp]] == reference.confusion_matrix(y, score >= threshold).tolist()
    area = np.trapezoid(points["tp"] / y.sum(), points["fp"] / (~y).sum())
    assert area == pytest.approx(reference.roc_auc_score(y, score), abs=1e-4)


def test_single_features_match_their_dense_answers():
    random = np.random.default_rng(0)
    X = random.integers(-2, 4, (60, 8)) * (random.random((60, 8)) < np.linspace(0, 1, 8))
    y, people = random.random(60) < 0.3, random.integers(25, size=60)
    aurocs = [reference.roc_auc_score(y, column) for column in X.T]
    assert column_aurocs(sparse.csr_matrix(X), y) == pytest.approx(aurocs)
    counts = [len(set(people[column != 0])) for column in X.T]
    assert people_with(sparse.csr_matrix(X), people).tolist() == counts
