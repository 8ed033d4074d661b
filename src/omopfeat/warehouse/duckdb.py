"""DuckDB: a file that is open only while a session lasts, since it locks other processes out."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
from numpy.typing import NDArray

from omopfeat.errors import DatabaseError, InputError, LockError
from omopfeat.warehouse.listing import Listing, WholeListing
from omopfeat.warehouse.session import Lookup
from omopfeat.warehouse.templates import Query, Sql, identifier, render

if TYPE_CHECKING:
    import sqlalchemy

NO_PROGRESS_BAR = "SET enable_progress_bar = false"
"""In a notebook, each connection and cursor would otherwise print its own."""


class DuckDB:
    engine = "duckdb"

    def __init__(self, path: Path, workers: int) -> None:
        self.path = path.expanduser().absolute()
        self.label = str(path)
        self.workers = workers

    @contextmanager
    def reading(self) -> Iterator["DuckDBSession"]:
        if not self.path.exists():
            raise DatabaseError(
                f"There is no DuckDB file at {self.label}. Check --db, or make the database "
                "with `omopfeat load` or `omopfeat synth`."
            )
        with _explained(self.label):
            try:
                connection = duckdb.connect(self.path, read_only=True)
            except duckdb.ConnectionException:
                # This process, a notebook perhaps, has the file open for writing. DuckDB then
                # allows no other mode, and the read-only transactions are the guard.
                connection = duckdb.connect(self.path)
        with closing(connection):
            yield DuckDBSession(connection, self.label, self.workers, writing=False)

    @contextmanager
    def writing(self) -> Iterator["DuckDBSession"]:
        self._prepare_to_write()
        with _explained(self.label), closing(self._open_to_write()) as connection:
            # DuckDB would make its log, which holds rows too, readable by everyone.
            Path(f"{self.path}.wal").touch(self.path.stat().st_mode & 0o777)
            connection.begin()
            yield DuckDBSession(connection, self.label, self.workers, writing=True)
            connection.commit()

    @contextmanager
    def migrating(self, schema: str) -> Iterator["sqlalchemy.Connection"]:
        import sqlalchemy
        from duckdb_sqlalchemy import ConnectionWrapper

        self._prepare_to_write()
        # The dialect's own connection has other settings, and would clash with a notebook's.
        engine = sqlalchemy.create_engine(
            "duckdb://",
            creator=lambda: ConnectionWrapper(self._open_to_write()),
            poolclass=sqlalchemy.NullPool,
        )
        with _explained(self.label):
            try:
                with engine.begin() as connection:
                    catalog = connection.exec_driver_sql("SELECT current_database()").scalar_one()
                    name = identifier(catalog, schema)
                    connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {name}")
                    connection.exec_driver_sql(f"USE {name}")
                    yield connection
            except sqlalchemy.exc.DBAPIError as error:
                raise error.orig or error from None

    def _open_to_write(self) -> duckdb.DuckDBPyConnection:
        connection = duckdb.connect(self.path)
        # On closing, DuckDB merges half-full row groups of any table, the CDM's too. At its default
        # of 100 merges, storing a few rows takes seconds and over a gigabyte.
        connection.execute("SET max_vacuum_tasks = 4")
        return connection

    def _prepare_to_write(self) -> None:
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with _explained(self.label):
                duckdb.connect(self.path).close()
            self.path.chmod(0o600)  # it will hold patient-level data
        # The mode is read, not tried, because root may write to any file.
        elif not self.path.stat().st_mode & 0o222:
            raise InputError(
                f"{self.label} is read-only. To keep results in another file, "
                "add --results-db results.duckdb."
            )


class DuckDBSession:
    engine = "duckdb"

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, label: str, workers: int, writing: bool
    ) -> None:
        self.connection = connection
        self.workers = workers
        self._label = label
        self._writing = writing
        self._running: set[duckdb.DuckDBPyConnection] = set()
        self._lock = threading.Lock()
        connection.execute(NO_PROGRESS_BAR)
        self._catalog = connection.execute("SELECT current_database()").fetchall()[0][0]

    def name(self, schema: str, table: str | None = None) -> Sql:
        # Without the catalog, the schema `results` of a file `results.duckdb` is ambiguous.
        return identifier(self._catalog, schema, *([] if table is None else [table]))

    def listing(self) -> Listing:
        return WholeListing(self.fetch(Query("catalog/duckdb_columns.sql")), folds_case=True)

    def text(self, query: Query) -> str:
        return render(query, self.engine, lambda name: identifier(f"given_{name}"))

    def fetch(self, query: Query) -> pa.Table:
        with self._cursor(query) as cursor:
            first, *others = cursor.extract_statements(self.text(query))
            if others:
                raise InputError("A query must be one SELECT. Remove the other statements.")
            return cursor.sql(first).to_arrow_table()

    def fetch_counts(self, query: Query) -> dict[str, NDArray[Any]]:
        rows = self.fetch(query)
        return {name: rows[name].to_numpy() for name in ("entry", *query.values["columns"])}

    def lookup(self, relation: Sql) -> Lookup:
        # DuckDB skips row groups by their least and greatest id, which works on clustered rows.
        ids = self.fetch(Query("catalog/duckdb_first_people.sql", {"relation": relation}))[0]
        ids = ids.drop_null().to_numpy()
        return Lookup.CHEAP if (ids[1:] >= ids[:-1]).all() else Lookup.SCAN

    def execute(self, query: Query) -> None:
        with self._cursor(query) as cursor:
            cursor.execute(self.text(query)).fetchall()  # an unread result blocks the connection

    def append(self, schema: str, table: str, rows: pa.Table | pa.RecordBatchReader) -> None:
        values = {"table": self.name(schema, table)}
        self.execute(Query("catalog/append.sql", values, {"rows": rows}))

    def cancel(self) -> None:
        with self._lock:
            for cursor in self._running:
                cursor.interrupt()

    @contextmanager
    def _cursor(self, query: Query) -> Iterator[duckdb.DuckDBPyConnection]:
        with _explained(self._label), ExitStack() as stack:
            cursor = self.connection
            if not self._writing:
                cursor = stack.enter_context(cursor.cursor())
                cursor.execute("BEGIN TRANSACTION READ ONLY")
                cursor.execute(NO_PROGRESS_BAR)
            for name, table in query.given.items():
                cursor.register(f"given_{name}", table)
            with self._lock:
                self._running.add(cursor)
            try:
                yield cursor
            finally:
                with self._lock:
                    self._running.remove(cursor)


@contextmanager
def _explained(label: str) -> Iterator[None]:
    """Turn DuckDB's exceptions into omopfeat's."""
    try:
        yield
    except duckdb.Error as error:
        cause = str(error).split("\n\nLINE ")[0]
        if "Could not set lock" in cause or "different configuration" in cause:
            raise LockError(
                f"{label} is in use, and DuckDB lets only one connection's process write to a "
                f"file. Close the other connection, or try again later. ({cause})"
            ) from error
        if isinstance(error, duckdb.OperationalError | duckdb.FatalException):
            raise DatabaseError(f"Cannot use {label}: {cause}") from error
        raise InputError(f"{label} refused a query: {cause}") from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # how DuckDB passes on Ctrl-C
            raise KeyboardInterrupt from None
        raise
