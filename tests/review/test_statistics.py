"""The estimates against known truths. Every verdict here is simulated."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from omopfeat.evaluation import sampled
from omopfeat.evaluation.expected import calibration_error, expected_metrics, surprise
from omopfeat.evaluation.splits import Outcome
from omopfeat.models.calibration import calibrate


def strata(*rows):
    return pd.DataFrame(rows, columns=["flagged", "people", "judged", "cases"])


def truth(cases, flagged):
    """Metrics by their definitions."""
    return {
        "precision": cases[flagged].mean(),
        "recall": flagged[cases].mean(),
        "sensitivity": flagged[cases].mean(),
        "specificity": (~flagged[~cases]).mean(),
        "npv": (~cases[~flagged]).mean(),
        "f1": 2 * (cases & flagged).sum() / (cases.sum() + flagged.sum()),
        "prevalence": cases.mean(),
    }


def summarise(runs):
    """Each metric's mean truth, mean estimate, coverage and mean width over (metrics, truth)."""
    every = pd.concat(table.assign(truth=table["metric"].map(true)) for table, true in runs)
    every["covered"] = every["truth"].between(every["ci_low"], every["ci_high"])
    every["width"] = every["ci_high"] - every["ci_low"]
    return every.groupby("metric")[["truth", "value", "covered", "width"]].mean()


POPULATIONS = {
    # The mean and spread of the true log-odds, the noise in the scores, and the threshold.
    "common": (-2.5, 2.5, 0, 0.4),
    "rare": (-9, 3, 0, 0.3),
    "miscalibrated": (-4, 2.5, 2, 0.5),
}


def review_coverage(name, seeds):
    mean, spread, noise, threshold = POPULATIONS[name]

    def review(seed):
        rng = np.random.default_rng(seed)
        log_odds = rng.normal(mean, spread, 20_000)
        cases = rng.random(len(log_odds)) < special.expit(log_odds)
        scores = special.expit(log_odds + noise * rng.normal(size=len(cases)))
        sample = sampled.draw_sample(scores, threshold, 200, rng)
        _, first, judged = np.unique(sample["stratum"], return_index=True, return_counts=True)
        found = np.bincount(sample["stratum"] - 1, cases[sample["row"]])
        counts = sample.iloc[first].assign(
            people=pd.col("stratum_size"), judged=judged, cases=found
        )
        return sampled.estimate(counts), truth(cases, scores >= threshold)

    return summarise(map(review, range(seeds)))


@pytest.mark.parametrize("name", POPULATIONS)
def test_review_intervals_cover_the_truth(name, monkeypatch):
    monkeypatch.setattr(sampled, "DRAWS", 1000)
    found = review_coverage(name, 100)
    assert found["covered"].min() >= 0.92
    assert found.loc["precision", "width"] < 0.25
    assert found.loc["precision", "value"] == pytest.approx(
        found.loc["precision", "truth"], abs=0.02
    )
    assert found.loc["prevalence", "value"] == pytest.approx(
        found.loc["prevalence", "truth"], rel=0.15
    )


@pytest.mark.parametrize("cases", [0, 3, 25, 40])
def test_one_stratum_has_the_exact_hypergeometric_interval(cases):
    possible = np.arange(501)
    plausible = (stats.hypergeom.sf(cases - 1, 500, possible, 40) > 0.025) & (
        stats.hypergeom.cdf(cases, 500, possible, 40) > 0.025
    )
    found = sampled.estimate(strata((True, 500, 40, cases))).iloc[0]
    exact = possible[plausible][[0, -1]] / 500
    assert [found["ci_low"], found["ci_high"]] == pytest.approx(exact, abs=0.005)


def test_weights_and_a_stratum_without_cases():
    table = strata((True, 100, 20, 15), (False, 200, 20, 5), (False, 5000, 20, 0))
    found = sampled.estimate(table).set_index("metric")
    assert found["value"].to_dict() == pytest.approx(
        {
            "precision": 0.75,
            "recall": 75 / 125,
            "specificity": 5150 / 5175,
            "npv": 5150 / 5200,
            "f1": 150 / 225,
            "prevalence": 125 / 5300,
        }
    )
    # No case in 20 leaves room for 17% of the 5,000.
    assert found.loc["recall", "ci_low"] < 0.1


