"""Looking at a database through its own driver, and writing small folders to load."""

import gzip
from collections import Counter

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq


def select(db, sql):
    with psycopg.connect(db) if "://" in db else duckdb.connect(db, read_only=True) as connection:
        return connection.execute(sql).fetchall()


def tables(db, schema="cdm"):
    sql = f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{schema}'"
    return {name for (name,) in select(db, sql)}


def write(folder, files):
    """Write files from a mapping of names to text, bytes or Arrow tables."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pa.Table):
            pq.write_table(content, path)
            continue
        data = content.encode() if isinstance(content, str) else content
        path.write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
    return folder


def assert_adds_up(report, db):
    """Every row read is accounted for, and the database holds just the rows reported."""
    written = Counter()
    for table in report.tables:
        assert table.read + table.added - table.superseded == table.written, table
        written.update(table.into)
    counts = " UNION ALL ".join(f"SELECT '{t}', count(*) FROM cdm.{t}" for t in tables(db))
    assert +Counter(dict(select(db, counts))) == +written
