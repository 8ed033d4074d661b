import re

import numpy as np
import pytest
from sklearn.metrics import f1_score

from omopfeat.evaluation.splits import Outcome
from omopfeat.models.unlabelled import label_frequency
from tests.models.simulated import as_matrix, run


def hidden_cases(frequency, rows=8000, seed=0):
    """Counts, who is a case, and labels for a random share of the cases."""
    random = np.random.default_rng(seed)
    case = random.random(rows) < 0.25
    X = random.poisson(np.where(case[:, None], 1.2, 0.15), (rows, 4))
    labels = Outcome(case & (random.random(rows) < frequency), np.arange(rows))
    return as_matrix(X, labels.groups), case, labels


@pytest.mark.parametrize(("model", "frequency"), [("lasso", 0.3), ("xgb", 0.6)])
def test_probabilities_and_the_threshold_refer_to_all_cases(model, frequency):
    matrix, case, labels = hidden_cases(frequency)
    rule = {"precision": 0.85}  # which no threshold can reach against the labels
    settings = {"xgb": {"n_estimators": 60, "max_depth": 2, "learning_rate": 0.15}}
    result = run(
        matrix, labels, models=[model], positive_unlabelled=True, threshold=rule, settings=settings
    )
    [note] = result.findings
    assert int(re.search(r"(\d+)% of cases", str(note))[1]) == pytest.approx(100 * frequency, abs=5)
    test = result.predictions.query("split == 'test'")
    truth, probability = case[test["row"]], test["probability"].to_numpy()
    assert probability.mean() == pytest.approx(truth.mean(), abs=0.04)
    flagged = probability >= result.chosen.threshold
    assert truth[flagged].mean() == pytest.approx(0.85, abs=0.08)
    assert f1_score(truth, flagged) > 0.8


def test_a_label_frequency_of_one_changes_no_probability():
    matrix, _, labels = hidden_cases(0.5, 600)
    plain = run(matrix, labels, models=["xgb"])
    given = run(matrix, labels, models=["xgb"], positive_unlabelled=True, label_frequency=1.0)
    assert given.predictions.equals(plain.predictions)
    assert given.chosen.threshold == plain.chosen.threshold


def test_the_label_frequency_is_found_through_sampling_weights_and_from_the_best_model():
    matrix, _, labels = hidden_cases(0.4, 40_000)
    random = np.random.default_rng(1)
    sampled = labels.y | (random.random(40_000) < 0.25)
    weighted = Outcome(labels.y, labels.groups, np.where(labels.y, 1.0, 4.0))[sampled]
    scores = [random.random(sampled.sum()), matrix.X.toarray().sum(axis=1)[sampled]]
    assert label_frequency(weighted, scores) == pytest.approx(0.4, abs=0.03)
