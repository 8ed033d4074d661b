"""What a sampled design reports, against what is true of the whole population."""

import numpy as np
import pytest

import omopfeat
from omopfeat.cdm.reader import open_cdm
from omopfeat.workflows.cohort import read_cohort
from omopfeat.workflows.design import hold_out
from tests.cdm import day, event, make_study, write_tables

DISEASE, SYMPTOM, NOISE = 11, 12, 100
TRAINING = {"models": ["lasso"], "bootstraps": 0, "folds": 3, "test_fraction": 0.5}


def period(person, start, end):
    dates = {"observation_period_start_date": day(start), "observation_period_end_date": day(end)}
    return {"person_id": person} | dates


def metric(run, method, name, split="test"):
    rows = run.metrics.query("method == @method and metric == @name and split == @split")
    return rows["value"].item()


def run(warehouse, controls, **settings):
    codes = {"disease": {"concepts": [DISEASE]}, "symptom": {"concepts": [SYMPTOM]}}
    study = make_study(
        cohort={"cases": "disease", "controls": controls},
        codes=codes,
        windows={"before": [float("-inf"), -1]},
        training=TRAINING,
        **settings,
    )
    return omopfeat.run(study, warehouse)


@pytest.fixture(scope="module")
def population(new_db):
    """Age raises both the risk and the rate of a symptom, so matching on it distorts a sample."""
    random, size = np.random.default_rng(0), 30_000
    born = random.integers(1940, 2000, size)
    old = (2000 - born) / 60
    case = random.random(size) < 0.005 + 0.13 * old**2
    symptom = random.random(size) < np.where(case, 0.8, 0.02 + 0.4 * old**2)
    events = [event("condition", int(p), DISEASE, int(p % 300)) for p in np.flatnonzero(case)]
    events += [event("condition", int(p), SYMPTOM, -50) for p in np.flatnonzero(symptom)]
    warehouse = write_tables(
        new_db("duckdb"),
        events,
        person=[{"person_id": p, "year_of_birth": int(year)} for p, year in enumerate(born)],
        observation_period=[period(person, -100, 400) for person in range(size)],
    )
    return warehouse, case, symptom


def test_weighted_precision_and_probabilities_are_the_populations(population):
    warehouse, case, symptom = population
    controls, baselines = {"per_case": 3, "match": ["age"]}, {"rule": {"codes": "symptom"}}
    weighted = run(warehouse, controls, baselines=baselines)
    precision, specificity = case[symptom].mean(), 1 - symptom[~case].mean()
    assert metric(weighted, "rule", "precision", "all") == pytest.approx(precision, abs=0.02)
    assert metric(weighted, "rule", "specificity", "all") == pytest.approx(specificity, abs=0.02)
    scored = weighted.predictions.query("split == 'test'")
    risk = scored["probability"].groupby(symptom[scored["person_id"]]).mean()
    assert risk[True] == pytest.approx(precision, rel=0.15)
    assert risk[False] == pytest.approx(case[~symptom].mean(), rel=0.2)
    assert not weighted.metrics["in_sample"].any()
    assert (weighted.entries.groupby("matched_set")["split"].nunique() == 1).all()
    stored = omopfeat.read_run(weighted.run_id, warehouse)
    columns = ["weight", "matched_set"]
    assert stored.entries[columns].equals(weighted.entries[columns])
    assert stored.study == weighted.study

    plain = run(warehouse, controls | {"weights": False}, baselines=baselines)
    assert plain.metrics["in_sample"].all()
    assert metric(plain, "rule", "precision", "all") > 2 * precision
    assert metric(plain, "rule", "specificity", "all") < specificity - 0.05


@pytest.fixture(scope="module")
def no_signal(new_db):
    """Records of any length, with noise and the diagnosis each at a constant rate."""
    random, size = np.random.default_rng(0), 9000
    start = random.integers(-3000, 0, size)
    end = start + random.integers(200, 3000, size)
    onset = start + random.exponential(20_000, size).astype(int)
    events = [
        event("condition", int(p), DISEASE, int(onset[p])) for p in np.flatnonzero(onset < end)
    ]
    who = np.repeat(np.arange(size), random.poisson((end - start) / 200))
    rows = np.c_[
        who, NOISE + random.integers(0, 5, len(who)), random.integers(start[who], end[who])
    ]
    events += [event("condition", *row) for row in rows.tolist()]
    periods = [period(*row) for row in np.c_[np.arange(size), start, end].tolist()]
    return write_tables(new_db("duckdb"), events, observation_period=periods)


def test_without_signal_the_default_design_stays_at_chance(no_signal):
    result = run(no_signal, {"per_case": 2})
    assert metric(result, "lasso", "auroc") == pytest.approx(0.5, abs=0.04)
    assert not [finding for finding in result.findings if finding.topic == "leakage"]


@pytest.mark.parametrize("choice", ["last_visit", "whole_record"])
def test_without_signal_the_papers_designs_do_not(no_signal, choice):
    result = run(no_signal, {"per_case": 2, "index_date": choice})
    assert metric(result, "lasso", "auroc") > 0.58
    assert any(choice in finding.message for finding in result.findings)


def test_each_fold_of_a_cross_validation_has_the_populations_prevalence(population):
    warehouse, case, _ = population
    study = make_study(
        cohort={"cases": "disease", "controls": {"per_case": 1, "match": ["age"]}},
        codes={"disease": {"concepts": [DISEASE]}},
        training={"test_folds": 10},
    )
    with open_cdm(warehouse) as cdm:
        cohort, held_out = hold_out(study, read_cohort(cdm, study))
    folds = [cohort.outcome[each.test] for each in held_out.rounds]
    prevalence = [np.average(fold.y, weights=fold.weights) for fold in folds]
    assert prevalence == pytest.approx([case.mean()] * 10)
