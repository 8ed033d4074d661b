"""What a CDM holds, found without reading all of it."""

import itertools
import os
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from omopfeat.cdm.catalog import Table
from omopfeat.cdm.concepts import LEVELS
from omopfeat.cdm.people import given_people
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.study.domains import Domain
from omopfeat.warehouse import Lookup, Query, Sql, Warehouse
from omopfeat.warehouse.duckdb import DuckDB

SAMPLE_PEOPLE = 10_000
COUNTED_ROWS = 200_000
"""On PostgreSQL, a table is read this far to count it, or to profile it without an index."""


class ReadableCdm(Cdm):
    """A CDM without the tables and columns that the role may not read."""

    def find(self, table: str) -> Table | None:
        found = super().find(table)
        columns = {name: c for name, c in found.columns.items() if c.readable} if found else {}
        return replace(found, columns=columns) if found and columns else None


@dataclass(frozen=True)
class Sample:
    """The people whose id is a multiple of `step`. A step of 1 is everyone."""

    step: int
    people: int
    given: dict[str, pa.Table]
    """Their ids as a query's parameter, so that an index finds their rows. Empty for everyone."""

    def __str__(self) -> str:
        if self.step == 1:
            return f"all {self.people:,} people"
        return f"a sample of {self.people:,} people (1 in {self.step:,})"


def sample_people(cdm: Cdm, everyone: bool = False) -> Sample:
    """Everyone, or some `SAMPLE_PEOPLE` of them if there are over three times as many."""
    if not (person := cdm.find("person")):
        raise InputError(
            f"This role may not read {cdm.schema}.person. Ask your DBA for: {grant(cdm.schema)}"
        )
    step = 1 if everyone else count_rows(cdm, person)[0] // SAMPLE_PEOPLE
    # Ids are often spaced by round numbers, with which a prime step has no factor in common.
    step = 1 if step < 3 else next(n for n in itertools.count(step) if n != 5 and _is_prime(n))
    ids = cdm.fetch("check/people.sql", step=step)["person_id"].to_numpy()
    if step > 1 and not len(ids):
        return sample_people(cdm, everyone=True)
    return Sample(step, len(ids), given_people(ids) if step > 1 else {})


def grant(schema: str) -> str:
    name = '"' + schema.replace('"', '""') + '"'
    return (
        f"GRANT USAGE ON SCHEMA {name} TO <role>; "
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {name} TO <role>;"
    )


def count_rows(cdm: Cdm, table: Table, exactly: bool = False) -> tuple[int, bool]:
    """A table's rows, and whether that is the planner's estimate."""
    most = None if exactly or cdm.session.engine != "postgres" else COUNTED_ROWS
    rows: int = cdm.fetch("check/rows.sql", table=table.name, most=most)["n"][0].as_py()
    if rows != most:
        return rows, False
    plan = cdm.fetch("check/postgres_plan.sql", table=table.name)[0][0].as_py()
    return max(rows, int(plan[0]["Plan"]["Plan Rows"])), True


def lacks_index(cdm: Cdm, table: str, column: str) -> bool:
    """Whether PostgreSQL would read all of a large table to find one value of a column."""
    if cdm.session.engine != "postgres":
        return False
    relation = Sql(f"(SELECT {column} AS person_id FROM {cdm.table(table, column)} AS keyed)")
    return cdm.session.lookup(relation) is Lookup.SCAN


def is_unsorted(cdm: Cdm, table: str) -> bool:
    """Whether DuckDB would read all of a table to find some people's rows."""
    if cdm.session.engine != "duckdb":
        return False
    return cdm.session.lookup(cdm.table(table, "person_id")) is Lookup.SCAN


def count_records(
    cdm: Cdm, domain: Domain, sample: Sample, template: str = "check/records.sql", **values: Any
) -> dict[str, Any]:
    """The one row of a query on a sample of a domain's records, and their `basis` in words."""
    first_rows = COUNTED_ROWS if sample.given and lacks_index(cdm, domain.table, "person_id") else 0
    flags = [flag for flags in LEVELS.values() for flag in flags]
    values |= {"domain": domain, "sample": sample, "levels": LEVELS, "flags": flags}
    row = cdm.fetch(template, sample.given, first_rows=first_rows, **values).to_pylist()[0]
    return {**row, "basis": f"the first {first_rows:,} rows" if first_rows else str(sample)}


def can_store_results(warehouse: Warehouse) -> bool:
    """Whether the rights allow a run to be stored. Nothing is written to find out."""
    if warehouse.results_database is None:
        return False
    if isinstance(warehouse.results, DuckDB):
        path = warehouse.results.path
        return not path.exists() or bool(path.stat().st_mode & 0o222 and os.access(path, os.W_OK))
    with warehouse.results.reading() as session:
        query = Query("check/postgres_rights.sql", {"schema": warehouse.results_schema})
        return bool(session.fetch(query)["can_store"][0].as_py())


def _is_prime(number: int) -> bool:
    return all(number % factor for factor in range(2, int(number**0.5) + 1))
