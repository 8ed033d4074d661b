"""Where files are read and converted: a private DuckDB, whichever engine receives the rows."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from omopfeat.files.dates import Order
from omopfeat.warehouse import Database, Query, Sql, identifier
from omopfeat.warehouse.duckdb import DuckDB, DuckDBSession
from omopfeat.warehouse.limits import limited, settings

BATCH_ROWS = 65_536
THREADS = min(os.cpu_count() or 1, 8)
MEGABYTES = 200 * max(THREADS, 2)


@dataclass(frozen=True)
class Workspace:
    session: DuckDBSession
    folder: Path
    """Owner-only, and removed with the workspace."""
    date_order: Order | None
    thorough: bool
    """Whether to distrust what the first rows show of line ends and the encoding."""

    def sql(self, query: Query) -> Sql:
        """A query's text, to be used within another."""
        return Sql(self.session.text(query))

    def keep(self, name: str, rows: Sql) -> None:
        self.session.execute(Query("load/keep.sql", {"name": name, "rows": rows}))

    def view(self, name: str, rows: Sql) -> None:
        values = {"name": identifier(name), "rows": rows}
        self.session.execute(Query("load/create_view.sql", values))

    def stream(self, rows: Sql) -> pa.RecordBatchReader:
        return self.session.connection.sql(str(rows)).to_arrow_reader(BATCH_ROWS)


@contextmanager
def workspace(date_order: Order | None, thorough: bool) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="omopfeat-load-") as folder:
        config: dict[str, Any] = {
            "threads": THREADS,
            "memory_limit": f"{MEGABYTES}MB",
            "temp_directory": f"{folder}/spill",
            # DuckDB takes any text file for a few dozen rows, and would hold it in memory to join
            # it. This way joins run as they are written: the large side first.
            "disabled_optimizers": "join_order,build_side_probe_side",
        }
        with closing(duckdb.connect(config=config)) as connection:
            session = DuckDBSession(connection, "The file reader", workers=1, writing=True)
            yield Workspace(session, Path(folder), date_order, thorough)


@contextmanager
def bounded(database: Database) -> Iterator[None]:
    """Hold an open DuckDB file to the same limits, and keep what it spills private."""
    if not isinstance(database, DuckDB):
        yield
        return
    with closing(duckdb.connect(database.path)) as connection:
        session = DuckDBSession(connection, database.label, workers=1, writing=True)
        spill = Path(settings(session, ["temp_directory"])["temp_directory"])
        spill.mkdir(0o700, exist_ok=True)
        try:
            # Keeping a file's exact order makes the commit's memory grow with the rows. Without it
            # they still arrive in long runs, and ORDER BY still holds.
            with limited(session, MEGABYTES, THREADS, preserve_insertion_order=False):
                yield
        finally:
            with suppress(OSError):
                spill.rmdir()
