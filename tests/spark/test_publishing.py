"""A cohort's table in Spark, beside its history in another database."""

from contextlib import nullcontext

import pytest

import omopfeat
from omopfeat.errors import DatabaseError, InputError, OmopfeatError, PublicationRefusedError
from omopfeat.results import cohort_table
from omopfeat.results.publishing import Target, publish
from tests.scoring.jobs import candidate

COLUMNS = "subject_id BIGINT, cohort_start_date DATE, cohort_end_date DATE"


@pytest.fixture
def warehouse(spark, new_db):
    return omopfeat.connect(spark.emptied(), results_db=new_db("duckdb"))


def put(warehouse, people, over, cohort_id=1, **options):
    return publish(warehouse, Target(cohort_id, force=True, **options), candidate(people), over)


def members(spark, table="results.omopfeat_cohort"):
    select = f"SELECT cohort_definition_id, subject_id FROM {table}"
    return sorted(map(tuple, spark.execute(f"REFRESH TABLE {table}", select)))


def test_one_cohort_is_replaced_emptied_and_rolled_back_beside_another(spark, warehouse):
    put(warehouse, [2**63 - 1], 0, cohort_id=-7)
    other = (-7, 2**63 - 1)
    put(warehouse, [1, 2], 0)
    assert put(warehouse, [1, 2], 1).status == "unchanged"
    put(warehouse, [2, 3], 1)
    assert members(spark) == [other, (1, 2), (1, 3)]
    put(warehouse, [], 2)
    assert members(spark) == [other]
    omopfeat.rollback(warehouse, 1, to=1)
    assert members(spark) == [other, (1, 1), (1, 2)]
    with pytest.raises(InputError, match="also published to spark:results"):
        omopfeat.rollback(omopfeat.connect(warehouse.results.path), 1)


@pytest.mark.parametrize("results", ["duckdb", "postgres"])
def test_a_job_that_dies_after_sparks_write_is_mended_by_the_next(
    spark, new_db, monkeypatch, results
):
    warehouse = omopfeat.connect(spark.emptied(), results_db=new_db(results))
    put(warehouse, [1], 0, keep=1)
    overwrite = cohort_table.SparkCohortTable.replace

    def die(table, version):
        overwrite(table, version)
        raise DatabaseError("The power failed.")

    with monkeypatch.context() as patch, pytest.raises(DatabaseError):
        patch.setattr(cohort_table.SparkCohortTable, "replace", die)
        put(warehouse, [2], 1)
    assert members(spark) == [(1, 2)]
    assert list(omopfeat.publications(warehouse)["version"]) == [1]
    assert put(warehouse, [1], 1).status == "published"
    assert members(spark) == [(1, 1)]


def test_a_write_that_fails_leaves_the_old_rows_and_no_record(spark, warehouse):
    spark.execute(
        "CREATE SCHEMA atlas",
        f"CREATE TABLE atlas.cohort (cohort_definition_id INT, {COLUMNS.replace('BIGINT', 'INT')})"
        " PARTITIONED BY (cohort_definition_id)",
    )
    put(warehouse, [1], 0, cohort_table="atlas.cohort")
    with pytest.raises(InputError, match="overflow"):
        put(warehouse, [2, 2**40], 1)
    assert members(spark, "atlas.cohort") == [(1, 1)]
    assert list(omopfeat.publications(warehouse)["version"]) == [1]


@pytest.mark.parametrize("using", ["json", "parquet OPTIONS (partitionOverwriteMode 'static')"])
def test_no_kind_of_table_loses_another_cohort(spark, warehouse, using):
    spark.execute(
        "CREATE SCHEMA atlas",
        f"CREATE TABLE atlas.cohort (cohort_definition_id INT, {COLUMNS}) USING {using}"
        " PARTITIONED BY (cohort_definition_id)",
        "INSERT INTO atlas.cohort (cohort_definition_id, subject_id) VALUES (99, 5)",
    )
    with nullcontext() if using == "json" else pytest.raises(OmopfeatError):
        put(warehouse, [1], 0, cohort_table="spark_catalog.atlas.cohort")
    assert members(spark, "atlas.cohort") == [(1, 1)] * (using == "json") + [(99, 5)]


def test_other_writers_rows_are_never_replaced(spark, warehouse, new_db):
    put(warehouse, [1], 0)
    with pytest.raises(PublicationRefusedError, match="omopfeat did not write"):
        put(omopfeat.connect(spark.url, results_db=new_db("duckdb")), [2], 0)
    spark.execute(f"CREATE TABLE results.flat (cohort_definition_id INT, {COLUMNS})")
    with pytest.raises(InputError, match="not partitioned by cohort_definition_id"):
        put(warehouse, [2], 0, cohort_id=2, cohort_table="results.flat")
    assert members(spark) == [(1, 1)]
