"""One snapshot of a CDM, whose tables look alike to the templates however they are stored."""

import datetime
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from omopfeat.cdm import spec
from omopfeat.cdm.catalog import Catalog, Column, Table
from omopfeat.errors import InputError
from omopfeat.findings import Finding
from omopfeat.study.domains import DOMAINS, Domain
from omopfeat.warehouse import Lookup, Query, Session, Sql, Warehouse
from omopfeat.warehouse.templates import fragment

KINDS = {pa.int64(): "integer", pa.float64(): "float", pa.date32(): "date", pa.string(): "text"}
NEEDED = ("person_id", "concept_id", "event_date")
"""A table without one of these cannot be read at all. Any other missing column reads as null."""
DISPENSABLE = ("device", "visit")
"""Diagnoses, drugs and tests do not land in these domains, so a search can do without them."""


class Cdm:
    """A reading session on a CDM. It collects the findings of all who read through it.

    With `as_of`, events after that date do not exist.
    """

    def __init__(
        self, session: Session, warehouse: Warehouse, as_of: datetime.date | None = None
    ) -> None:
        self.session = session
        self.as_of = as_of
        self.catalog = Catalog(session)
        self.schema = self._cdm_schema(warehouse)
        self.vocab_schema = self.schema
        if warehouse.vocab_schema:
            self.vocab_schema = self.catalog.schema(warehouse.vocab_schema, "--vocab-schema")
        self.findings: list[Finding] = []
        self._tables: dict[str, Table | None] = {}
        self._lookups: dict[Domain, Lookup] = {}

    def find(self, table: str) -> Table | None:
        if table not in self._tables:
            schema = self.vocab_schema if table in spec.VOCABULARY_TABLES else self.schema
            # An empty export can leave a table of `column0`..., with its header as a row.
            names = set(spec.TABLES[table].names)
            found = [each for each in self.catalog.find(table, schema) if names & set(each.columns)]
            self._tables[table] = found[0] if found else None
        return self._tables[table]

    def require(self, table: str, purpose: str) -> Table:
        if found := self.find(table):
            return found
        option = "--vocab-schema" if table in spec.VOCABULARY_TABLES else "--cdm-schema"
        raise InputError(
            f"The table {table} is missing, and {purpose} needs it. Check {option}, or load it."
        )

    def domains(self) -> list[Domain]:
        """The domains to search for codes: those whose tables exist, less the hidden ones."""
        hidden = self.hidden_domains()
        for domain in hidden:
            message = (
                f"This role may not read {self.schema}.{domain.table}, so no code was looked for "
                f"there. If you need {domain.name} codes, ask your DBA for SELECT on it."
            )
            self.note(Finding("warning", "data", message))
        return [d for d in DOMAINS.values() if self.find(d.table) and d not in hidden]

    def hidden_domains(self) -> list[Domain]:
        """The dispensable domains that the role may not read. Any other such table stops a job."""
        return [
            domain
            for domain in (DOMAINS[name] for name in DISPENSABLE)
            if (table := self.find(domain.table))
            and not any(column.readable for column in table.columns.values())
        ]

    def table(self, table: str, *columns: str) -> Sql:
        """Columns of a CDM table in the specification's types. A missing table has no rows."""
        return self._view(table, {column: column for column in columns})

    def events(self, domain: Domain, *columns: str) -> Sql:
        """A domain's `person_id`, `concept_id` and `event_date`, and the further `columns`."""
        sources = domain.columns()
        wanted = {name: sources.get(name, name) for name in (*NEEDED, *columns)}
        return self._view(domain.table, wanted, until=self.as_of)

    def lookup(self, domain: Domain) -> Lookup:
        if domain not in self._lookups:
            self._lookups[domain] = self.session.lookup(self.table(domain.table, "person_id"))
        return self._lookups[domain]

    def query(
        self, template: str, given: Mapping[str, pa.Table] | None = None, **values: Any
    ) -> Query:
        """A query whose template knows this CDM as `cdm`."""
        return Query(template, {"cdm": self, **values}, given or {})

    def fetch(
        self, template: str, given: Mapping[str, pa.Table] | None = None, **values: Any
    ) -> pa.Table:
        return self.session.fetch(self.query(template, given, **values))

    def note(self, finding: Finding) -> None:
        if finding not in self.findings:
            self.findings.append(finding)

    def _view(self, name: str, wanted: dict[str, str], until: datetime.date | None = None) -> Sql:
        table = self.find(name)
        types = spec.TABLES[name]
        columns = []
        for alias, source in wanted.items():
            kind = KINDS[types.field(source).type] if source in types.names else "float"
            sources = _sources(table, source, needed=alias in NEEDED) if table else []
            columns.append((Sql(alias), kind, sources))
        return fragment(self.session.engine, "view", table.name if table else None, columns, until)

    def _cdm_schema(self, warehouse: Warehouse) -> str:
        named = warehouse.cdm_schema and self.catalog.schema(warehouse.cdm_schema, "--cdm-schema")
        schemas = sorted({table.schema for table in self.catalog.find("person", named or None)})
        if len(schemas) > 1:
            raise InputError(
                f"The schemas {', '.join(schemas)} each hold a CDM. Choose one with --cdm-schema."
            )
        if not schemas:
            place = f"the schema {named} of " if named else ""
            raise InputError(
                f"There is no table person in {place}{warehouse.database.label}. Check --db and "
                "--cdm-schema, or load a CDM with `omopfeat load`."
            )
        return schemas[0]


def _sources(table: Table, name: str, needed: bool) -> list[Column]:
    """The columns that can hold a value, best first: a date may be in its datetime alone."""
    names = [name, f"{name}time"] if name.endswith("_date") else [name]
    columns = [table.columns[name] for name in names if name in table.columns]
    if needed and not columns:
        raise InputError(f"The table {table} has no column {name}. Is it an OMOP table?")
    return columns


@contextmanager
def open_cdm(warehouse: Warehouse, as_of: datetime.date | None = None) -> Iterator[Cdm]:
    with warehouse.database.reading() as session:
        yield Cdm(session, warehouse, as_of)
