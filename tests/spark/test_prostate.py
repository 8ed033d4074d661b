"""The prostate study from end to end, on every engine and on executors of their own."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import SparkSession

import omopfeat
from omopfeat import resources
from omopfeat.models.fitted import FittedModel
from omopfeat.workflows import executors
from tests import servers
from tests.scoring.site import save_model, write_site
from tests.spark.server import QUICK

TRAINING = {"models": ["lasso", "xgb"], "bootstraps": 20, "settings": {"xgb": {"n_estimators": 15}}}
PERSONS = 500


@pytest.fixture(scope="module")
def study():
    paper = omopfeat.Study.from_file(resources.folder("synthetic_data") / "prostate/study.toml")
    settings = paper.to_dict()
    settings["windows"] = {name: paper.windows[name] for name in ("all", "12m")}
    settings["features"] |= {"demographics": True, "min_prevalence": 0.03}
    return omopfeat.Study.from_dict(settings | {"training": TRAINING})


@pytest.fixture(scope="module")
def on_duckdb(new_db, study):
    return whole_study(omopfeat.connect(new_db("duckdb")), study)


@pytest.fixture
def on_executors_alone(monkeypatch):
    """Any population is large, and takes several jobs of several batches."""
    monkeypatch.setattr(executors, "FEWEST_ENTRIES", 0)
    monkeypatch.setattr(executors, "JOB_ENTRIES", 300)
    monkeypatch.setattr(executors, "BATCH_ENTRIES", 100)
    return lambda: monkeypatch.delattr(FittedModel, "predict")


def whole_study(warehouse, study, before_scoring=lambda: None):
    omopfeat.synth("prostate", warehouse, persons=PERSONS)
    matrices, run = omopfeat.build_features(study, warehouse), omopfeat.run(study, warehouse)
    before_scoring()
    published = omopfeat.score(run.run_id, warehouse, 1, max_missing=1)  # no recount by the client
    return SimpleNamespace(warehouse=warehouse, matrices=matrices, run=run, published=published)


def assert_same_publication(ours, theirs):
    assert 5 < len(ours.cohort) < PERSONS / 2
    for table in ("cohort", "drift"):
        pd.testing.assert_frame_equal(getattr(ours, table), getattr(theirs, table))
    np.testing.assert_array_equal(ours.scores["probability"], theirs.scores["probability"])


@pytest.mark.parametrize("engine", ["postgres", "spark"])
def test_every_engine_gives_the_same_features_metrics_and_cohort(
    spark, new_db, engine, study, on_duckdb, on_executors_alone
):
    warehouse = omopfeat.connect(new_db(engine), results_db=new_db("postgres"))
    found = whole_study(warehouse, study, on_executors_alone if engine == "spark" else lambda: None)
    for window, matrix in on_duckdb.matrices.items():
        assert matrix.X.nnz > 10_000
        assert (matrix.X != found.matrices[window].X).nnz == 0
        pd.testing.assert_frame_equal(matrix.rows, found.matrices[window].rows)
        pd.testing.assert_frame_equal(matrix.columns, found.matrices[window].columns)
    for table in ("metrics", "predictions", "attrition", "flags"):
        pd.testing.assert_frame_equal(getattr(on_duckdb.run, table), getattr(found.run, table))
    assert_same_publication(on_duckdb.published, found.published)
    if engine == "spark":
        stored = spark.execute("SELECT subject_id FROM results.omopfeat_cohort ORDER BY 1")
        assert [person for (person,) in stored] == list(on_duckdb.published.cohort["subject_id"])


@pytest.mark.usefixtures("spark")  # for its worker, and for its check that Spark is installed
def test_a_classic_session_scores_in_separate_executor_processes(
    new_db, on_duckdb, on_executors_alone, monkeypatch, tmp_path
):
    for name, value in (servers.spark_environment() | {"SPARK_WORKER_DIR": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    java = {"spark.executor.extraJavaOptions": QUICK["spark.driver.extraJavaOptions"]}
    builder = SparkSession.builder.master("local-cluster[2,1,1024]")
    (tmp_path / "model").write_bytes(on_duckdb.run.model_file)
    with builder.config(
        map=servers.spark_settings(str(tmp_path)) | QUICK | java
    ).getOrCreate() as spark:
        warehouse = omopfeat.connect(spark, results_db=new_db("duckdb"))
        omopfeat.synth("prostate", warehouse, persons=PERSONS)
        on_executors_alone()
        assert_same_publication(
            on_duckdb.published, omopfeat.score(tmp_path / "model", warehouse, 1)
        )
        processes = spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()
        assert len(processes) == 3  # with the driver


def test_executors_with_another_omopfeat_leave_the_scoring_to_the_client(
    spark, new_db, on_executors_alone, monkeypatch, tmp_path
):
    write_site(new_db("spark"), sick=[1, 2])
    warehouse = omopfeat.connect(spark.url, results_db=new_db("duckdb"))
    monkeypatch.setattr(executors, "VERSION", "0.0.1")
    published = omopfeat.score(
        save_model(tmp_path / "model", warehouse), warehouse, 1, dry_run=True
    )
    assert list(published.cohort["subject_id"]) == [1, 2]
    assert any("executors have omopfeat" in str(finding) for finding in published.findings)
