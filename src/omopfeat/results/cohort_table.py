"""One id's rows in a table of OHDSI's four cohort columns: omopfeat's own, or a shared one."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from omopfeat.cdm.catalog import Catalog, Table
from omopfeat.errors import InputError, PublicationRefusedError
from omopfeat.results.history import PERIOD
from omopfeat.results.store import Store

OPTION = "--cohort-table"
IDS = ("cohort_definition_id", "subject_id")


@dataclass(frozen=True)
class CohortTable:
    store: Store
    table: Table
    cohort_id: int

    def __post_init__(self) -> None:
        columns = self.table.columns
        if missing := [name for name in (IDS[0], *PERIOD) if name not in columns]:
            raise InputError(
                f"{OPTION}: {self.table} has no column {missing[0]}. Name an OHDSI cohort table."
            )
        if inexact := [name for name in IDS if columns[name].kind not in ("integer", "decimal")]:
            raise InputError(
                f"{OPTION}: {self.table} does not hold {inexact[0]} as an exact number, so ids "
                "could change. Make the column a BIGINT."
            )

    def rows(self) -> pd.DataFrame:
        return self.store.fetch("publish/members.sql", **self._values)

    def check_own(self, written: pd.DataFrame) -> bool:
        """Refuse rows that are not among those `written`. Returns whether all of those are left."""
        rows = self.rows()
        foreign = len(rows) - len(rows.drop_duplicates().merge(written, on=PERIOD))
        if foreign:
            raise PublicationRefusedError(
                f"{self.table} holds {foreign:,} row(s) under id {self.cohort_id} that omopfeat "
                "did not write. Choose another --cohort-id; --force does not override this."
            )
        return len(rows) == len(written)

    def replace(self, rows_version: int) -> None:
        self.store.execute("publish/clear.sql", **self._values)
        self.store.execute("publish/fill.sql", rows_version=rows_version, **self._values)

    @property
    def _values(self) -> dict[str, Any]:
        return {
            "table": self.table.name,
            "columns": self.table.columns,
            "cohort_id": self.cohort_id,
        }


def cohort_tables(
    store: Store, cohort_id: int, asked: str | None, before: str | None
) -> tuple[list[CohortTable], CohortTable | None]:
    """omopfeat's own table, once it exists, and the shared one: that `asked` for, or else that
    which the cohort went to `before`."""
    catalog = Catalog(store.session)
    found = catalog.find("omopfeat_cohort", store.schema)
    own = [CohortTable(store, table, cohort_id) for table in found]
    if not (name := asked or before):
        return own, None
    if not asked and name not in catalog.names():
        raise InputError(
            f"Cohort {cohort_id} is also published to {before}, which is gone or hidden from this "
            f"role. Restore it, or publish once with {OPTION} {store.schema}.omopfeat_cohort to "
            "go on without it."
        )
    table = catalog.named(name, OPTION)
    moved = before != str(table) and before in catalog.names()
    if moved and len(CohortTable(store, catalog.named(str(before), OPTION), cohort_id).rows()):
        raise InputError(
            f"Cohort {cohort_id} is published to {before}, where it would go stale. Delete its "
            f"rows there before changing {OPTION}, or choose another --cohort-id."
        )
    if table in found:
        return own, None
    if table.table.startswith("omopfeat_"):
        raise InputError(f"{OPTION}: {table} is one of omopfeat's own. Name a shared table.")
    return own, CohortTable(store, table, cohort_id)
