"""Tables and columns as the database really has them: any case, any order, loose types."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from omopfeat.errors import InputError
from omopfeat.study.section import suggest
from omopfeat.warehouse import Query, Session, Sql, identifier

KINDS = {
    "integer": ("bigint", "integer", "smallint", "tinyint", "uinteger", "usmallint", "utinyint"),
    "float": ("double", "double precision"),
    "real": ("real", "float"),
    "decimal": ("numeric", "decimal"),
    "date": ("date",),
    "text": ("text", "varchar", "character varying"),
    "padded": ("character",),
}


@dataclass(frozen=True)
class Column:
    name: Sql
    kind: str
    """A key of `KINDS`, or "other"."""
    readable: bool


@dataclass(frozen=True)
class Table:
    schema: str
    table: str
    name: Sql
    columns: dict[str, Column] = field(default_factory=dict)
    """By lower-case name."""

    def __str__(self) -> str:
        return f"{self.schema}.{self.table}"


class Catalog:
    """Every table and view that a session can see."""

    def __init__(self, session: Session) -> None:
        kinds = {name: kind for kind, names in KINDS.items() for name in names}
        tables: dict[tuple[str, str], Table] = {}
        rows = session.fetch(Query("catalog/columns.sql")).to_pydict()
        for schema, table, column, type_name, readable in zip(*rows.values(), strict=True):
            if (schema, table) not in tables:
                tables[schema, table] = Table(schema, table, session.name(schema, table))
            kind = kinds.get(type_name.lower().partition("(")[0], "other")
            tables[schema, table].columns[column.lower()] = Column(
                identifier(column), kind, readable
            )
        self.tables = list(tables.values())
        self.schemas = sorted({schema for schema, _ in tables})

    def spellings(self, schema: str) -> list[str]:
        """The schema of exactly this name, or else those that differ from it in case alone."""
        return _spelled(schema, self.schemas)

    def schema(self, name: str, option: str) -> str:
        """A schema's name as the database spells it."""
        found = self.spellings(name)
        if len(found) != 1:
            raise InputError(
                f"There is no schema {name!r} with tables ({option}). {suggest(name, self.schemas)}"
            )
        return found[0]

    def find(self, table: str, schema: str | None = None) -> list[Table]:
        """The tables of that name, in one schema or in all."""
        tables = [found for found in self.tables if schema in (None, found.schema)]
        names = _spelled(table, {found.table for found in tables}, exact_first=schema is not None)
        return [found for found in tables if found.table in names]

    def named(self, reference: str, setting: str) -> Table:
        """The table that a study calls `table` or `schema.table`."""
        schema, _, table = reference.replace('"', "").rpartition(".")
        found = self.find(table, self.schema(schema, setting) if schema else None)
        if len(found) > 1:
            names = " and ".join(map(str, found))
            raise InputError(f"{setting}: {reference!r} can mean {names}. Write the one you mean.")
        if not found:
            hint = suggest(reference, [str(table) for table in self.tables], most=0)
            raise InputError(f"{setting}: the database has no table {reference!r}. {hint}".strip())
        return found[0]


def _spelled(name: str, names: Iterable[str], exact_first: bool = True) -> list[str]:
    alike = [other for other in names if other.lower() == name.lower()]
    return [name] if exact_first and name in alike else alike
