"""A trained model on synthetic sites, which show that the software works and nothing more."""

import datetime
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, precision_score, roc_auc_score

import omopfeat
from omopfeat.evaluation.splits import Outcome, split
from omopfeat.workflows import validate
from tests.pages import blocks, cli, run_commands
from tests.scoring.conftest import PERSONS
from tests.scoring.site import members, query, shared_table

KEY = ["person_id", "index_date"]
ROOT = Path(__file__).parents[2]


@pytest.fixture
def home(sites, tmp_path):
    return str(shutil.copy(sites.home, tmp_path / "omop.duckdb"))


def assert_reproduces(run, scores):
    tested = run.of_chosen(run.predictions).query("split == 'test'")
    both = tested.merge(scores, on=KEY)
    assert len(both) == len(tested) > 100
    assert list(both["probability_x"]) == list(both["probability_y"])
    assert list(scores["trained_on"]) == list(run.entries["split"] == "cv")


def test_the_training_site_gets_its_test_predictions_back(sites, home):
    for model in (sites.run.run_id, sites.model):
        result = omopfeat.score(model, omopfeat.connect(home), 1)
        assert_reproduces(sites.run, result.scores)
    assert (result.status, result.record["run_id"]) == ("unchanged", sites.run.run_id)


def test_a_first_publication_is_compared_with_the_run(sites, home):
    def objections(**options):
        warehouse = omopfeat.connect(home)
        return omopfeat.score(sites.model, warehouse, 1, dry_run=True, **options).objections

    early = objections(as_of=datetime.date(2015, 1, 1), max_missing=0)
    assert not any("training people" in objection for objection in early)
    query(home, "DELETE FROM cdm.procedure_occurrence WHERE person_id % 2 = 0")
    [objection] = objections()
    assert re.search(r"lost [4-6]\d% of its top procedure features", objection)
    omopfeat.score(sites.model, omopfeat.connect(home), 1, force=True)
    assert objections(days=1) == ()


def test_a_shared_results_schema_does_not_make_another_site_home(sites, home):
    warehouse = omopfeat.connect(sites.away, results_db=home)
    scores = omopfeat.score(sites.run.run_id, warehouse, 1).scores
    assert scores[["trained_on", "person_trained_on"]].isna().all(axis=None)


def test_a_local_concept_without_a_code_still_counts_at_home(sites, home):
    query(home, "DELETE FROM cdm.concept WHERE vocabulary_id NOT LIKE 'ICD%'")
    warehouse = omopfeat.connect(home)
    run = omopfeat.run(sites.study, warehouse)
    assert_reproduces(run, omopfeat.score(run.run_id, warehouse, 1).scores)


def test_a_model_validates_at_a_site_with_other_local_ids(sites):
    coded = "SELECT vocabulary_id || concept_code, concept_id FROM cdm.concept"
    here, there = (dict(query(db, coded)) for db in (sites.home, sites.away))
    moved = {here[code]: there.get(code, -1) for code in here}
    away = omopfeat.connect(sites.away)
    result = omopfeat.validate(sites.model, sites.study, away)
    features = result.features.query("domain in ('condition', 'drug')")
    assert np.mean([moved[concept] != concept for concept in features["concept_id"]]) > 0.5

    matrix = omopfeat.build_features(sites.study, away)["12m"]
    having = dict(zip(matrix.columns["concept_id"], matrix.X.getnnz(axis=0), strict=True))
    assert list(features["entries"]) == [having.get(moved[i], 0) for i in features["concept_id"]]
    rows = result.predictions
    found = result.metrics.query("method == 'lasso'").set_index("metric")["value"]
    flagged = rows["probability"] >= sites.run.chosen["threshold"]
    assert found["auroc"] == pytest.approx(roc_auc_score(rows["label"], rows["probability"]))
    assert found["precision"] == pytest.approx(precision_score(rows["label"], flagged))
    assert found["auroc"] > 0.7 and len(rows) == PERSONS and "icd" in set(result.metrics["method"])


def test_validation_names_what_a_site_lacks(sites, study_file, tmp_path):
    away = str(shutil.copy(sites.away, tmp_path / "away.duckdb"))
    query(away, "DROP TABLE cdm.drug_exposure")
    shown = json.loads(cli("validate", sites.model, study_file, "--db", away, "--json").stdout)
    columns = omopfeat.validate(sites.model, sites.study, omopfeat.connect(away)).features
    drugs = set(columns.query("domain == 'drug'")["name"])
    assert {feature["name"] for feature in shown["missing_features"]} == drugs != set()


