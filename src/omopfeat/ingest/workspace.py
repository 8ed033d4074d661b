"""Where files are read and converted: a private DuckDB, whichever engine receives the rows."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from omopfeat.ingest.layout import DateOrder
from omopfeat.warehouse import Database, Query, Session
from omopfeat.warehouse.duckdb import DuckDB, DuckDBSession

BATCH_ROWS = 65_536
# Without a limit DuckDB keeps all that it has read or written, up to 80% of the machine.
LIMITS: dict[str, Any] = {
    "threads": (threads := min(os.cpu_count() or 1, 8)),
    "memory_limit": f"{192 * max(threads, 2)}MiB",
}


@dataclass(frozen=True)
class Workspace:
    session: DuckDBSession
    folder: Path
    """Owner-only, and removed with the workspace."""
    date_order: DateOrder | None
    thorough: bool
    """Whether to distrust what the first rows show of line ends and the encoding."""

    def stream(self, query: Query) -> pa.RecordBatchReader:
        return self.session.connection.sql(self.session.text(query)).to_arrow_reader(BATCH_ROWS)


@contextmanager
def workspace(date_order: DateOrder | None, thorough: bool) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="omopfeat-load-") as folder:
        settings = {**LIMITS, "temp_directory": f"{folder}/spill"}
        with closing(duckdb.connect(config=settings)) as connection:
            session = DuckDBSession(connection, "The file reader", workers=1, writing=True)
            _set(session, {"enable_progress_bar": False})
            yield Workspace(session, Path(folder), date_order, thorough)


@contextmanager
def bounded(database: Database) -> Iterator[None]:
    """Hold an open DuckDB file to the same limits, and keep what it spills private.

    All of a process's connections to a file share its settings, a notebook's too.
    """
    if not isinstance(database, DuckDB):
        yield
        return
    with closing(duckdb.connect(database.path)) as connection:
        session = DuckDBSession(connection, database.label, workers=1, writing=True)
        # Keeping a file's exact order makes the commit's memory grow with the rows. Without it
        # they still arrive in long runs, and ORDER BY still holds.
        settings = {**LIMITS, "preserve_insertion_order": False}
        query = Query("load/settings.sql", {"names": [*settings, "temp_directory"]})
        before = {row["name"]: row["value"] for row in session.fetch(query).to_pylist()}
        spill = Path(before.pop("temp_directory"))
        spill.mkdir(0o700, exist_ok=True)
        try:
            _set(session, settings)
            yield
        finally:
            _set(session, before)
            with suppress(OSError):
                spill.rmdir()


def _set(session: Session, settings: Mapping[str, object]) -> None:
    for name, value in settings.items():
        session.execute(Query("load/set.sql", {"name": name, "value": value}))
