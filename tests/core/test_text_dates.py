"""Dates that a site stores as text are read in one way on both engines, or not at all."""

import duckdb
import psycopg
import pytest

import omopfeat
from omopfeat.errors import InputError
from tests.cdm import cells, make_study

TABLES = """
CREATE TABLE person AS SELECT 1 AS person_id;
CREATE TABLE condition_occurrence (person_id INT, condition_concept_id INT,
    condition_start_date VARCHAR(30));
INSERT INTO condition_occurrence VALUES (1, 5, ' 2020-06-15 23:00:00'), (1, 6, ''), (1, 7, NULL)
"""


def execute(db, sql):
    with psycopg.connect(db) if "://" in db else duckdb.connect(db) as connection:
        connection.execute(sql)


def test_a_date_without_its_century_is_refused(db):
    cohort = {"sql": "SELECT 1 AS person_id, DATE '2020-06-15' AS index_date"}
    study = make_study(cohort=cohort, windows={"day": [0, 0]})
    execute(db, TABLES)
    found = omopfeat.build_features(study, omopfeat.connect(db))["day"]
    assert cells(found) == {(1, "condition", "5", None): 1}
    execute(db, "INSERT INTO condition_occurrence VALUES (1, 8, '15/06/20')")
    with pytest.raises(InputError, match="YYYY-MM-DD, not as 15/06/20"):
        omopfeat.build_features(study, omopfeat.connect(db))
