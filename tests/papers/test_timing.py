"""From a scenario, through the SQL grid, to the CNN: it learns timing, and invents none."""

import pytest

import omopfeat

pytest.importorskip("torch")

SCENARIO = """
[population]
persons = 1200
index_dates = [2012-01-01, 2014-12-31]
data_dates = [2005-01-01, 2015-06-30]
history = [400, 2000]
follow_up = [1, 2000]

[label]
column = "outcome"
shares = { case = 0.25, control = 0.75 }

[concepts]
cough = { name = "Cough", domain = "condition", icd9 = "786.2" }
cancer = { name = "Cancer", domain = "condition", icd9 = "155.0" }

[pools]
filler = { domain = "condition", size = 12 }

[[streams]]
per_year = 4
records = { filler = 1 }

[[streams]]
after = "case"
days = [0, 0]
records = { cancer = 1 }
"""
# Everyone coughs equally often in the year, and cases do so in its second half.
TIMING = """
[[streams]]
after = "case"
days = [-182, -1]
visits = 3
records = { cough = 1 }

[[streams]]
after = "control"
days = [-364, -183]
visits = 3
records = { cough = 1 }
"""
STUDY = {
    "name": "timing",
    "windows": {"year": [-364, -1]},
    "training": {
        "models": ["cnn", "lasso", "xgb"],
        "test_fraction": 0.5,
        "folds": 2,
        "bootstraps": 0,
        "settings": {"cnn": {"hidden": 32}, "xgb": {"n_estimators": 30}},
    },
}


def aurocs(scenario, study, folder, db, **options):
    (folder / "scenario.toml").write_text(scenario)
    with omopfeat.connect(db) as warehouse:
        omopfeat.synth(folder, warehouse, **options)
        metrics = omopfeat.run(omopfeat.Study.from_dict(STUDY | study), warehouse).metrics
    return (
        metrics.query("split == 'test' and metric == 'auroc'").set_index("method").value.to_dict()
    )


def test_only_the_cnn_separates_people_who_differ_only_in_timing(tmp_path, new_db):
    study = {
        "cohort": {"table": "study.registry"},
        "label": {"column": "outcome", "positive": ["case"], "negative": ["control"]},
    }
    found = aurocs(SCENARIO + TIMING, study, tmp_path, new_db("duckdb"))
    assert found.pop("cnn") > 0.97
    # Three standard errors, with 150 cases and 450 others.
    assert found == pytest.approx({"lasso": 0.5, "xgb": 0.5}, abs=0.08)


def test_without_signal_the_default_design_leaves_every_model_at_chance(tmp_path, new_db):
    study = {
        "cohort": {"cases": "cancer", "observed_before": 364, "controls": {"per_case": 1}},
        "codes": {"cancer": {"icd9": ["155"]}},
    }
    found = aurocs(SCENARIO, study, tmp_path, new_db("duckdb"), persons=3000)
    assert found == pytest.approx({"cnn": 0.5, "lasso": 0.5, "xgb": 0.5}, abs=0.065)
