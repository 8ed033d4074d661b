"""What omopfeat needs of a database engine."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from enum import Enum
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

import pyarrow as pa
from numpy.typing import NDArray

from omopfeat.warehouse.listing import Listing
from omopfeat.warehouse.templates import Query, Sql

if TYPE_CHECKING:
    import sqlalchemy

Item = TypeVar("Item")
Result = TypeVar("Result")


class Lookup(Enum):
    INDEX = "one person at a time, through an index"
    CHEAP = "by a scan that skips most of the table, or of a table that is small"
    SCAN = "by reading the whole table"


class Session(Protocol):
    """One transaction, where the engine has them.

    A reading session may be used from `workers` threads at once.
    """

    engine: str
    workers: int

    def name(self, schema: str, table: str | None = None) -> Sql:
        """The quoted, unambiguous name of a schema or of a table in it."""

    def listing(self) -> Listing:
        """What the database holds now."""

    def text(self, query: Query) -> str:
        """The SQL that is sent for a query."""

    def fetch(self, query: Query) -> pa.Table:
        """The rows of a query."""

    def fetch_counts(self, query: Query) -> dict[str, NDArray[Any]]:
        """The rows of a `db.per_entry` query: `entry`, and the `columns` among its values,
        which give each name its type: "i4", "i8" or "f8"."""

    def lookup(self, relation: Sql) -> Lookup:
        """How a few people's rows are found in a relation with a `person_id`."""

    def execute(self, query: Query) -> None:
        """Run a statement in a writing session."""

    def append(self, schema: str, table: str, rows: pa.Table | pa.RecordBatchReader) -> None:
        """Add rows in bulk, by column name, in a writing session."""

    def cancel(self) -> None:
        """Stop the queries that other threads have running."""


@runtime_checkable
class Cluster(Protocol):
    """A session whose engine keeps tables as files, and can run Python beside them."""

    def partition_columns(self, table: Sql) -> list[str]:
        """The columns by which a table's files are divided."""

    def table_format(self, table: Sql) -> str:
        """Such as "parquet"."""

    def on_executors(
        self,
        queries: Sequence[Query],
        key: str,
        work: Callable[[pa.Table], pa.Table],
        result: pa.Schema,
    ) -> pa.Table:
        """What `work` returns for each group, by the column `key`, of all the queries' rows."""


class Database(Protocol):
    """A database that is connected to only for as long as a session lasts."""

    engine: str
    label: str
    """A name for messages, free of credentials."""

    def reading(self) -> AbstractContextManager[Session]:
        """A read-only session that sees one snapshot."""

    def writing(self) -> AbstractContextManager[Session]:
        """A session that commits all of its changes, or none if an exception ends it."""


class ResultsDatabase(Database, Protocol):
    """A database with transactions, which can hold a results schema."""

    def migrating(self, schema: str) -> AbstractContextManager["sqlalchemy.Connection"]:
        """A transaction for Alembic, in which bare table names belong to `schema`."""


def concurrently(
    session: Session, work: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Map `work` over `items` on a reading session. An error or Ctrl-C cancels the rest."""
    with ThreadPoolExecutor(session.workers) as pool:
        try:
            return list(pool.map(work, items))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            session.cancel()
            raise
