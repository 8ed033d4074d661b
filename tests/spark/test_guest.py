"""What Spark is sent, and what is said when it cannot be used."""

import sys

import pyarrow as pa
import pytest
from pyspark.sql.connect.session import SparkSession

import omopfeat
from omopfeat.cdm.reader import open_cdm
from omopfeat.cdm.writing import write_cdm
from omopfeat.errors import InputError
from omopfeat.warehouse import Sql
from tests import servers
from tests.cdm import cells, make_study
from tests.pages import cli

NASTY = ["it's", "a\\", "${spark.app.name}", "{entries}", "') OR TRUE --"]
TABLES = [
    "CREATE SCHEMA Site",
    "CREATE TABLE site.person AS SELECT 1 AS PERSON_ID",
    "CREATE TABLE site.cohort AS SELECT '1' AS `a``\"b`, ' 2020-06-15 23:00:00' AS index_date",
    """CREATE TABLE site.conditions (PERSON_ID DECIMAL(19), condition_concept_id STRING,
        condition_start_datetime TIMESTAMP, condition_source_value CHAR(20))""",
    "CREATE VIEW site.condition_occurrence AS SELECT * FROM site.conditions",
]
COHORT = {"table": "site.cohort", "person_id": 'a`"b'}


@pytest.fixture
def site(spark):
    """Loose types and odd names, with one condition for each of the `NASTY` source values."""
    spark.emptied()
    spark.execute(*TABLES)
    for concept, source in enumerate([*NASTY, "plain"], start=1):
        add_condition(spark, concept, source)
    return spark


def add_condition(spark, concept, source="plain"):
    insert = "INSERT INTO site.conditions SELECT 1, ?, TIMESTAMP '2020-06-15 23:59:00', ?"
    spark.session.sql(insert, [str(concept), source])


def test_a_notebooks_session_gives_the_same_answers_whatever_its_settings(site, request):
    notebook = SparkSession(site.url)
    request.addfinalizer(notebook.stop)
    odd = {"spark.sql.ansi.enabled": "false", "spark.sql.parser.escapedStringLiterals": "true"}
    for name, value in odd.items():
        notebook.conf.set(name, value)
    warehouse = omopfeat.connect(notebook, cdm_schema="spark_catalog.SITE")
    study = make_study(
        cohort=COHORT,
        windows={"day": [0, 0]},
        codes={"nasty": {"source": {"Local": NASTY}}},
        features={"domains": ["condition"], "exclude": ["nasty"]},
    )

    def concepts():
        return {key for _, _, key, _ in cells(omopfeat.build_features(study, warehouse)["day"])}

    assert concepts() == {"6"}
    add_condition(site, 7)  # by another session, as an ETL would
    assert concepts() == {"6", "7"}
    add_condition(site, "eight")
    with pytest.raises(InputError, match="'eight'"):
        concepts()
    assert {name: notebook.conf.get(name) for name in odd} == odd
    assert not notebook.sql("SHOW VIEWS").collect()


def test_char_columns_are_read_without_their_padding(site):
    with open_cdm(omopfeat.connect(site.url)) as cdm:
        source = cdm.table("condition_occurrence", "condition_source_value")
        rows = cdm.fetch("cohorts/definitions.sql", source=source, column=Sql("*"))
    assert {*rows[0].to_pylist()} < {*NASTY, "plain"}


def test_a_load_that_fails_leaves_no_table(spark):
    with pytest.raises(InputError), write_cdm(omopfeat.connect(spark.emptied())) as writer:
        writer.append("person", pa.table({"person_id": [1]}))
        writer.append("death", pa.table({"person_id": ["one"]}))
    assert not spark.execute("SHOW TABLES IN cdm")


@pytest.mark.parametrize("date", ["2020", "15/06/20"])
def test_text_that_is_no_whole_date_is_refused(spark, date):
    spark.emptied()
    spark.execute("CREATE SCHEMA cdm", "CREATE VIEW cdm.person AS SELECT 1 AS person_id")
    study = make_study(cohort={"sql": f"SELECT 1 AS person_id, '{date}' AS index_date"})
    with pytest.raises(InputError, match=f"YYYY-MM-DD, not as {date}"):
        omopfeat.build_features(study, omopfeat.connect(spark.url))


def test_a_server_that_is_not_there_is_named_without_the_token(monkeypatch):
    monkeypatch.setattr("omopfeat.warehouse.spark.RETRIES", 0)
    place = f"sc://127.0.0.1:{servers.free_port()}"
    said = cli("check", "--db", f"{place}/;token=hunter2", exit_code=3).stderr
    assert place in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    "url", ["sc://127.0.0.1;token=hunter2", "sc://me:hunter2@127.0.0.1", "sc://127.0.0.1/;hunter2"]
)
def test_a_mistyped_url_is_not_repeated(url):
    said = cli("check", "--db", url, exit_code=2).stderr
    assert "sc://host" in said
    assert "hunter2" not in said


def test_what_is_missing_is_named_before_any_work(monkeypatch):
    url = f"sc://127.0.0.1:{servers.free_port()}"
    assert "--results-db" in cli("runs", "--db", url, exit_code=2).stderr
    assert "not Spark" in cli("runs", "--db", url, "--results-db", url, exit_code=2).stderr
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert 'pip install ".[spark]"' in cli("check", "--db", url, exit_code=2).stderr
