import hashlib
import json
import shutil
import signal
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from sklearn import metrics as sk

import omopfeat
from omopfeat import resources
from omopfeat.errors import InputError
from omopfeat.models.modelfile import ModelFile
from omopfeat.results import runs, schema
from omopfeat.results.store import Store
from omopfeat.warehouse.duckdb import DuckDBSession
from omopfeat.warehouse.postgres import PostgresSession
from tests.cdm import event, make_study, write_tables
from tests.pages import INTERRUPTIBLE, cli

QUICK = {"models": ["lasso", "xgb"], "bootstraps": 50, "settings": {"xgb": {"n_estimators": 15}}}
LABELLED = """
[cohort]
table = "study.cohort"
[label]
column = "case"
[windows]
all = [-inf, inf]
[training]
models = ["lasso"]
bootstraps = 20
"""


@pytest.fixture(scope="module")
def study():
    paper = omopfeat.Study.from_file(resources.folder("synthetic_data") / "prostate/study.toml")
    windows = {name: paper.windows[name] for name in ("all", "12m")}
    return omopfeat.Study.from_dict(paper.to_dict() | {"windows": windows, "training": QUICK})


@pytest.fixture(scope="module")
def prostate(new_db, study):
    """A function from an engine to a small prostate CDM and a run on it."""
    made = {}

    def make(engine):
        if engine not in made:
            warehouse = omopfeat.connect(new_db(engine))
            omopfeat.synth("prostate", warehouse, persons=700)
            made[engine] = warehouse, omopfeat.run(study, warehouse)
        return made[engine]

    return make


def small_site(db, folder, cases=30, people=90):
    """The path of a study in which a drug marks most cases."""
    cohort = [{"person_id": n, "case": n < cases} for n in range(people)]
    write_tables(db, [event("drug", n, 7) for n in range(5, cases + 5)], cohort)
    (folder / "study.toml").write_text(LABELLED)
    return folder / "study.toml"


def test_both_engines_give_the_same_features_and_results(prostate, study):
    (duck, on_duck), (postgres, on_postgres) = prostate("duckdb"), prostate("postgres")
    ours, theirs = (omopfeat.build_features(study, warehouse) for warehouse in (duck, postgres))
    for window, matrix in ours.items():
        assert matrix.X.nnz > 10_000
        assert (matrix.X != theirs[window].X).nnz == 0
        pd.testing.assert_frame_equal(matrix.columns, theirs[window].columns)
    for table in runs.TABLES:
        pd.testing.assert_frame_equal(
            getattr(on_duck, table), getattr(on_postgres, table), check_exact=True
        )
    assert on_duck.findings == on_postgres.findings


def test_a_stored_run_reads_back_as_it_was_returned(prostate, engine):
    warehouse, result = prostate(engine)
    stored = omopfeat.read_run(result.run_id, warehouse)
    for table in runs.TABLES:
        pd.testing.assert_frame_equal(
            getattr(stored, table), getattr(result, table), check_exact=True, check_dtype=False
        )
    for name in ("study", "provenance", "findings", "model_file"):
        assert getattr(stored, name) == getattr(result, name)
    assert "<table" in result._repr_html_()
    assert stored.plot("roc").axes
    assert omopfeat.runs(warehouse)["cases"].iloc[0] == result.entries["label"].sum()


def test_the_metrics_follow_from_the_stored_predictions_and_flags(prostate):
    _, result = prostate("duckdb")
    test = result.entries.query("split == 'test'")
    scored = test.merge(result.of_chosen(result.predictions), on=["person_id", "index_date"])
    flags = result.flags.query("window == '12m'")["person_id"]
    chosen = result.of_chosen(result.metrics).query("split == 'test'").set_index("metric")["value"]
    icd = result.metrics.query("method == 'icd' and window == '12m' and split == 'test'")
    y, p = scored["label"], scored["probability"]
    assert chosen["auroc"] == pytest.approx(sk.roc_auc_score(y, p))
    assert chosen["f1"] == pytest.approx(sk.f1_score(y, p >= result.chosen["threshold"]))
    recall = sk.recall_score(test["label"], test["person_id"].isin(flags))
    assert icd.set_index("metric")["value"]["recall"] == pytest.approx(recall)


