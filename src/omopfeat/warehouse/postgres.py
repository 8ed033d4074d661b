"""PostgreSQL, as a good guest: read-only transactions, few connections and no lasting state."""

import io
import queue
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import psycopg
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from omopfeat.errors import DatabaseError, InputError, LockError, OmopfeatError
from omopfeat.warehouse import postgres_wire as wire
from omopfeat.warehouse.listing import Listing, WholeListing
from omopfeat.warehouse.session import Lookup
from omopfeat.warehouse.templates import Query, Sql, identifier, render

if TYPE_CHECKING:
    import sqlalchemy

Connection = psycopg.Connection[tuple[Any, ...]]
PLACE = ("service", "host", "port")
CONNECT_SECONDS = "20"
COPY_BATCH_ROWS = 65_536
CHEAP_SCAN_COST = 2_000  # in the planner's units: some 50,000 rows
UNREADABLE_URL = (
    "The database URL cannot be read. Write it as postgresql://user@host:5432/database, with "
    "special characters percent-encoded."
)


class Postgres:
    engine = "postgres"

    def __init__(self, url: str, workers: int, statement_timeout: float | None) -> None:
        try:
            settings: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            # libpq's own message quotes the URL, password and all.
            raise InputError(UNREADABLE_URL) from None
        self._settings: dict[str, Any] = settings
        # A slip in the URL can put the password into a setting that messages quote.
        others = [value for key, value in self._settings.items() if "password" not in key]
        is_port = re.fullmatch(r"[0-9,]*", self._settings.get("port", ""))
        if not is_port or re.search(r"(?i)(password|pwd)\s*=", " ".join(others)):
            raise InputError(UNREADABLE_URL)
        place = ":".join(self._settings[key] for key in PLACE if key in self._settings)
        self.label = f"postgresql://{place}/{self._settings.get('dbname', '')}"
        self.workers = workers
        self.statement_timeout = statement_timeout

    def connect(self) -> Connection:
        """A bare connection. Nothing is prepared, since a pooler may swap the server behind it."""
        defaults: dict[str, Any] = {
            "fallback_application_name": "omopfeat",
            "connect_timeout": self._connect_timeout(),
        }
        settings: dict[str, Any] = {**defaults, **self._settings, "client_encoding": "UTF8"}
        try:
            return psycopg.connect(**settings, prepare_threshold=None, autocommit=True)
        except psycopg.Error as error:
            raise DatabaseError(
                f"Cannot connect to {self.label}: {str(error).splitlines()[0]}. "
                "Check the URL, your credentials, and that the server is up."
            ) from None

    def _connect_timeout(self) -> str:
        """The limit that the URL, a service file or libpq's variable sets, or else our own.

        psycopg keeps the time itself, and reads no service file. libpq merges all three as it
        starts to connect, and the invalid `sslmode` stops it before it opens a socket.
        """
        conninfo = psycopg.conninfo.make_conninfo(**self._settings | {"sslmode": "invalid"})
        merged = psycopg.pq.PGconn.connect_start(conninfo.encode()).info
        limit = next((option.val for option in merged if option.keyword == b"connect_timeout"), b"")
        return limit.decode() if limit else CONNECT_SECONDS

    def begin(self, connection: Connection, writing: bool, snapshot: str | None = None) -> None:
        values = {"writing": writing, "snapshot": snapshot, "timeout": self.statement_timeout}
        connection.execute(render(Query("catalog/postgres_begin.sql", values), self.engine, Sql))

    @contextmanager
    def reading(self) -> Iterator["PostgresSession"]:
        with _explained(self.label), closing(self.connect()) as connection:
            self.begin(connection, writing=False)
            with closing(PostgresSession(self, connection, self.workers)) as session:
                yield session

    @contextmanager
    def writing(self) -> Iterator["PostgresSession"]:
        with _explained(self.label), closing(self.connect()) as connection:
            self.begin(connection, writing=True)
            yield PostgresSession(self, connection, workers=1)
            connection.execute("COMMIT")

    @contextmanager
    def migrating(self, schema: str) -> Iterator["sqlalchemy.Connection"]:
        import sqlalchemy

        def connect() -> Connection:
            connection = self.connect()
            connection.autocommit = False
            return connection

        engine = sqlalchemy.create_engine(
            "postgresql+psycopg://", creator=connect, poolclass=sqlalchemy.NullPool
        )
        enter = Query("catalog/postgres_enter_schema.sql", {"schema": schema})
        with _explained(self.label):
            try:
                with engine.begin() as connection:
                    connection.connection.cursor().execute(render(enter, self.engine, Sql))
                    yield connection
            except sqlalchemy.exc.DBAPIError as error:
                raise error.orig or error from None