def test_a_census_has_no_uncertainty():
    found = sampled.estimate(strata((True, 10, 10, 7), (False, 30, 30, 2)))
    assert found["ci_low"].equals(found["value"]) and found["ci_high"].equals(found["value"])


@pytest.mark.parametrize(
    ("rows", "defined"),
    [
        ([(True, 50, 10, 8), (False, 500, 0, 0)], {"precision"}),
        ([(False, 500, 20, 0)], {"specificity", "npv", "prevalence"}),
    ],
)
def test_an_undefined_estimate_is_null(rows, defined):
    found = sampled.estimate(strata(*rows)).set_index("metric")
    assert set(found.dropna(how="all").index) == set(found.dropna().index) == defined


@pytest.mark.parametrize("size", [2, 7, 200, 5000])
@pytest.mark.parametrize("threshold", [0, 0.5, 0.999, 2])
def test_strata_hold_everyone_and_never_cross_the_threshold(size, threshold):
    rng = np.random.default_rng(1)
    scores = rng.beta(0.3, 1, 1000).round(2)
    sample = sampled.draw_sample(scores, threshold, size, rng)
    assert sample["row"].nunique() == len(sample) == min(size, 1000)
    assert (sample["flagged"] == (scores[sample["row"]] >= threshold)).all()
    each = sample.drop_duplicates(["stratum", "flagged"])
    assert each["stratum"].is_unique and each["stratum_size"].sum() == 1000
    assert each.loc[each["flagged"], "stratum_size"].sum() == (scores >= threshold).sum()


@functools.cache
def rule_and_model(seed, knowledge):
    """A model calibrated on 2,000 people judges a rule on 10,000 others.

    The rule reads the model's score through noise, and `knowledge` times the true status.
    """
    rng = np.random.default_rng(seed)
    score = rng.normal(-3.5, 2.5, 12_000)
    cases = rng.random(len(score)) < special.expit(score)
    flagged = score + rng.normal(size=len(score)) + knowledge * cases > 0
    training = Outcome(cases[:2000], np.arange(2000))
    p = calibrate(score[:2000], training)(score)
    error = calibration_error(p[:2000], training)
    return p[2000:], flagged[2000:], error, truth(cases[2000:], flagged[2000:])


def rule_coverage(seeds, knowledge=0.0, with_calibration=True):
    def evaluate(seed):
        p, flagged, error, true = rule_and_model(seed, knowledge)
        return expected_metrics(p, flagged, calibration=error if with_calibration else None), true

    return summarise(map(evaluate, range(seeds)))


def test_rule_intervals_cover_the_truth_where_the_assumption_holds():
    found = rule_coverage(100)
    assert found["covered"].min() >= 0.92
    assert (found["value"] - found["truth"]).abs().max() < 0.01
    assert found["width"].max() < 0.15


def test_rule_intervals_would_not_cover_without_the_calibrations_error():
    assert rule_coverage(40, with_calibration=False)["covered"].min() < 0.8


def test_a_rule_that_knows_more_looks_worse():
    found = rule_coverage(20, knowledge=2).loc[["sensitivity", "precision"]]
    assert (found["truth"] - found["value"] > 0.1).all()
    assert (found["covered"] == 0).all()


def test_certain_probabilities_give_the_rules_own_metrics_and_exact_intervals():
    cases, flagged = np.arange(200) < 50, (np.arange(200) >= 10) & (np.arange(200) < 70)
    found = expected_metrics(cases.astype(float), flagged).set_index("metric")
    assert found["value"].to_numpy() == pytest.approx(found.index.map(truth(cases, flagged)))
    exact = stats.binomtest(40, 50).proportion_ci()
    assert found.loc["sensitivity", ["ci_low", "ci_high"]].tolist() == pytest.approx(list(exact))


def test_a_rule_that_flags_nobody_has_no_precision():
    found = expected_metrics(np.full(50, 0.2), np.zeros(50, bool)).set_index("metric")
    assert found.loc["precision"].isna().all()
    assert found.loc[["sensitivity", "specificity"], "value"].tolist() == [0, 1]


def test_surprise_is_in_standard_deviations():
    assert surprise(np.full(100, 0.5), np.arange(100) < 70) == pytest.approx(19.5 / 5)
