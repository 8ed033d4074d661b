"""Tables and columns as the database really has them: any case, any order, loose types."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from omopfeat.errors import InputError
from omopfeat.study.section import suggest
from omopfeat.warehouse import Session, Sql, identifier

KINDS = {
    "integer": (
        *("bigint", "integer", "int", "smallint", "tinyint"),
        *("uinteger", "usmallint", "utinyint"),
    ),
    "float": ("double", "double precision"),
    "real": ("real", "float"),
    "decimal": ("numeric", "decimal"),
    "date": ("date",),
    "text": ("text", "string", "varchar", "character varying"),
    "padded": ("character", "char"),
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
        self._session = session
        self._listing = session.listing()
        self.schemas = sorted(self._listing.schemas())

    def names(self) -> list[str]:
        """Every `schema.table`."""
        return [f"{s}.{table}" for s in self.schemas for table in self._listing.tables(s)]

    def spellings(self, schema: str) -> list[str]:
        """The schema of exactly this name, or else those that differ from it in case alone."""
        return _spelled(schema, sorted(self._listing.schemas(schema)))

    def schema(self, name: str, option: str) -> str:
        """A schema's name as the database spells it."""
        found = self.spellings(name)
        if len(found) != 1:
            raise InputError(
                f"There is no schema {name!r} ({option}). {suggest(name, self.schemas)}"
            )
        return found[0]

    def find(self, table: str, schema: str | None = None) -> list[Table]:
        """The tables of that name, in one schema or in all."""
        return [
            self._table(place, name)
            for place in (self.schemas if schema is None else self._listing.schemas(schema))
            if schema in (None, place)
            for name in _spelled(table, self._listing.tables(place), schema is not None)
        ]

    def named(self, reference: str, setting: str) -> Table:
        """The table that a study calls `table` or `schema.table`."""
        schema, _, table = reference.replace('"', "").rpartition(".")
        found = self.find(table, self.schema(schema, setting) if schema else None)
        if len(found) > 1:
            names = " and ".join(map(str, found))
            raise InputError(f"{setting}: {reference!r} can mean {names}. Write the one you mean.")
        if not found:
            hint = suggest(reference, self.names(), most=0)
            raise InputError(f"{setting}: the database has no table {reference!r}. {hint}".strip())
        return found[0]

    def _table(self, schema: str, table: str) -> Table:
        columns = {
            name.lower(): Column(identifier(name), _kind(type_name), readable)
            for name, type_name, readable in self._listing.columns(schema, table)
        }
        return Table(schema, table, self._session.name(schema, table), columns)


def _kind(type_name: str) -> str:
    plain = type_name.lower().partition("(")[0]
    return next((kind for kind, names in KINDS.items() if plain in names), "other")


def _spelled(name: str, names: Iterable[str], exact_first: bool = True) -> list[str]:
    alike = [other for other in names if other.lower() == name.lower()]
    return [name] if exact_first and name in alike else alike
