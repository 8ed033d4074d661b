"""Spark's catalog, read as it is needed: a metastore answers for one table at a time."""

from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING

from omopfeat.warehouse.listing import ListedColumn
from omopfeat.warehouse.templates import Query, identifier, literal

if TYPE_CHECKING:
    from omopfeat.warehouse.spark import ClusterSession


class SparkListing:
    folds_case = True

    def __init__(self, session: "ClusterSession") -> None:
        self._session = session
        self._show = cache(self._ask)

    def schemas(self) -> Collection[str]:
        named = self._session.database.catalogs
        return [
            *self._show("SCHEMAS", None),
            *(f"{catalog}.{name}" for catalog in named for name in self._show("SCHEMAS", catalog)),
        ]

    def tables(self, schema: str) -> Collection[str]:
        return self._show("TABLES", schema)

    def is_view(self, schema: str, table: str) -> bool:
        return table in self._show("VIEWS", schema)

    def columns(self, schema: str, table: str) -> list[ListedColumn]:
        session = self._session
        name = str(literal(session.name(schema, table), session.engine))
        with session.running():
            # A notebook's session remembers a table's files, and would miss those added since.
            if session.database.is_borrowed:
                session.spark.catalog.refreshTable(name)
            return [ListedColumn(*column, True) for column in session.spark.table(name).dtypes]

    def _ask(self, kind: str, place: str | None) -> list[str]:
        within = place and identifier(*place.split("."))
        rows = self._session.fetch(
            Query("catalog/spark_show.sql", {"kind": kind, "within": within})
        )
        if kind == "SCHEMAS":
            return [name.strip("`") for name in rows[0].to_pylist()]
        # A session's temporary views are listed in every schema.
        _, names, temporary = rows.to_pydict().values()
        return [
            name for name, is_temporary in zip(names, temporary, strict=True) if not is_temporary
        ]