def test_validation_at_home_leaves_out_the_training_people(sites):
    result = omopfeat.validate(sites.model, sites.study, omopfeat.connect(sites.home))
    tested = sites.run.entries.query("split == 'test'")
    assert list(result.predictions["person_id"]) == list(tested["person_id"])
    own = result.metrics.query("method == 'lasso'")["value"]
    assert list(own) == pytest.approx(list(result.original_metrics["value"]), nan_ok=True)


def test_recalibration_fits_a_site_with_more_cases(sites, tmp_path):
    away = str(shutil.copy(sites.away, tmp_path / "away.duckdb"))
    query(away, "DELETE FROM study.registry WHERE summary_stage <> 'distant' AND person_id % 8 > 0")
    warehouse = omopfeat.connect(away)
    before = omopfeat.validate(sites.model, sites.study, warehouse, tmp_path, recalibrate=True)
    after = omopfeat.validate(tmp_path / "recalibrated.omopfeat", sites.study, warehouse)
    assert before.observed_rate - before.predicted_rate > 0.1
    assert after.predicted_rate == pytest.approx(after.observed_rate, abs=0.05)

    rows = after.predictions
    outcome = Outcome(rows["label"].to_numpy(), rows["person_id"].to_numpy())
    held_out = rows[split(outcome, sites.study.training).test]
    [brier] = before.metrics.query("variant == 'recalibrated' and metric == 'brier'")["value"]
    assert brier == pytest.approx(brier_score_loss(held_out["label"], held_out["probability"]))


@pytest.mark.parametrize("design", [{"test_folds": 3}, {"test_from": datetime.date(2013, 6, 1)}])
def test_recalibration_is_tested_on_rows_that_it_did_not_see(sites, design, monkeypatch):
    sizes = []
    calibrate, table = validate.calibrate, validate.metrics_table
    monkeypatch.setattr(validate, "calibrate", lambda x, y: sizes.append(len(x)) or calibrate(x, y))
    monkeypatch.setattr(
        validate, "metrics_table", lambda y, *more: sizes.append(len(y.y)) or table(y, *more)
    )
    study = sites.study.model_copy(
        update={"training": sites.study.training.model_copy(update=design)}
    )
    omopfeat.validate(sites.model, study, omopfeat.connect(sites.away), recalibrate=True)
    everyone, fitted, tested = sizes
    assert fitted + tested == everyone == PERSONS


def test_validation_says_when_the_training_people_took_the_cases(sites, home):
    trained = sites.run.entries.query("split == 'cv' and not label")["person_id"]
    query(home, f"DELETE FROM study.registry WHERE person_id IN {tuple(trained)}")
    findings = omopfeat.validate(sites.model, sites.study, omopfeat.connect(home)).findings
    assert any("describe the rest" in str(finding) for finding in findings)


def test_the_page_runs(sites, home, study_file, monkeypatch):
    monkeypatch.chdir(Path(home).parent)
    for source in (study_file, sites.model):
        shutil.copy(source, ".")
    shutil.copy(sites.away, "other.duckdb")
    shared_table(home)
    outputs = dict(run_commands("scoring.md"))
    assert "rollback to 1" in outputs["omopfeat publications"]
    assert members(home, 1, "atlas.cohort") == [] != members(home, 900001, "atlas.cohort")
    assert all(query(home, text) for text in blocks("scoring.md", "sql"))
    for text in blocks("scoring.md", "python"):
        exec(text, {})


def test_the_scheduling_examples_run(sites, home):
    page = (ROOT / "docs" / "scheduling.md").read_text("utf-8")
    commands = re.findall(r"omopfeat (score /\S+ --cohort-id [^\n>\"]+)", page)
    assert len(commands) == 3
    for command in commands:
        command = re.sub(r"/\S+", str(sites.model), command).replace("{{ ds }}", "2016-12-31")
        result = cli(*command.split(), env={"OMOPFEAT_DB": home})
        assert json.loads(result.stdout)["status"] in ("published", "unchanged")
        assert re.fullmatch(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [ -~]+\n)+", result.stderr)


def test_the_commands_of_docker_compose_run_on_postgres(new_db, study_file, tmp_path):
    text = (ROOT / "docker-compose.yml").read_text("utf-8")
    assert "/examples/prostate.toml" in (ROOT / "Dockerfile").read_text("utf-8")
    text = text.replace("/examples/prostate.toml", str(study_file))
    text = text.replace('"/out', f'"{tmp_path}')
    seed, train, score = map(json.loads, re.findall(r"command: (.*)", text))
    env = {"OMOPFEAT_DB": (db := new_db("postgres"))}
    for command in ([*seed, "--persons", PERSONS], train, score):
        cli(*command, env=env)
    warehouse = omopfeat.connect(db)
    again = omopfeat.score(1, warehouse, 1)
    assert again.status == "unchanged" and members(db) == list(again.cohort["subject_id"]) != []
    assert_reproduces(omopfeat.read_run(1, warehouse), again.scores)
