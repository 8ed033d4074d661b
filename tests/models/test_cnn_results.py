"""What a run keeps of a CNN: its model, and the tables of its codes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from omopfeat.evaluation.splits import Outcome, split
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.models.modelfile import ModelFile
from tests.models.simulated import as_matrix, quick, run, with_columns
from tests.models.test_modelfile import saved

pytest.importorskip("torch")

PEOPLE, CODES, WEEKS = 300, 4, 40
OUTCOME = Outcome(np.arange(PEOPLE) % 3 == 0, np.arange(PEOPLE))
TEST = split(OUTCOME, quick()).test


def days():
    """Cases have more of code 0 and less of code 1. Code 3 is rare, and code 2 has empty weeks."""
    rates = np.where(OUTCOME.y[:, None], [0.1, 0.03, 0.002, 0], [0.04, 0.08, 0.002, 0])
    grid = np.random.default_rng(0).poisson(rates[..., None], (PEOPLE, CODES, WEEKS))
    grid[np.flatnonzero(~TEST)[0], 3, 7] = 1
    return grid


def as_grid(grid):
    code, week = np.indices((CODES, WEEKS)).reshape(2, -1)
    matrix = as_matrix(grid.reshape(PEOPLE, -1), OUTCOME.groups)
    key = pd.array(code.astype(str), "str")
    columns = {"key": key, "name": key, "bin": pd.array(week, "Int64"), "group": "all"}
    matrix = with_columns(matrix, kind="grid", concept_id=pd.array(code, "Int64"), **columns)
    return matrix.select(matrix.X.getnnz(axis=0) > 0)


def trained(matrix: FeatureMatrix, **settings):
    cnn = {"hidden": 8, "epochs": 4, "learning_rate": 0.03} | settings
    return run(matrix, OUTCOME, models=["cnn"], folds=2, settings={"cnn": cnn})


@pytest.fixture(scope="module")
def result():
    return trained(as_grid(days()))


def test_the_model_file_does_not_show_in_which_weeks_anyone_had_a_code(result):
    grid = days()
    assert not grid[:, 2].any(axis=0).all()
    model = ModelFile.from_bytes(saved(result.chosen)).model
    expected = [(str(code), week) for code in range(3) for week in range(WEEKS)]
    assert list(zip(model.columns["key"], model.columns["bin"], strict=True)) == expected
    assert (np.ptp(model.pipeline[0].scale.reshape(3, WEEKS), axis=1) == 0).all()
    assert result.models["features"].item() == 3
    tested = result.predictions.query("split == 'test'")["probability"]
    assert model.predict(grid[TEST, :3].reshape(TEST.sum(), -1)).tolist() == tested.tolist()

    grid[TEST] = np.roll(grid[TEST], 1, axis=(1, 2))
    assert saved(trained(as_grid(grid)).chosen) == saved(result.chosen)


def test_the_odds_ratios_are_scipys_on_the_training_rows(result):
    has, y = days()[~TEST].sum(axis=2) >= 3, OUTCOME.y[~TEST]
    by_odds = result.importances.query("method == 'odds_ratio'")
    assert dict(zip(by_odds["key"], by_odds["direction"], strict=True)) == {"0": 1, "1": -1}
    assert by_odds["importance"].tolist() == by_odds["odds_ratio"].tolist()
    for row in result.importances.query("key in ['0', '1']").itertuples():
        own = has[:, int(row.key)]
        counts = [[(side & own).sum(), (side & ~own).sum()] for side in (y, ~y)]
        expected = stats.contingency.odds_ratio(counts, kind="sample")
        assert (row.cases_often, row.controls_often) == (counts[0][0], counts[1][0])
        found = (row.odds_ratio, row.odds_ratio_low, row.odds_ratio_high)
        assert found == pytest.approx((expected.statistic, *expected.confidence_interval()))


def test_the_importances_are_shares_of_the_raw_losses(result):
    top = result.importances.query("method == 'cnn'")
    assert 0.02 < top["auroc_loss"].max() < 0.5
    assert list(top["importance"]) == pytest.approx(
        list(top["auroc_loss"] / top["auroc_loss"].sum())
    )
    assert not any("scaling" in finding.message for finding in result.findings)


def test_the_papers_scaling_is_warned_of_and_no_held_out_rows_give_no_loss():
    result = trained(as_grid(days()), preset="paper", epochs=1, holdout=0.0)
    assert set(result.importances["method"]) == {"odds_ratio"}
    assert result.importances["auroc_loss"].isna().all()
    assert any("one person's" in finding.message for finding in result.findings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"variants": ["pca"]}, 'no variant but "plain"'), ({"values": {"cnn": "tf"}}, "no counts")],
)
def test_a_setting_that_the_cnn_would_ignore_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        quick(models=["lasso", "cnn"], **settings)
