"""The diabetes scenario, whose registry holds the truth, and the two pages that use it."""

import shutil
import tomllib
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import omopfeat
from omopfeat import resources
from tests.pages import blocks, run_commands

STUDY = resources.folder("synthetic_data") / "diabetes" / "study.toml"
QUICK = {"models": ["lasso"], "bootstraps": 200, "folds": 3}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("diabetes") / "diabetes.duckdb"
    with omopfeat.connect(str(path)) as warehouse:
        omopfeat.synth("diabetes", warehouse)
    return path


@pytest.fixture(scope="module")
def truth(made):
    """Each person's true class, and their days with a diabetes code, by a query of its own."""
    with duckdb.connect(str(made)) as connection:
        return connection.sql(
            """SELECT r.person_id, truth = 'diabetic' AS diabetic,
                COUNT(DISTINCT condition_start_date) AS days
            FROM study.registry AS r LEFT JOIN cdm.condition_occurrence AS c
                ON c.person_id = r.person_id
                AND (condition_source_value LIKE '250%' OR condition_source_value LIKE 'E11%')
            GROUP BY ALL"""
        ).df().set_index("person_id")  # fmt: skip


@pytest.fixture(scope="module")
def warehouse(made, truth, tmp_path_factory):
    return omopfeat.connect(str(shutil.copy(made, tmp_path_factory.mktemp("copy"))))


def study(**changes):
    return omopfeat.Study.from_dict(
        tomllib.loads(STUDY.read_text()) | {"training": QUICK} | changes
    )


@pytest.fixture(scope="module")
def result(warehouse):
    return omopfeat.run(study(), warehouse)


def test_noisy_rows_train_and_gold_rows_test_with_no_one_in_both(result, truth):
    entries = result.entries.join(truth, on="person_id")
    test, trained = (entries[entries["split"] == name] for name in ("test", "cv"))
    gold = truth.index % 4 == 0
    assert set(test["person_id"]) == set(truth.index[gold])
    assert (test["label"] == test["diabetic"]).all()
    assert (test["weight"] == 1).all()
    assert entries["person_id"].is_unique
    assert set(trained.query("label")["person_id"]) == set(truth[~gold].query("days >= 2").index)
    assert (trained.query("not label")["days"] == 0).all()
    assert result.attrition.set_index("reason")["removed"]["In the gold cohort"] == gold.sum()
    assert not {"Diabetes mellitus"} & set(result.importances["name"])


def test_the_model_is_measured_against_the_truth_beside_the_rule(result, truth, warehouse):
    tags = result.metrics[["method", "split", "label_kind", "circular"]].drop_duplicates()
    assert set(tags.itertuples(index=False, name=None)) == {
        ("lasso", "cv", "noisy", False),
        ("lasso", "test", "gold", False),
        ("label_rule", "cv", "noisy", True),
        ("label_rule", "test", "gold", False),
        ("label_rule", "all", "gold", False),
    }
    gold = truth[truth.index % 4 == 0]
    flagged = gold["days"] >= 2
    expected = [gold["diabetic"][flagged].mean(), flagged[gold["diabetic"]].mean()]
    rule = result.metrics.query("method == 'label_rule'").set_index(["split", "metric"])["value"]
    alone = omopfeat.baseline(study(), warehouse).metrics.set_index("metric")["value"]
    for values in (rule["test"], rule["all"], alone):
        assert values[["precision", "recall"]].tolist() == pytest.approx(expected)
    assert rule["cv", "f1"] == 1
    gain = result.differences.set_index("metric").loc["f1"]
    assert gain["ci_low"] > 0
    assert not gain["circular"]


def test_anchors_come_from_training_rows_alone(result, warehouse):
    anchors = omopfeat.anchors(result.run_id, warehouse, limit=3)
    assert set(anchors["name"]) == {"metformin", "insulin", "Photograph of the retina"}
    gold = study().to_dict()["gold"]
    gold["label"] |= {"positive": ["healthy"], "negative": ["diabetic"]}
    flipped = omopfeat.run(study(gold=gold), warehouse)
    pd.testing.assert_frame_equal(omopfeat.anchors(flipped.run_id, warehouse, limit=3), anchors)


def test_the_positive_unlabelled_correction_brings_probabilities_nearer_the_truth(
    result, warehouse
):
    corrected = omopfeat.run(study(training=QUICK | {"positive_unlabelled": True}), warehouse)
    before, after = (
        run.of_chosen(run.metrics).query("split == 'test' and metric == 'brier'")["value"].item()
        for run in (result, corrected)
    )
    assert after < before


def test_a_listed_cohort_loses_its_gold_people_too(warehouse):
    label = {"codes": "diabetes", "window": [-9999, 9999]}
    rows = omopfeat.build_features(
        study(cohort={"table": "study.registry"}, label=label), warehouse
    ).entries
    assert rows["person_id"].is_unique
    assert (rows["gold"] == (rows["person_id"] % 4 == 0)).all()


@pytest.mark.parametrize(
    ("page", "shown"), [("noisy-labels.md", "label_rule"), ("case-control.md", "lead_365")]
)
def test_the_pages_run(page, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(blocks(page, "toml")[0])
    outputs = run_commands(page, {"--persons 8000": "--persons 1200"})
    assert any(shown in output for _, output in outputs)
