"""Tiny CDMs and studies, written out in a test."""

import datetime
import tomllib

import pyarrow as pa
import pytest

import omopfeat
from omopfeat.cdm import spec
from omopfeat.cdm.writing import write_cdm
from omopfeat.study.domains import DOMAINS

INDEX = datetime.date(2020, 6, 15)
USUAL = [*(d.table for d in DOMAINS.values()), "person", "observation_period", "concept"]

every_engine = pytest.mark.parametrize("engine", ["duckdb", "postgres", "spark"], indirect=True)
"""Spark is slow on small data, so it runs only the tests with this mark, and those in spark/."""


def cases_on_every_engine(names, cases):
    """`parametrize` for each engine, but Spark gets the first case alone."""
    others = [(engine, *case) for engine in ("duckdb", "postgres") for case in cases]
    listed = [*others, ("spark", *cases[0])]
    return pytest.mark.parametrize(("engine", *names), listed, indirect=["engine"])


def day(offset):
    return INDEX + datetime.timedelta(offset)


def event(domain, person, concept, offset=0, source=None, source_concept=None, **columns):
    """A table's name and a row for it, `offset` days from INDEX."""
    names = DOMAINS[domain].columns()
    row = {
        "person_id": person,
        names["concept_id"]: concept,
        names["event_date"]: None if offset is None else day(offset),
        names["source_value"]: source,
        names["source_concept_id"]: source_concept,
    }
    return DOMAINS[domain].table, row | columns


def write_tables(db, events=(), cohort=(), **tables):
    """Write CDM tables from lists of rows, in place of any there were, and return the warehouse.

    `cohort` becomes study.cohort. Its people are added to person, unless that is given too.
    """
    cohort = [{"index_date": INDEX} | row for row in cohort]
    rows = {name: [] for name in USUAL} | {name: list(table) for name, table in tables.items()}
    for table, row in events:
        rows[table].append(row)
    if "person" not in tables:
        people = {row["person_id"] for row in [*cohort, *(row for _, row in events)]} - {None}
        born = {"year_of_birth": 1960, "gender_concept_id": 8507}
        rows["person"] = [{"person_id": person} | born for person in people]
    warehouse = omopfeat.connect(db)
    with write_cdm(warehouse, replace=True) as writer:
        writer.make_room(["person"])
        for name, table in rows.items():
            writer.append(name, pa.Table.from_pylist(table, spec.TABLES[name]))
        if cohort:
            writer.append("cohort", pa.Table.from_pylist(cohort), schema="study")
    return warehouse


def make_study(text="", **settings):
    """A study of study.cohort over all time, without age and sex, but for what is given."""
    usual = {
        "name": "test",
        "cohort": {"table": "study.cohort"},
        "windows": {"all": [float("-inf"), float("inf")]},
    }
    given = tomllib.loads(text) | settings
    features = {"demographics": False} | given.get("features", {})
    return omopfeat.Study.from_dict(usual | given | {"features": features})


def cells(matrix):
    """A matrix as {(person, domain, key, level): value}, for people with one entry."""
    found = matrix.X.tocoo()
    columns = matrix.columns.astype(object).where(matrix.columns.notna(), None)
    identities = list(columns[["domain", "key", "level"]].itertuples(index=False, name=None))
    people = matrix.rows["person_id"].tolist()
    return {
        (people[row], *identities[column]): value
        for row, column, value in zip(found.row, found.col, found.data.tolist(), strict=True)
    }
