"""The report's tables of a ranking, of a CNN's codes and of means, and a sample's methods."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import special

import omopfeat
from omopfeat.features.matrix import COLUMN_TYPES
from omopfeat.models.fitted import FittedModel
from omopfeat.models.modelfile import ModelFile
from omopfeat.models.steps import Linear, Sigmoid
from tests.cdm import event, make_study, write_tables
from tests.report.made import contest, make_run, rows_of, text_of, without_plots

DEMOGRAPHICS = [("age", None), ("sex", "male"), ("sex", "female")]


def with_lists(method, *rows, **settings):
    """A run of 200 training cases and 800 non-cases, whose importances are `rows`."""
    run = make_run(contest(80, 50), [method], settings=settings)
    usual = run.chosen[["method", "window", "variant"]].to_dict()
    usual |= {"domain": "condition", "importance": 0.5, "direction": 1, "level": None}
    usual |= {"cases_with": 100, "controls_with": 200}
    listed = pd.DataFrame([usual | {"key": row["name"]} | row for row in rows])
    return replace(run, importances=listed)


def test_a_ranking_has_its_statistic_and_shares_and_hides_small_counts():
    ranked = {"method": "ttest", "variant": "best", "importance": 6.789}
    run = with_lists(
        "lasso",
        ranked | {"name": "Common"},
        ranked | {"name": "Few controls", "controls_with": 2},
        ranked | {"name": "Rare", "cases_with": 4, "controls_with": 0},
        ranked | {"name": "Elsewhere", "window": "other"},
    )
    found = {name: cells[1:] for name, cells in rows_of(text_of(run), "ranking").items()}
    assert found == {"Common": ["6.79", "50%", "25%"], "Few controls": ["hidden", "50%", "hidden"]}


def test_a_cnns_codes_have_losses_and_odds_ratios_and_hide_small_counts():
    code = {"auroc_loss": 0.0252, "cases_often": 80, "controls_often": 80, "odds_ratio": 6.0}
    code |= {"odds_ratio_low": 4.17, "odds_ratio_high": 8.64}
    run = with_lists(
        "cnn",
        code | {"name": "grid:a"},
        code | {"name": "grid:few", "controls_often": 3},
        code | {"name": "grid:near", "cases_often": 98},
        code | {"name": "grid:a", "method": "odds_ratio"},
        code | {"name": "grid:b", "method": "odds_ratio", "domain": "drug", "auroc_loss": np.nan},
        {"name": "7", "method": "chi2", "variant": "best", "cases_with": 82},
    )
    page = text_of(run)
    assert rows_of(page, "codes") == {
        "Condition": [],
        "grid:a": ["0.0252", "6.00", "40%", "10%"],
        "grid:few": ["0.0252", "hidden", "40%", "hidden"],
        "grid:near": ["0.0252", "6.00", "49%", "10%"],
        "Drug": [],
        "grid:b": ["n/a", "6.00", "40%", "10%"],
    }
    assert "4.17 to 8.64" in page.select_one("#codes").text
    # Each of these is two people from a count that is shown.
    assert rows_of(page, "predictors")["grid:near"][2:] == ["hidden", "25%"]
    assert rows_of(page, "ranking")["7"][2:] == ["hidden", "25%"]


def test_a_cnn_study_draws_the_risk_by_age_of_someone_with_no_records():
    columns = [("drug", "7", None), *(("demographic", *each) for each in DEMOGRAPHICS)]
    columns = pd.DataFrame(columns, columns=["domain", "key", "level"])
    columns = columns.assign(concept_id=None, name="x")[[*COLUMN_TYPES]].astype(COLUMN_TYPES)
    steps = (Linear(np.array([9, 0.1, 1, 0]), -7.0), Sigmoid(1.0, 0.0))
    model = FittedModel("lasso", "all", "plain", 0.5, columns, steps)
    rows = contest(80, 50).assign(age=pd.array([43, 58, 77, None] * 375, "Int64"))
    rows.loc[0, "age"] = 104
    settings = {"training": {"models": ["lasso", "cnn"], "bootstraps": 0}}
    saved = ModelFile(model, {}, pd.DataFrame(), {}).to_bytes()
    male, female, _ = (
        make_run(rows, settings=settings, model_file=saved).plot("risk_by_age").axes[0].lines
    )
    ages = np.arange(40, 81)
    assert (male.get_label(), male.get_xdata().tolist()) == ("Male", ages.tolist())
    assert male.get_ydata() == pytest.approx(special.expit(ages / 10 - 6))
    assert female.get_ydata() == pytest.approx(special.expit(ages / 10 - 7))


def test_the_mean_leaves_out_the_vote_and_models_with_no_features():
    windows = {"windows": {"a": [-9, 0], "b": [-5, 0]}}
    run = make_run(contest(80, 50), ["lasso", "rf", "xgb", "vote"], settings=windows)
    run.models.loc[run.models["method"] == "rf", "features"] = 0
    run.metrics.loc[run.metrics["method"].isin(["rf", "vote"]), "value"] = 0.5
    count, _, auroc = rows_of(text_of(run), "averages")["a"]
    assert (count, auroc) == ("2", "0.90")


def test_training_and_gold_labels_are_told_apart_and_never_added(tmp_path):
    """Of 200 people, 77 are set aside as gold, and 2 of those have no gold label."""
    cohort = [{"person_id": n, "label": n % 3 == 0} for n in range(1, 201)]
    events = [event("condition", n, 11) for n in range(1, 201) if n % 3 == 0 or n % 2 == 0]
    settings = {"label": {"column": "label"}, "training": {"models": ["lasso"], "folds": 2}}
    settings["training"] |= {"bootstraps": 0, "tune": False}
    sql = (
        "SELECT person_id, index_date, CASE WHEN person_id <= 75 THEN label END AS truth "
        f"FROM {make_study().cohort.table} WHERE person_id <= 77"
    )
    study = make_study(**settings, gold={"cohort": {"sql": sql}, "label": {"column": "truth"}})
    with write_tables(tmp_path / "site.duckdb", events, cohort) as warehouse, without_plots():
        omopfeat.run(study, warehouse, tmp_path)
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert list(rows_of(page, "attrition").values()) == [
        ["", "over 123"],
        ["hidden", "123"],
        ["", "over 75"],
        ["fewer than 5", "75"],
    ]
    assert rows_of(page, "characteristics")["People"] == ["41", "82", "25", "50"]
    assert "and tested on gold labels" in page.select_one("#verdict").text
    assert "In training cases" in page.select_one("#predictors").text
    methods = page.select_one("#methods p").text
    assert re.findall(r"(\d+) people, of whom (\d+)", methods) == [("123", "41"), ("75", "25")]


def test_the_methods_say_how_controls_were_dated_and_who_was_eligible():
    cohort = {"cases": "x", "age": [20, 90], "controls": {"index_date": "last_visit"}}
    run = make_run(contest(80, 50), settings={"cohort": cohort, "label": None})
    text = text_of(run).select_one("#methods p").text
    for words in ("their last visit", "an age of 20 to 90", "each matched set whole"):
        assert words in text
