"""Spark's catalog, read as it is needed: a metastore answers for one table at a time."""

from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING

from omopfeat.warehouse.listing import ListedColumn
from omopfeat.warehouse.templates import Query, identifier, literal

if TYPE_CHECKING:
    from omopfeat.warehouse.spark import ClusterSession

DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"
"""Where Spark notes that a string column is a CHAR, whose values it pads."""


class SparkListing:
    folds_case = True

    def __init__(self, session: "ClusterSession") -> None:
        self._session = session
        self._show = cache(self._ask)

    def schemas(self, beside: str = "") -> Collection[str]:
        catalog = beside.rpartition(".")[0]
        names = self._show("SCHEMAS", catalog)
        return [f"{catalog}.{name}" for name in names] if catalog else names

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
            fields = session.spark.table(name).schema.fields
        return [
            ListedColumn(f.name, f.metadata.get(DECLARED_TYPE, f.dataType.simpleString()), True)
            for f in fields
        ]

    def _ask(self, kind: str, place: str) -> list[str]:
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
