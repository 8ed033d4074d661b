"""One id's rows in a table of OHDSI's four cohort columns: omopfeat's own, or a shared one."""

from typing import Any

import pandas as pd

from omopfeat.cdm.catalog import Table
from omopfeat.errors import DatabaseError, InputError, PublicationRefusedError
from omopfeat.results.history import PERIOD
from omopfeat.results.store import Store, to_arrow, writing
from omopfeat.warehouse import Cluster, Session, Warehouse

OPTION = "--cohort-table"
IDS = ("cohort_definition_id", "subject_id")
IN_SPARK = "spark:"
"""Begins the name of a Spark table in the history."""
IN_FLIGHT = 0
"""The `rows_version` of the rows that were last sent to Spark. Real versions start at 1."""


class CohortTable:
    def __init__(self, store: Store, table: Table, cohort_id: int) -> None:
        self.store, self.table, self.cohort_id = store, table, cohort_id
        self._home = store
        columns = table.columns
        if missing := [name for name in (IDS[0], *PERIOD) if name not in columns]:
            raise InputError(
                f"{OPTION}: {self.table} has no column {missing[0]}. Name an OHDSI cohort table."
            )
        if inexact := [name for name in IDS if columns[name].kind not in ("integer", "decimal")]:
            raise InputError(
                f"{OPTION}: {self.table} does not hold {inexact[0]} as an exact number, so ids "
                "could change. Make the column a BIGINT."
            )

    def __str__(self) -> str:
        return str(self.table)

    def rows(self) -> pd.DataFrame:
        return self._home.fetch("publish/members.sql", **self._values)

    def check_own(self, written: pd.DataFrame) -> bool:
        """Refuse rows that are not among those `written`. Returns whether all of those are left."""
        rows = self.rows()
        self._refuse_others(rows, written)
        return len(rows) == len(written)

    def replace(self, rows_version: int) -> None:
        self.store.execute("publish/clear.sql", **self._values)
        self.store.execute("publish/fill.sql", rows_version=rows_version, **self._values)

    def _refuse_others(self, rows: pd.DataFrame, own: pd.DataFrame) -> None:
        if foreign := len(rows) - len(rows.drop_duplicates().merge(own, on=PERIOD)):
            raise PublicationRefusedError(
                f"{self.table} holds {foreign:,} row(s) under id {self.cohort_id} that omopfeat "
                "did not write. Choose another --cohort-id; --force does not override this."
            )

    @property
    def _values(self) -> dict[str, Any]:
        return {
            "table": self.table.name,
            "columns": self.table.columns,
            "cohort_id": self.cohort_id,
        }


class SparkCohortTable(CohortTable):
    """A table in Spark, whose write cannot be part of the transaction that records it.

    The rows are noted in the history first, under `IN_FLIGHT`. If a job dies between Spark's write
    and its own commit, the next one therefore knows them for omopfeat's, and replaces them.
    """

    def __init__(
        self, store: Store, table: Table, cohort_id: int, spark: Session, warehouse: Warehouse
    ) -> None:
        super().__init__(store, table, cohort_id)
        self._home = Store(spark, table.schema)
        self._warehouse = warehouse
        assert isinstance(spark, Cluster)
        self._is_parquet = spark.table_format(table.name) == "parquet"
        if [name.lower() for name in spark.partition_columns(table.name)] != [IDS[0]]:
            raise InputError(
                f"{OPTION}: {table} is not partitioned by {IDS[0]} alone, so Spark could not "
                "replace one cohort in it and spare the others. Name a table that is, or leave "
                "the option out."
            )

    def __str__(self) -> str:
        return f"{IN_SPARK}{self.table}"

    def check_own(self, written: pd.DataFrame) -> bool:
        rows = self.rows()
        ever = self.store.read("cohort_history", cohort_definition_id=self.cohort_id)
        self._refuse_others(rows, ever[PERIOD].drop_duplicates())
        return _are_same(rows, written)

    def replace(self, rows_version: int) -> None:
        key = {"cohort_definition_id": self.cohort_id}
        rows = self.store.read("cohort_history", rows_version=rows_version, **key)
        self.store.execute("publish/land.sql", cohort_id=self.cohort_id, in_flight=IN_FLIGHT)
        with writing(self._warehouse) as ahead:
            ahead.add("cohort_history", rows, rows_version=IN_FLIGHT, **key)
        given = {"rows": to_arrow(rows)}
        staged = self._is_parquet and not rows.empty
        self._home.execute("publish/spark_overwrite.sql", given, staged=staged, **self._values)
        if not _are_same(self.rows(), rows):
            raise DatabaseError(
                f"{self.table} does not hold the rows that were just written to it under id "
                f"{self.cohort_id}. Check that nothing else writes to it, and run the job again."
            )


def _are_same(rows: pd.DataFrame, others: pd.DataFrame) -> bool:
    return len(rows) == len(others) == len(rows.drop_duplicates().merge(others, on=PERIOD))
