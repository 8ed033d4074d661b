"""One transaction on the results schema."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from omopfeat.cdm.people import to_frame
from omopfeat.errors import InputError
from omopfeat.results import schema
from omopfeat.warehouse import Query, Session, Sql, Warehouse

STORED_NAMES = {"window": "window_name"}  # WINDOW is a reserved word in SQL


class Store:
    """Tables go by their names without the prefix `omopfeat_`."""

    def __init__(self, session: Session, schema: str) -> None:
        self.session = session
        self.schema = schema

    def table(self, name: str) -> Sql:
        return self.session.name(self.schema, f"omopfeat_{name}")

    def fetch(
        self, template: str, given: Mapping[str, pa.Table] | None = None, **values: Any
    ) -> pd.DataFrame:
        """The rows of a query whose template knows this store as `store`."""
        rows = self.session.fetch(Query(template, {"store": self, **values}, given or {}))
        names = {stored: name for name, stored in STORED_NAMES.items()}
        return to_frame(rows).rename(columns=names)

    def execute(
        self, template: str, given: Mapping[str, pa.Table] | None = None, **values: Any
    ) -> None:
        self.session.execute(Query(template, {"store": self, **values}, given or {}))

    def read(self, table: str, **where: object) -> pd.DataFrame:
        """The rows that have these values, without those columns, in the order they were added."""
        rows = self.fetch("results/rows.sql", table=self.table(table), where=where)
        if "ordinal" in rows:
            rows = rows.sort_values("ordinal", ignore_index=True).drop(columns="ordinal")
        return rows.drop(columns=list(where))

    def add(self, table: str, rows: pd.DataFrame, **constants: object) -> None:
        """Add rows, with `constants` as further columns."""
        columns = to_arrow(rows.assign(**constants).rename(columns=STORED_NAMES))
        if pa.binary() in columns.schema.types:
            names = columns.column_names
            self.execute(
                "results/insert.sql", {"rows": columns}, table=self.table(table), columns=names
            )
        else:
            self.session.append(self.schema, f"omopfeat_{table}", columns)

    def add_in_order(self, table: str, rows: pd.DataFrame, **constants: object) -> None:
        """Add rows to a table with an `ordinal`, so that `read` returns them in this order."""
        self.add(table, rows, ordinal=np.arange(len(rows)), **constants)

    def next_id(self, table: str, column: str) -> int:
        """A free id, which stays this transaction's until it ends."""
        self.execute("results/lock.sql", name=f"omopfeat {self.schema}.{table}")
        found = self.fetch("results/next_id.sql", table=self.table(table), column=column)
        return int(found["id"].iloc[0])


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows, with None for what is missing."""
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def to_arrow(rows: pd.DataFrame) -> pa.Table:
    """pandas holds dates as timestamps. A column that is named as a date becomes one again."""
    table = pa.Table.from_pandas(rows, preserve_index=False)
    dated = [field.with_type(pa.date32()) if _is_date(field) else field for field in table.schema]
    return table.cast(pa.schema(dated))


def _is_date(field: pa.Field) -> bool:
    return bool(field.name.endswith("_date") and pa.types.is_timestamp(field.type))


@contextmanager
def writing(warehouse: Warehouse) -> Iterator[Store]:
    """A transaction on the results schema, which is migrated first if it is due."""
    schema.migrate(warehouse)
    with warehouse.results.writing() as session:
        yield Store(session, schema.inspect(session, warehouse)[0])


@contextmanager
def reading(warehouse: Warehouse) -> Iterator[Store | None]:
    """One snapshot of the results schema, or None if there is no such schema yet."""
    with warehouse.results.reading() as session:
        name, revision = schema.inspect(session, warehouse)
        if revision not in (None, schema.revisions()[-1]):
            raise InputError(
                f"The results schema {name} is from an older omopfeat. Run `omopfeat migrate`."
            )
        yield Store(session, name) if revision else None
