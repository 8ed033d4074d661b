"""Looking at a database through its own driver, and writing small folders to load."""

import duckdb
import psycopg


def select(db, sql):
    with psycopg.connect(db) if "://" in db else duckdb.connect(db, read_only=True) as connection:
        return connection.execute(sql).fetchall()


def tables(db, schema="cdm"):
    sql = f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{schema}'"
    return {name for (name,) in select(db, sql)}
