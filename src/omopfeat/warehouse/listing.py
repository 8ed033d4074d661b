"""The schemas, tables and columns that a session can see, as its engine spells them."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

import pyarrow as pa


class ListedColumn(NamedTuple):
    name: str
    type: str
    readable: bool


class Listing(Protocol):
    """An engine may look things up only when they are asked for."""

    folds_case: bool
    """Whether two quoted names that differ in case alone mean the same thing."""

    def schemas(self, beside: str = "") -> Collection[str]:
        """Those of the current catalog, or of the one in a name such as `catalog.schema`."""

    def tables(self, schema: str) -> Collection[str]:
        """Views too."""

    def is_view(self, schema: str, table: str) -> bool: ...

    def columns(self, schema: str, table: str) -> list[ListedColumn]: ...


class WholeListing:
    """From the rows of one query, such as catalog/postgres_columns.sql."""

    def __init__(self, rows: pa.Table, folds_case: bool) -> None:
        self.folds_case = folds_case
        self._schemas: dict[str, dict[str, list[ListedColumn]]] = {}
        self._views = set()
        for schema, table, is_view, *column in zip(*rows.to_pydict().values(), strict=True):
            tables = self._schemas.setdefault(schema, {})
            if table is not None:
                tables.setdefault(table, []).append(ListedColumn(*column))
            if is_view:
                self._views.add((schema, table))

    def schemas(self, beside: str = "") -> Collection[str]:
        return self._schemas

    def tables(self, schema: str) -> Collection[str]:
        return self._schemas[schema]

    def is_view(self, schema: str, table: str) -> bool:
        return (schema, table) in self._views

    def columns(self, schema: str, table: str) -> list[ListedColumn]:
        return self._schemas[schema][table]
