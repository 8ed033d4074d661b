"""Time `load` against each engine's bare bulk load of the same CSV files, and watch its memory.

    python -m benchmarks.load [--rows 10000000] [--engine duckdb] [--shuffled]

The bare load is one COPY a file into a table of the same types. PostgreSQL's indexes and
statistics are timed apart. Both sides must give the same rows before a time counts. Memory is
the peak of a process that does nothing but load, at the full size and at a quarter of it.
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import duckdb
import psycopg

from benchmarks.measure import apart, peak_megabytes, timed
from omopfeat.cdm import spec
from omopfeat.cdm.writing import SQL_TYPES, CdmWriter
from omopfeat.warehouse import connect
from omopfeat.workflows.load import load
from tests import servers

DAY = "DATE '2000-01-01' + CAST(hash(i, 1) % 9000 AS INT)"
MOMENT = f"{DAY} + to_seconds(CAST(hash(i, 2) % 86400 AS INT))"
TABLES = {
    "measurement": (
        0.6,
        {
            "measurement_concept_id": "3000000 + hash(i, 3) % 2000",
            "measurement_date": DAY,
            "measurement_datetime": MOMENT,
            "measurement_type_concept_id": "32817",
            "value_as_number": "hash(i, 4) % 20000 / 100",
            "unit_concept_id": "8500 + hash(i, 5) % 40",
            "range_low": "3.5",
            "range_high": "140.0",
            "visit_occurrence_id": "i // 10",
            "measurement_source_value": "(10000 + hash(i, 3) % 2000) || '-4'",
            "measurement_source_concept_id": "3000000 + hash(i, 3) % 2000",
            "unit_source_value": "'mg/dL'",
        },
    ),
    "condition_occurrence": (
        0.4,
        {
            "condition_concept_id": "4000000 + hash(i, 3) % 9000",
            "condition_start_date": DAY,
            "condition_start_datetime": MOMENT,
            "condition_type_concept_id": "32817",
            "visit_occurrence_id": "i // 10",
            "condition_source_value": "(100 + hash(i, 3) % 900) || '.00'",
            "condition_source_concept_id": "44800000 + hash(i, 3) % 9000",
        },
    ),
}


def write_files(folder, rows, shuffled):
    folder.mkdir()
    for table, (share, values) in TABLES.items():
        count = round(rows * share)
        person = f"hash(i) % {count // 100}" if shuffled else "i // 100"
        values = {f"{table}_id": "i", "person_id": person, **values}
        columns = ", ".join(f"{values.get(c, 'NULL')} AS {c}" for c in spec.TABLES[table].names)
        with open_database(":memory:") as connection:
            select = f"SELECT {columns} FROM range({count}) AS t (i)"
            connection.execute(f"COPY ({select}) TO '{folder / table}.csv'")


def open_database(db):
    if "://" in db:
        return psycopg.connect(db)
    return duckdb.connect(db).execute("SET enable_progress_bar = false")


def copy_files(folder, db):
    with open_database(db) as connection:
        connection.execute("CREATE SCHEMA cdm")
        for table in TABLES:
            columns = ", ".join(f"{f.name} {SQL_TYPES[f.type]}" for f in spec.TABLES[table])
            connection.execute(f"CREATE TABLE cdm.{table} ({columns})")
            path = folder / f"{table}.csv"
            if "://" not in db:
                connection.execute(f"COPY cdm.{table} FROM '{path}' (HEADER)")
                continue
            statement = f"COPY cdm.{table} FROM STDIN (FORMAT csv, HEADER)"
            with path.open("rb") as file, connection.cursor().copy(statement) as copy:
                while block := file.read(1 << 20):
                    copy.write(block)


def bare(folder, db):
    return timed(lambda: copy_files(folder, db))[0]


def ours(folder, db):
    """Seconds without indexes, seconds for them, and peak memory in MB."""
    indexing = []
    build_indexes = CdmWriter.finish

    def finish(writer):
        indexing.append(timed(lambda: build_indexes(writer))[0])

    with mock.patch.object(CdmWriter, "finish", finish):
        seconds, _ = timed(lambda: load(folder, connect(db)))
    return seconds - indexing[0], indexing[0], peak_megabytes()


def totals(db):
    """The count and sum of every column, dates and text included."""
    terms = {
        "int64": "sum({})",
        "double": "sum(CAST({} * 100 AS BIGINT))",
        "string": "sum(length({}))",
    }
    found = []
    with open_database(db) as connection:
        for table in TABLES:
            sums = ", ".join(
                f"count({f.name}), "
                + terms.get(str(f.type), "sum(CAST(extract(epoch FROM {}) AS BIGINT))").format(
                    f.name
                )
                for f in spec.TABLES[table]
            )
            found.append(connection.execute(f"SELECT {sums} FROM cdm.{table}").fetchall())
    return found


def compare(engine, scratch, rows):
    with ExitStack() as stack:
        names = ("bare", "ours", "quarter")
        dbs = {name: str(scratch / f"{name}.duckdb") for name in names}
        if engine == "postgres":
            server = stack.enter_context(servers.postgres_server())
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                for name in names:
                    connection.execute(f"CREATE DATABASE {name}")
            dbs = {name: f"{server}/{name}" for name in names}
        baseline = apart(bare, scratch / "full", dbs["bare"])
        seconds, indexing, peak = apart(ours, scratch / "full", dbs["ours"])
        *_, quarter_peak = apart(ours, scratch / "quarter", dbs["quarter"])
        if apart(totals, dbs["bare"]) != apart(totals, dbs["ours"]):
            sys.exit(f"{engine}: the two loads differ")
    print(
        f"{engine}: {rows:,} rows, bare {baseline:.1f} s, load {seconds:.1f} s, "
        f"ratio {seconds / baseline:.2f} (target 2), indexes {indexing:.1f} s; "
        f"peak {peak:.0f} MB, and {quarter_peak:.0f} MB at a quarter of the rows"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--engine", choices=["duckdb", "postgres"])
    parser.add_argument("--shuffled", action="store_true", help="rows in no order of person")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        apart(write_files, scratch / "full", options.rows, options.shuffled)
        apart(write_files, scratch / "quarter", options.rows // 4, options.shuffled)
        for engine in [options.engine] if options.engine else ["duckdb", "postgres"]:
            compare(engine, scratch, options.rows)


if __name__ == "__main__":
    main()
