"""Spark, through Spark Connect or a notebook's own session. It has no transactions."""

import re
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import reduce
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from pyspark.errors import AnalysisException, PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from omopfeat.errors import DatabaseError, InputError
from omopfeat.warehouse.listing import Listing
from omopfeat.warehouse.session import Lookup
from omopfeat.warehouse.spark_listing import SparkListing
from omopfeat.warehouse.templates import Query, Sql, identifier, literal, render

SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.storeAssignmentPolicy": "ansi",
    "spark.sql.groupByOrdinal": "true",
}
"""Spark's defaults. Without the first two, a bad value would become null and a large id wrap."""
APPENDED_BYTES = 32 * 2**20
RETRIES = 4
"""About five seconds' worth. The client's own default waits ten minutes for a mistyped host."""
UNREADABLE_URL = "The Spark URL cannot be read. Write it as sc://host:15002, or sc://host/;token=…"


class Spark:
    engine = "spark"

    def __init__(self, address: str | SparkSession, workers: int) -> None:
        self._address = address
        self.workers = workers
        self.is_borrowed = not isinstance(address, str)
        self.label = "the Spark session"
        if isinstance(address, str):
            if not (place := re.fullmatch(r"(sc://([\w.-]+|\[[\w:]+\])(:\d+)?)(/;.*|/)?", address)):
                raise InputError(UNREADABLE_URL)
            self.label = place[1]

    def writing(self) -> AbstractContextManager["ClusterSession"]:
        return self.reading()

    @contextmanager
    def reading(self) -> Iterator["ClusterSession"]:
        """A notebook's session gets its own settings back afterwards."""
        with self.explained(), ExitStack() as stack:
            spark = self._address
            if isinstance(spark, str):
                spark = _connect(spark)
                stack.callback(spark.stop)
            for name, value in SETTINGS.items():
                if (before := str(spark.conf.get(name))).lower() != value:
                    spark.conf.set(name, value)
                    if self.is_borrowed:
                        stack.callback(spark.conf.set, name, before)
            # It would print each failed query, with its stack trace, before the error says why.
            logger, silent = PySparkLogger.getLogger("SQLQueryContextLogger"), lambda _: False
            logger.addFilter(silent)
            stack.callback(logger.removeFilter, silent)
            session = ClusterSession(self, spark)
            try:
                yield session
            except KeyboardInterrupt:
                session.cancel()
                raise

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn Spark's exceptions into omopfeat's, without their plans and stack traces."""
        try:
            yield
        except PySparkException as error:
            cause = re.split(r" ?SQLSTATE|\n\s*\n|\n==|\n\s+at ", str(error).strip())[0]
            if details := re.search(r'details = "(.*)"', str(error)):  # of a gRPC status
                cause = details[1]
            is_bad_data = (error.getSqlState() or "").startswith("22")
            if is_bad_data or isinstance(error, AnalysisException):
                raise InputError(f"{self.label} refused a query: {cause}") from error
            raise DatabaseError(
                f"Cannot use {self.label}: {cause.rstrip('.')}. Check the URL, your token, and "
                "that the cluster is up."
            ) from error


def _connect(url: str) -> SparkSession:
    """The builder would make this the process's active session, in place of a notebook's."""
    with warnings.catch_warnings():
        # Only Arrow tables go to and from Spark.
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        from pyspark.sql.connect.client.retries import DefaultPolicy
        from pyspark.sql.connect.session import SparkSession as RemoteSession

    try:
        spark = RemoteSession(url)
    except (PySparkException, ValueError):
        raise InputError(UNREADABLE_URL) from None  # Spark's message quotes the token
    spark.client.set_retry_policies([DefaultPolicy(max_retries=RETRIES)])
    return spark  # type: ignore[return-value]


class ClusterSession:
    engine = "spark"

    def __init__(self, database: Spark, spark: SparkSession) -> None:
        self.database = database
        self.spark = spark
        self.workers = database.workers
        self._tag = f"omopfeat-{uuid.uuid4()}"

    def name(self, schema: str, table: str | None = None) -> Sql:
        return identifier(*schema.split("."), *([] if table is None else [table]))

    def listing(self) -> Listing:
        return SparkListing(self)

    def text(self, query: Query) -> str:
        return render(query, self.engine, lambda name: identifier(f"given_{name}"))

    def fetch(self, query: Query) -> pa.Table:
        with self.running():
            return _nullable(self.frame(query).toArrow())

    def fetch_counts(self, query: Query) -> dict[str, NDArray[Any]]:
        rows = self.fetch(query)
        return {name: rows[name].to_numpy() for name in ("entry", *query.values["columns"])}

    def lookup(self, relation: Sql) -> Lookup:
        return Lookup.SCAN

    def execute(self, query: Query) -> None:
        with self.running():
            self.frame(query)

    def append(self, schema: str, table: str, rows: pa.Table | pa.RecordBatchReader) -> None:
        for part in _parts(rows):
            values = {"table": self.name(schema, table)}
            self.execute(Query("catalog/append.sql", values, {"rows": part}))

    def cancel(self) -> None:
        with suppress(PySparkException):
            self.spark.interruptTag(self._tag)

    def partition_columns(self, table: Sql) -> list[str]:
        with self.running():
            columns = self.spark.catalog.listColumns(str(literal(table, self.engine)))
        return [column.name for column in columns if column.isPartition]

    def table_format(self, table: Sql) -> str:
        rows = self.fetch(Query("catalog/spark_describe.sql", {"table": table})).to_pydict()
        described = dict(zip(rows["col_name"], rows["data_type"], strict=True))
        return str(described.get("Provider", "")).lower()

    def on_executors(
        self,
        queries: Sequence[Query],
        key: str,
        work: Callable[[pa.Table], pa.Table],
        result: pa.Schema,
    ) -> pa.Table:
        with self.running():
            rows = reduce(lambda a, b: a.unionByName(b), map(self.frame, queries))
            return rows.groupBy(key).applyInArrow(work, from_arrow_schema(result)).toArrow()

    def frame(self, query: Query) -> DataFrame:
        """A query's rows, not yet computed. A statement is run at once."""
        # No other NUL gets past rendering, so it can mark the tables until braces are escaped.
        text = render(query, self.engine, lambda name: Sql(f"\0{name}\0"))
        given = {
            name: self.spark.createDataFrame(rows, from_arrow_schema(rows.schema, True))
            for name, rows in query.given.items()
            if f"\0{name}\0" in text
        }
        if given:
            text = re.sub(r"\0(\w+)\0", r"{\1}", text.replace("{", "{{").replace("}", "}}"))
        return self.spark.sql(text, None, **given)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Mark what this thread sends, so that `cancel` stops none of a notebook's own work."""
        with self.database.explained():
            self.spark.addTag(self._tag)
            try:
                yield
            finally:
                self.spark.removeTag(self._tag)


def _nullable(rows: pa.Table) -> pa.Table:
    """Other engines mark no column as free of nulls, and Arrow would not join the two kinds."""
    return pa.table(rows.columns, rows.column_names)


def _parts(rows: pa.Table | pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Rows in parts that the driver can hold, each of which becomes a few files."""
    held, size = [], 0
    for batch in rows.to_batches(65_536) if isinstance(rows, pa.Table) else rows:
        held.append(batch)
        if (size := size + batch.nbytes) >= APPENDED_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if size:
        yield pa.Table.from_batches(held)