def test_sql_prints_exactly_the_queries_that_a_run_sends(prostate, study, engine, monkeypatch):
    warehouse, _ = prostate(engine)
    printed = omopfeat.sql(study, warehouse)
    kind, sent = {"duckdb": DuckDBSession, "postgres": PostgresSession}[engine], {}
    for original in (kind.fetch, kind.fetch_counts):

        def record(session, query, *more, original=original):
            sent[session.text(query)] = query.template
            return original(session, query, *more)

        monkeypatch.setattr(kind, original.__name__, record)
    omopfeat.run(study, warehouse)
    elsewhere = ("results", "catalog", "check/postgres_rights")
    on_cdm = [text for text, name in sent.items() if not name.startswith(elsewhere)]
    assert sum("GROUP BY" in text for text in on_cdm) > 10
    assert [sent[text] for text in on_cdm if f"{text};" not in printed] == []


def test_percentile_ranges_come_from_training_people_alone(new_db):
    events = [event("measurement", n, 5, value_as_number=float(n * n)) for n in range(90)]
    rare = {"value_as_number": 123.0, "unit_source_value": "rare"}
    events += [event("measurement", n, 5, **rare) for n in range(4)]
    cohort = [{"person_id": n, "case": n >= 70} for n in range(90)]
    study = make_study(LABELLED, features={"fallback_ranges": "percentile"})
    result = omopfeat.run(study, write_tables(new_db("duckdb"), events, cohort))
    trained = result.entries.query("split != 'test'")["person_id"]
    ranges = ModelFile.from_bytes(result.model_file).ranges
    assert list(ranges["unit"]) == [""]  # the range of four people would be their value
    assert ranges[["low", "high"]].values[0] == pytest.approx(np.percentile(trained**2, [5, 95]))


def test_gibleed_runs_unmodified_and_the_bleed_is_no_feature(public_data, tmp_path):
    file = shutil.copy2(public_data / "omop/gibleed/eunomia.duckdb", tmp_path / "eunomia.duckdb")
    file.chmod(0o444)
    before = hashlib.sha256(file.read_bytes()).digest()
    text = """
        cohort = { first = "nsaid" }
        label = { codes = "bleed", window = [1, inf] }
        windows = { all = [-inf, inf], before = [-inf, 0], after = [1, 90] }
        codes.nsaid.concepts = [1118084, 1124300]
        codes.bleed.concepts = [192671]
        codes.k92.icd10 = ["K92.2"]
        baselines.icd.codes = "k92"
        training = { models = ["lasso"], bootstraps = 20 }
    """
    study = make_study(text, features={"demographics": True})
    with pytest.raises(InputError, match=r"read-only.*--results-db"):
        omopfeat.run(study, omopfeat.connect(file))
    warehouse = omopfeat.connect(file, results_db=tmp_path / "results.duckdb")
    result = omopfeat.run(study, warehouse)
    assert (len(result.entries), result.entries["label"].sum()) == (2694, 479)
    assert (result.flags["window"] == "after").sum() == 479
    assert result.metrics.query("method == 'icd'")["circular"].all()
    for matrix in omopfeat.build_features(study, warehouse).values():
        assert len(matrix.columns) > 10
        assert 192671 not in set(matrix.columns["concept_id"].dropna())
    assert hashlib.sha256(file.read_bytes()).digest() == before


def test_the_commands_print_tables_or_json_and_write_their_files(db, tmp_path):
    study, out = small_site(db, tmp_path), tmp_path / "out"
    env = {"OMOPFEAT_DB": db, "OMOPFEAT_RESULTS_SCHEMA": "My 'results'; %s"}
    assert "No run is stored" in cli("runs", env=env).stdout
    assert json.loads(cli("migrate", "--json", env=env).stdout)["before"] is None
    assert "lasso *" in cli("run", study, "--out", out, env=env).stdout
    summary = json.loads(cli("run", study, "--json", env=env).stdout)
    assert (summary["run_id"], summary["entries"], summary["cases"]) == (2, 90, 30)
    assert [row["run_id"] for row in json.loads(cli("runs", "--json", env=env).stdout)] == [1, 2]
    assert "features.parquet" in cli("features", study, "--out", out, env=env).stdout
    assert "drug_exposure" in cli("sql", study, env=env).stdout
    assert "no baseline" in cli("baseline", study, env=env, exit_code=2).stderr
    columns = ["method", "window", "variant", "split", "metric", "value", "ci_low", "ci_high"]
    assert list(pd.read_csv(out / "metrics.csv").columns[:8]) == columns