class PostgresSession:
    engine = "postgres"

    def __init__(self, database: Postgres, connection: Connection, workers: int) -> None:
        self.connection = connection
        self.workers = workers
        self._database = database
        self._idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        self._idle.put(connection)
        self._others: list[Connection] = []
        self._borrowers = 0
        self._invited = 0
        self._closed = False
        self._failure: OmopfeatError | None = None
        self._lock = threading.Lock()
        self._snapshot = None
        if workers > 1:
            self._snapshot = connection.execute("SELECT pg_export_snapshot()").fetchall()[0][0]

    def name(self, schema: str, table: str | None = None) -> Sql:
        return identifier(schema, *([] if table is None else [table]))

    def listing(self) -> Listing:
        return WholeListing(self.fetch(Query("catalog/postgres_columns.sql")), folds_case=False)

    def text(self, query: Query) -> str:
        return self._render(query)[0]

    def fetch(self, query: Query) -> pa.Table:
        with self._run(query) as cursor:
            return wire.to_arrow(cursor)

    def fetch_counts(self, query: Query) -> dict[str, NDArray[Any]]:
        with self._run(query) as cursor:
            rows = cursor.fetchall()
        return wire.unpack_counts(rows, query.values["columns"])

    def lookup(self, relation: Sql) -> Lookup:
        # The planner knows of indexes behind views and partitions, where the catalog does not.
        def cost(indexable: bool) -> float:
            values = {"relation": relation, "indexable": indexable}
            with self._run(Query("catalog/postgres_lookup_cost.sql", values)) as cursor:
                return float(cursor.fetchall()[0][0][0]["Plan"]["Total Cost"])

        scan = cost(indexable=False)
        if cost(indexable=True) * 10 < scan:
            return Lookup.INDEX
        return Lookup.CHEAP if scan < CHEAP_SCAN_COST else Lookup.SCAN

    def execute(self, query: Query) -> None:
        text, parameters = self._render(query)
        with self._borrowed() as connection:
            psycopg.RawCursor(connection).execute(text, parameters or None)

    def append(self, schema: str, table: str, rows: pa.Table | pa.RecordBatchReader) -> None:
        columns = ", ".join(map(identifier, rows.schema.names))
        statement = f"COPY {self.name(schema, table)} ({columns}) FROM STDIN (FORMAT csv)"
        options = pyarrow.csv.WriteOptions(include_header=False)
        batches = rows.to_batches(COPY_BATCH_ROWS) if isinstance(rows, pa.Table) else rows
        with self._borrowed() as connection, connection.cursor().copy(statement) as copy:
            for batch in batches:
                buffer = io.BytesIO()
                pyarrow.csv.write_csv(batch, buffer, options)
                copy.write(buffer.getbuffer())

    def cancel(self) -> None:
        with self._lock:
            self._closed = True
            for connection in (self.connection, *self._others):
                with suppress(psycopg.Error):
                    connection.cancel_safe(timeout=5)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for connection in self._others:
                connection.close()

    def _render(self, query: Query) -> tuple[str, list[Any]]:
        parameters: list[Any] = []
        text = render(query, self.engine, lambda name: wire.unnest(query.given[name], parameters))
        return text, parameters

    @contextmanager
    def _run(self, query: Query) -> Iterator[psycopg.RawCursor[tuple[Any, ...]]]:
        text, parameters = self._render(query)
        with self._borrowed() as connection:
            # Binary results need the extended protocol, which also refuses a second statement.
            cursor = psycopg.RawCursor(connection).execute(text, parameters, binary=True)
            yield cursor

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        with self._lock:
            self._borrowers += 1
            if self._invited < min(self._borrowers, self.workers) - 1:
                self._invited += 1
                threading.Thread(target=self._add_connection, daemon=True).start()
        connection = self._idle.get()
        try:
            if self._closed:
                raise DatabaseError("The job was cancelled.")
            # After one query fails, the next on its connection would only say "aborted".
            if self._failure:
                raise self._failure
            with _explained(self._database.label):
                yield connection
        except OmopfeatError as error:
            if connection.info.transaction_status != psycopg.pq.TransactionStatus.INTRANS:
                self._failure = self._failure or error
            raise
        finally:
            with self._lock:
                self._borrowers -= 1
            self._idle.put(connection)

    def _add_connection(self) -> None:
        """Join one more connection to the snapshot.

        No query waits for this one in particular, so a full pooler or a role's connection limit
        costs speed and nothing else.
        """
        with suppress(DatabaseError, psycopg.Error):
            connection = self._database.connect()
            try:
                self._database.begin(connection, writing=False, snapshot=self._snapshot)
                with self._lock:
                    if not self._closed:
                        self._others.append(connection)
                        self._idle.put(connection)
            finally:
                if connection not in self._others:
                    connection.close()


@contextmanager
def _explained(label: str) -> Iterator[None]:
    """Turn psycopg's exceptions into omopfeat's."""
    try:
        yield
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).splitlines()[0]
        match error:
            case psycopg.errors.InsufficientPrivilege() | psycopg.errors.ReadOnlySqlTransaction():
                raise InputError(
                    f"{label} refused: {cause}. Ask your DBA for that right. If it is for results, "
                    "those can also go to a file, with --results-db results.duckdb."
                ) from error
            case psycopg.errors.QueryCanceled():
                raise DatabaseError(
                    f"{label} stopped a query: {cause}. Raise --statement-timeout if it was that."
                ) from error
            case psycopg.errors.LockNotAvailable():
                raise LockError(f"{label} is busy: {cause}. Try again later.") from error
            case psycopg.OperationalError() | psycopg.errors.IdleInTransactionSessionTimeout():
                raise DatabaseError(
                    f"The connection to {label} failed: {cause}. Nothing was left half-written; "
                    "run the job again."
                ) from error
        raise InputError(f"{label} refused a query: {cause}") from error
