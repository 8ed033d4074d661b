"""Files that already hold OMOP tables."""

from collections.abc import Sequence

import pyarrow as pa

from omopfeat.cdm import spec
from omopfeat.cdm.writing import CdmWriter
from omopfeat.ingest.layout import Expected
from omopfeat.ingest.report import TableReport
from omopfeat.ingest.source import Source, explained
from omopfeat.ingest.workspace import Workspace
from omopfeat.study.domains import DOMAINS
from omopfeat.warehouse import Query, Session, Sql

QUICK_TO_SORT = 1_000_000  # bytes of a file that is sorted sooner than checked for order
CONCEPT_COLUMNS = {
    **{domain.table: domain.columns()["concept_id"] for domain in DOMAINS.values()},
    "visit_detail": "visit_detail_concept_id",
    "specimen": "specimen_concept_id",
}

# What makes two rows of a vocabulary table the same row.
KEYS = {
    "concept": ("concept_id",),
    "concept_ancestor": ("ancestor_concept_id", "descendant_concept_id"),
    "concept_class": ("concept_class_id",),
    "concept_relationship": ("concept_id_1", "concept_id_2", "relationship_id"),
    "concept_synonym": ("concept_id", "concept_synonym_name"),
    "domain": ("domain_id",),
    "drug_strength": ("drug_concept_id", "ingredient_concept_id"),
    "relationship": ("relationship_id",),
    "source_to_concept_map": ("source_code", "source_vocabulary_id", "target_concept_id"),
    "vocabulary": ("vocabulary_id",),
}


def expected(table: str) -> Expected:
    """A file must have the columns that say who, what and when; any other may be missing."""
    fields = spec.TABLES[table]
    required = KEYS.get(table, ("name" if table == "metadata" else fields.names[0],))
    if "person_id" in fields.names:
        what = [CONCEPT_COLUMNS[table]] if table in CONCEPT_COLUMNS else []
        when = [name for name in fields.names if name.endswith("_date")][:1]
        required = ("person_id", *what, *when)
    return Expected(fields, required, spec.RENAMED, is_vocabulary=table in KEYS)


def columns_of(table: str, sources: Sequence[Source]) -> pa.Schema:
    """The CDM's columns, then as text any others that the files have."""
    extra = dict.fromkeys(name for source in sources for name in source.extra)
    return pa.schema([*spec.TABLES[table], *((name, pa.string()) for name in extra)])


def merged(table: str, sources: Sequence[Source], work: Workspace) -> Sql:
    """A SELECT of the first source's rows, and of those of a second that the first lacks."""
    sources = sources or [Source([], expected(table), work)]
    first, *second = (source.select(columns_of(table, sources)) for source in sources)
    if not second:
        return first
    values = {"first": first, "second": second[0], "key": KEYS[table]}
    return work.sql(Query("load/merge.sql", values))


def load_table(
    table: str, sources: Sequence[Source], writer: CdmWriter, work: Workspace, in_place: bool
) -> TableReport:
    """Write one table, or with `in_place` make it a view of its files."""
    columns, rows, session = (
        columns_of(table, sources),
        merged(table, sources, work),
        writer.session,
    )
    with explained(*sources):
        if in_place:
            name = session.name(writer.schema_of(table), table)
            session.execute(Query("load/create_view.sql", {"name": name, "rows": rows}))
        else:
            name = writer.create(table, columns)
            if session.engine == "duckdb":  # which reads the files itself, on all its cores
                by_person = _needs_sorting(table, sources, work)
                values = {"name": name, "rows": rows, "by_person": by_person}
                session.execute(Query("load/insert.sql", values))
            else:
                writer.append(table, work.stream(rows))
        written, unmapped = count(session, name, CONCEPT_COLUMNS.get(table), every_value=in_place)
        read = written
        if len(sources) > 1:
            read = sum(count(work.session, Sql(f"({s.select(columns)})"))[0] for s in sources)
    return TableReport(table, read, {table: written}, unmapped, superseded=read - written)


def count(
    session: Session, rows: Sql, concept: str | None = None, *, every_value: bool = False
) -> tuple[int, int | None]:
    """How many rows there are and, given a `concept` column, how many have no concept."""
    values = {"rows": rows, "concept": concept, "every_value": every_value}
    (counts,) = session.fetch(Query("load/count.sql", values)).to_pylist()
    return counts["total"], counts["unmapped"]


def _needs_sorting(table: str, sources: Sequence[Source], work: Workspace) -> bool:
    """DuckDB finds a person fast only among rows that are kept together."""
    # Rows as long as notes cannot be sorted within the memory limit.
    if not sources or table == "note" or "person_id" not in spec.TABLES[table].names:
        return False
    first, *others = sources[0].parts
    if others or first.path.stat().st_size < QUICK_TO_SORT:
        return True
    rows = sources[0].select(pa.schema([("person_id", pa.int64())]))
    return not work.session.fetch(Query("load/in_order.sql", {"rows": rows}))[0][0].as_py()