@pytest.mark.parametrize(("cases", "message"), [(0, "single class"), (3, "Too few cases")])
def test_a_cohort_that_cannot_be_split_stores_nothing(db, tmp_path, cases, message):
    study = small_site(db, tmp_path, cases)
    assert message in cli("run", study, "--db", db, exit_code=2).stderr
    assert omopfeat.runs(omopfeat.connect(db)).empty


def test_a_run_that_is_interrupted_while_it_is_stored_leaves_no_row(db, tmp_path, monkeypatch):
    study, add = small_site(db, tmp_path), Store.add

    def interrupt(store, table, *more, **named):
        if table == "prediction":
            raise KeyboardInterrupt
        add(store, table, *more, **named)

    monkeypatch.setattr(Store, "add", interrupt)
    out = tmp_path / "out"
    assert "Interrupted" in cli("run", study, "--db", db, "--out", out, exit_code=130).stderr
    with (psycopg if db.startswith("postgres") else duckdb).connect(db) as connection:
        for table in ("run", "metric", "model_file"):
            assert not connection.execute(f"SELECT * FROM results.omopfeat_{table}").fetchall()
    assert not list(out.iterdir())


def test_ctrl_c_during_training_ends_in_one_message(new_db, tmp_path):
    db = new_db("duckdb")
    study = small_site(db, tmp_path)
    study.write_text(LABELLED.replace("lasso", "xgb") + "settings.xgb.n_estimators = 10000")
    command = [*INTERRUPTIBLE, "run", study, "--db", db]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        next(line for line in job.stderr if "Training" in line)
        job.send_signal(signal.SIGINT)
        assert job.stderr.read() == "Error: Interrupted. Nothing was left half-written.\n"
    assert job.returncode == 130
    assert omopfeat.runs(omopfeat.connect(db)).empty


def test_a_missing_or_locked_duckdb_file_has_its_own_exit_code(tmp_path):
    db = str(tmp_path / "omop.duckdb")
    study = small_site(db, tmp_path)
    assert "no DuckDB file" in cli("run", study, "--db", f"{db}x", exit_code=3).stderr
    assert not (tmp_path / "omop.duckdbx").exists()
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, db], **pipes) as holder:
        holder.stdout.readline()
        assert "is in use" in cli("run", study, "--db", db, exit_code=4).stderr
        holder.communicate(b"\n")


def test_a_notebooks_own_connection_does_not_get_in_the_way(tmp_path):
    db = str(tmp_path / "omop.duckdb")
    study = omopfeat.Study.from_file(small_site(db, tmp_path))
    with duckdb.connect(db) as connection:
        omopfeat.run(study, omopfeat.connect(db))
        assert connection.sql("SELECT cases FROM results.omopfeat_run").fetchall() == [(30,)]


def test_migrations_make_only_omopfeat_tables_and_refuse_a_newer_schema(db):
    warehouse = omopfeat.connect(db)
    head = schema.revisions()[-1]
    assert [omopfeat.migrate(warehouse) for _ in range(2)] == [(None, head), (head, head)]
    with (psycopg if db.startswith("postgres") else duckdb).connect(db) as connection:
        columns = connection.execute(
            "SELECT table_name, column_name, LOWER(data_type) FROM information_schema.columns "
            "WHERE table_schema = 'results' ORDER BY ordinal_position"
        ).fetchall()
        connection.execute("UPDATE results.omopfeat_version SET version_num = '9999'")
    assert all(table.startswith("omopfeat_") for table, *_ in columns)
    assert [column[1:] for column in columns if column[0] == "omopfeat_cohort"] == [
        ("cohort_definition_id", "bigint"),
        ("subject_id", "bigint"),
        ("cohort_start_date", "date"),
        ("cohort_end_date", "date"),
    ]
    with pytest.raises(InputError, match="newer omopfeat"):
        omopfeat.migrate(warehouse)


def test_help_imports_no_heavy_library():
    code = "import sys, omopfeat.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "pandas", "pydantic", "duckdb", "psycopg", "rich"} & set(loaded.split())


@pytest.mark.parametrize("name", ["person.csv", "."])
def test_files_given_as_the_database_are_sent_to_load(tmp_path, name):
    assert "omopfeat load" in cli("check", "--db", tmp_path / name, exit_code=2).stderr
