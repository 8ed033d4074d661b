"""Where the CDM and the results live, and how to reach them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from omopfeat.errors import InputError
from omopfeat.warehouse.session import Database, Lookup, Session, concurrently
from omopfeat.warehouse.templates import Query, Sql, identifier

__all__ = [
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
    results: Database
    results_schema: str

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Every job has closed its own connections by now."""


def connect(
    db: str | os.PathLike[str],
    *,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    results_schema: str = "results",
    results_db: str | os.PathLike[str] | None = None,
    connections: int = 4,
    statement_timeout: float | None = None,
) -> Warehouse:
    """Point at a DuckDB file or a PostgreSQL URL.

    `connections` caps the queries that run at once. `statement_timeout` is in seconds, and
    applies to each query on PostgreSQL.
    """
    if connections < 1:
        raise InputError(f"--connections is {connections}, and must be at least 1.")
    if statement_timeout is not None and not 0 < statement_timeout <= 2_000_000:
        raise InputError("--statement-timeout must be above 0 and at most 2,000,000 seconds.")
    database = _database(os.fspath(db), connections, statement_timeout)
    results = database
    if results_db is not None:
        results = _database(os.fspath(results_db), connections, statement_timeout)
    return Warehouse(database, cdm_schema, vocab_schema, results, results_schema)


def _database(address: str, connections: int, statement_timeout: float | None) -> Database:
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
        r"(?i):.*@|(password|pwd)\s*=|^(:memory:)?$", path
    ):
        raise InputError(
            "The database must be the path of a DuckDB file, or a URL such as "
            "postgresql://user@host:5432/database."
        )
    from omopfeat.warehouse.duckdb import DuckDB

    return DuckDB(Path(path), min(connections, os.cpu_count() or 1))
