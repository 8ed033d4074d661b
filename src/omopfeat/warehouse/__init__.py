"""Where the CDM and the results live, and how to reach them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from omopfeat.errors import InputError
from omopfeat.extras import require_extra
from omopfeat.warehouse.session import (
    Cluster,
    Database,
    Lookup,
    ResultsDatabase,
    Session,
    concurrently,
)
from omopfeat.warehouse.templates import Query, Sql, identifier

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = [
    "Cluster",
    "Database",
    "Lookup",
    "Query",
    "Session",
    "Sql",
    "Warehouse",
    "concurrently",
    "connect",
    "identifier",
]

CONNINFO = r"\s*(\w+\s*=\s*\S+\s+)*?(service|host|hostaddr|port|dbname|user|password)\s*="


@dataclass(frozen=True)
class Warehouse:
    """A CDM and a results schema. It holds no connection or file lock between jobs."""

    database: Database
    cdm_schema: str | None
    vocab_schema: str | None
    results_database: ResultsDatabase | None
    results_schema: str

    @property
    def results(self) -> ResultsDatabase:
        if self.results_database is None:
            raise InputError(
                "Spark has no transactions, so runs and publications are recorded in another "
                "database. Add --results-db results.duckdb, or a PostgreSQL URL."
            )
        return self.results_database

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Every job has closed its own connections by now."""


def connect(
    db: "str | os.PathLike[str] | SparkSession",
    *,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    results_schema: str = "results",
    results_db: str | os.PathLike[str] | None = None,
    connections: int = 4,
    statement_timeout: float | None = None,
) -> Warehouse:
    """Point at a DuckDB file, a PostgreSQL URL, a Spark Connect URL or a SparkSession.

    `connections` caps the queries that run at once. `statement_timeout` is in seconds, and
    applies to each query on PostgreSQL.
    """
    if connections < 1:
        raise InputError(f"--connections is {connections}, and must be at least 1.")
    if statement_timeout is not None and not 0 < statement_timeout <= 2_000_000:
        raise InputError("--statement-timeout must be above 0 and at most 2,000,000 seconds.")
    results = None
    if results_db is not None:
        if _is_spark(results_db):
            raise InputError("--results-db must be a DuckDB file or a PostgreSQL URL, not Spark.")
        results = _database(os.fspath(results_db), connections, statement_timeout)
    if isinstance(db, str | os.PathLike) and not _is_spark(db):
        database = _database(os.fspath(db), connections, statement_timeout)
        return Warehouse(database, cdm_schema, vocab_schema, results or database, results_schema)
    return Warehouse(_spark(db, connections), cdm_schema, vocab_schema, results, results_schema)


def _is_spark(db: object) -> bool:
    if isinstance(db, str):
        return db.lower().startswith("sc://")
    return hasattr(db, "createDataFrame")


def _spark(db: Any, connections: int) -> Database:
    if not _is_spark(db):
        raise InputError(
            f"connect takes a path, a URL or a SparkSession, not a {type(db).__name__}."
        )
    if isinstance(db, str):
        require_extra("spark", "Spark Connect", "pyspark", "grpc")
    from omopfeat.warehouse.spark import Spark

    return Spark(db, connections)


def _database(address: str, connections: int, statement_timeout: float | None) -> ResultsDatabase:
    """Choose the engine. No message quotes the address, which may hold a password."""
    scheme, is_url, rest = address.partition("://")
    engine = scheme.partition("+")[0].lower() if is_url else None
    is_conninfo = re.match(CONNINFO, address)
    if engine in ("postgresql", "postgres") or is_conninfo:
        # libpq would take part of such a password for the host, the port or the database, and
        # messages name those.
        if not is_conninfo and "@" in re.sub(r"^[^/@]*@|[?&](user|password)=[^&]*", "", rest):
            raise InputError(
                "The password in the database URL seems to hold @ or /. Write those as %40 and "
                "%2F, or keep the password in ~/.pgpass or PGPASSWORD."
            )
        from omopfeat.warehouse.postgres import Postgres

        url = address if is_conninfo else f"postgresql://{rest}"
        return Postgres(url, connections, statement_timeout)
    path = rest.removeprefix("/") if engine == "duckdb" else address
    if engine not in (None, "duckdb") or re.search(
        r"(?i):.*@|(password|pwd|token)\s*=|^(:memory:)?$", path
    ):
        raise InputError(
            "The database must be the path of a DuckDB file, or a URL such as "
            "postgresql://user@host:5432/database or sc://host:15002."
        )
    if Path(path).is_dir() or Path(path).suffix.lower() in (".csv", ".tsv", ".parquet", ".json"):
        raise InputError(
            f"{path} is not a database. Load files first: omopfeat load FOLDER --db omop.duckdb"
        )
    from omopfeat.warehouse.duckdb import DuckDB

    return DuckDB(Path(path), min(connections, os.cpu_count() or 1))
