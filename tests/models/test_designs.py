"""k-fold cross-validation and the split by calendar time, from the split to the results."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as reference

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Outcome, split
from omopfeat.models.comparison import compare
from omopfeat.workflows.design import hold_out
from tests.cdm import make_study
from tests.models.simulated import quick, simulate


def compared(matrix, outcome, parts, training):
    rule = {("icd", "w"): matrix.X[:, 0].toarray().ravel() > 0}
    return compare({"w": matrix}, outcome, parts, rule, training, 0.01)


@pytest.mark.parametrize("development", [None, 0.25])
def test_k_fold_tests_everyone_else_once_and_keeps_people_together(development):
    people = np.arange(400).repeat(2)
    outcome = Outcome(people < 80, people)
    parts = split(outcome, quick(test_folds=5, development_fraction=development))
    assert parts.test.mean() == 1 - (development or 0)
    assert (sum(each.test for each in parts.rounds) == parts.test).all()
    for each in parts.rounds:
        assert outcome.y[each.test].mean() == 0.2
        assert not each.test[each.scored].any()
        if development:
            assert each.scored.tolist() == np.flatnonzero(~parts.test).tolist()
        for learned, scored in each.folds():
            sides = [set(people[rows]) for rows in (learned, scored, each.test)]
            assert sum(map(len, sides)) == len(set.union(*sides)) == 400
    with pytest.raises(InputError, match=r"Too few cases .* test_folds"):
        split(outcome, quick(test_folds=90, development_fraction=development))


@pytest.mark.parametrize("development", [None, 0.25])
def test_k_fold_reports_pooled_predictions_that_never_saw_their_own_labels(development):
    matrix, outcome, _ = simulate()
    models = ["bernoulli_nb", "logistic"]
    training = quick(models=models, test_folds=3, development_fraction=development)
    parts = split(outcome, training)
    result = compared(matrix, outcome, parts, training)
    assert set(result.metrics["split"]) == {"test", "all", *["cv"] * bool(development)}
    learned = np.where(parts.test, "test", "cv")[parts.train]
    assert len(learned) == 600
    assert set(learned) <= set(training.learns_from)
    values = result.metrics.query("split == 'test'").set_index(["method", "metric"])["value"]
    for model in result.models.itertuples():
        rows = result.predictions.query("method == @model.method and split == 'test'")
        assert rows["row"].tolist() == np.flatnonzero(parts.test).tolist()
        y, score = outcome.y[parts.test], rows["probability"]
        assert values[model.method, "auroc"] == pytest.approx(reference.roc_auc_score(y, score))
        f1 = reference.f1_score(y, score >= model.threshold)
        assert values[model.method, "f1"] == pytest.approx(f1)
        if not development:  # no label chose the threshold, and yet it is a good one
            assert f1 > max(reference.f1_score(y, score >= cut) for cut in (0.2, 0.3, 0.4)) - 0.04
    # The logistic model is the true one, but only a development set may find that out.
    assert result.chosen.method == models[bool(development)]

    fold = parts.rounds[0].test
    flipped = compared(matrix, replace(outcome, y=outcome.y ^ fold), parts, training)
    same = flipped.predictions["probability"] == result.predictions["probability"]
    assert (same == fold[result.predictions["row"]]).all()


def test_k_fold_refuses_ranges_that_would_be_learned_from_the_tested_people():
    study = make_study(features={"fallback_ranges": "percentile"}, training={"test_folds": 3})
    with pytest.raises(InputError, match="file of ranges, or remove test_folds"):
        hold_out(study, cohort=None)


def test_a_split_by_time_learns_only_from_the_past_and_tests_only_new_people():
    matrix, outcome, _ = simulate()
    dates = np.datetime64("2018-01-01") + np.arange(600)
    people = np.append(np.arange(590), np.arange(10))  # the first ten come back at the end
    outcome, training = (
        Outcome(outcome.y, people),
        quick(models=["logistic"], test_from="2019-01-01"),
    )
    parts = split(outcome, training, dates)
    assert parts.train.tolist() == parts.scored.tolist() == list(range(365))
    assert np.flatnonzero(parts.test).tolist() == list(range(365, 590))
    result = compared(matrix, outcome, parts, training)
    assert result.predictions["row"].tolist() == list(range(590))
    assert [each.count for each in result.findings if each.topic == "cohort"] == [10]
    with pytest.raises(InputError, match=r"Too few cases .*from 2030-01-01 on"):
        split(outcome, quick(test_from="2030-01-01"), dates)
