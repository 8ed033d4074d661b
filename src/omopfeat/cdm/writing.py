"""The one way CDM tables are written: in one transaction, replacing nothing unless told to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa

from omopfeat.cdm import spec
from omopfeat.errors import InputError, OmopfeatError
from omopfeat.progress import step
from omopfeat.study.domains import DOMAINS
from omopfeat.warehouse import Cluster, Query, Session, Sql, Warehouse

SQL_TYPES = {
    pa.bool_(): "BOOLEAN",
    pa.int8(): "SMALLINT",
    pa.int16(): "SMALLINT",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE PRECISION",
    pa.date32(): "DATE",
    pa.timestamp("us"): "TIMESTAMP",
    pa.string(): "TEXT",
    pa.large_string(): "TEXT",
}

# Besides person_id, which is indexed wherever it occurs.
INDEXED = {
    **{domain.table: [domain.columns()["concept_id"]] for domain in DOMAINS.values()},
    "note_nlp": ["note_id"],
    "cohort": ["cohort_definition_id"],
    "concept": ["concept_id", "concept_code", "vocabulary_id"],
    "concept_ancestor": ["ancestor_concept_id", "descendant_concept_id"],
    "concept_relationship": ["concept_id_1", "concept_id_2"],
    "concept_synonym": ["concept_id"],
    "drug_strength": ["drug_concept_id"],
}


@contextmanager
def write_cdm(
    warehouse: Warehouse, *, replace: bool = False, vocabulary_alone: bool = False
) -> Iterator["CdmWriter"]:
    """Write CDM tables. They all appear when the block ends, or none does.

    A vocabulary in a schema of its own may serve other CDMs, so only a job that writes a
    `vocabulary_alone` can replace it.
    """
    with warehouse.database.writing() as session:
        writer = CdmWriter(session, warehouse, replace, vocabulary_alone)
        try:
            yield writer
        except BaseException:
            if isinstance(session, Cluster):  # it has no transaction to roll back
                with suppress(OmopfeatError):
                    writer.drop_created()
            raise
        writer.finish()


class CdmWriter:
    """Creates each table when it is first named.

    A new `person` starts a new CDM and a new `concept` a new vocabulary, so `replace` then removes
    all the tables of the old one. Their rows would otherwise be read as the new people's.
    """

    def __init__(
        self, session: Session, warehouse: Warehouse, replace: bool, vocabulary_alone: bool
    ) -> None:
        self.session = session
        self.cdm_schema = warehouse.cdm_schema or "cdm"
        self.vocab_schema = warehouse.vocab_schema or self.cdm_schema
        self.removed: list[tuple[str, str]] = []
        self._replace = replace
        self._vocabulary_alone = vocabulary_alone
        self._created: dict[tuple[str, str], list[str]] = {}
        self._old: dict[str, dict[str, bool]] = {}

    def schema_of(self, table: str) -> str:
        return self.vocab_schema if table in spec.VOCABULARY_TABLES else self.cdm_schema

    def append(
        self, table: str, rows: pa.Table | pa.RecordBatchReader, *, schema: str | None = None
    ) -> None:
        """Add rows by column name; columns that they lack are null.

        With `schema`, the table is not one of the CDM's and takes its columns from `rows`. DuckDB
        skips blocks by their range of person_id, so send the people of one range at a time.
        """
        self.create(table, rows.schema if schema else None, schema=schema)
        if isinstance(rows, pa.Table) and "person_id" in rows.column_names:
            rows = rows.sort_by("person_id")
        self.session.append(schema or self.schema_of(table), table, rows)

    def create_all(self) -> None:
        """Create every table of CDM 5.4 that has not been written yet."""
        for table in spec.TABLES:
            self.create(table)

    def create(
        self, table: str, columns: pa.Schema | None = None, *, schema: str | None = None
    ) -> Sql:
        """Create a table unless this writer already has, and return its name."""
        schema = schema or self.schema_of(table)
        name = self.session.name(schema, table)
        if (schema, table) not in self._created:
            self.make_room([table], schema)
            columns = columns or spec.TABLES[table]
            types = {field.name: Sql(SQL_TYPES[field.type]) for field in columns}
            self.session.execute(Query("load/create_table.sql", {"name": name, "types": types}))
            self._created[schema, table] = columns.names
        return name

    def make_room(self, tables: Iterable[str], schema: str | None = None) -> None:
        """Remove what these tables replace, or refuse. Call it early to refuse early."""
        for table in tables:
            place = schema or self.schema_of(table)
            doomed = {table}
            if table == "concept":
                doomed.update(spec.VOCABULARY_TABLES)
            elif table == "person":
                doomed.update(spec.TABLES)
                if not self._replace:  # a vocabulary may be loaded ahead of its CDM
                    doomed.difference_update(spec.VOCABULARY_TABLES)
            for old in [old for old in self._old_tables(place) if old.lower() in doomed]:
                self._remove(place, old)

    def drop_created(self) -> None:
        for schema, table in self._created:
            values = {"name": self.session.name(schema, table), "is_view": False}
            self.session.execute(Query("load/drop_table.sql", values))

    def finish(self) -> None:
        if self.session.engine != "postgres":
            return
        with step("Building indexes and statistics", len(self._created)) as advance:
            for (schema, table), columns in self._created.items():
                name = self.session.name(schema, table)
                for column in ("person_id", *INDEXED.get(table, ())):
                    if column in columns:
                        values = {"name": name, "column": column}
                        self.session.execute(Query("load/create_index.sql", values))
                self.session.execute(Query("load/analyze.sql", {"name": name}))
                advance()

    def _old_tables(self, schema: str) -> dict[str, bool]:
        """What a schema held before this writer touched it, and whether each is a view.

        The schema is created if need be.
        """
        if schema not in self._old:
            listing = self.session.listing()
            fold = str.lower if listing.folds_case else str
            found = [each for each in listing.schemas(schema) if fold(each) == fold(schema)]
            # PostgreSQL wants the right to create a schema even of IF NOT EXISTS.
            if not found:
                name = self.session.name(schema)
                self.session.execute(Query("load/create_schema.sql", {"name": name}))
            self._old[schema] = {
                table: listing.is_view(each, table)
                for each in found
                for table in sorted(listing.tables(each))
            }
        return self._old[schema]

    def _remove(self, schema: str, old: str) -> None:
        is_shared = schema == self.vocab_schema != self.cdm_schema
        if is_shared and old.lower() in spec.VOCABULARY_TABLES and not self._vocabulary_alone:
            raise InputError(
                f"The schema {schema} holds a vocabulary that other CDMs may share, and this job "
                "would write its own in its place. Leave out --vocab-schema and "
                "OMOPFEAT_VOCAB_SCHEMA, so that this CDM keeps its vocabulary beside it. To "
                "replace the shared one, load a vocabulary's folder by itself."
            )
        if not self._replace:
            raise InputError(
                f"The table {schema}.{old} already exists. Add --replace to replace what "
                "is there, or choose another --db or --cdm-schema."
            )
        values = {"name": self.session.name(schema, old), "is_view": self._old[schema].pop(old)}
        self.session.execute(Query("load/drop_table.sql", values))
        self.removed.append((schema, old.lower()))
