"""A raw Synthea CSV export, converted to the CDM by the statements in `sql/synthea`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from omopfeat.cdm import spec
from omopfeat.cdm.domains import FIRST_LOCAL_CONCEPT
from omopfeat.cdm.writing import SQL_TYPES, CdmWriter
from omopfeat.errors import InputError
from omopfeat.ingest import omop
from omopfeat.ingest.layout import Expected
from omopfeat.ingest.report import TableReport
from omopfeat.ingest.source import Source, explained
from omopfeat.ingest.workspace import Workspace
from omopfeat.progress import step
from omopfeat.warehouse import Query, Sql

_WHEN = "patient start:datetime stop:datetime"
_EVENT = (
    f"{_WHEN} encounter system code description category value units type udi dispenses:integer"
)
EVENT_FILES = {
    "conditions": ("SNOMED", "Condition"),
    "medications": ("RxNorm", "Drug"),
    "immunizations": ("CVX", "Drug"),
    "procedures": ("SNOMED", "Procedure"),
    "observations": ("LOINC", "Observation"),
    "devices": ("SNOMED", "Device"),
    "allergies": ("SNOMED", "Observation"),
}
"""Each file's code system and domain, where neither a row nor the vocabulary says otherwise."""


def _file(columns: str, *needed: str) -> Expected:
    return Expected(spec.fields(columns), needed, {"date": "start"}, filled=needed, trimmed=True)


FILES = {
    "patients": _file(
        "id:text birthdate:date deathdate:date race ethnicity gender", "id", "birthdate"
    ),
    "encounters": _file(
        f"{_WHEN} id:text encounterclass code reasoncode", "id", "start", "patient"
    ),
} | dict.fromkeys(EVENT_FILES, _file(_EVENT, "start", "patient", "code"))

STEPS = (
    *("people", "visits", "kinds"),
    *("codes", "known", "targets", "local_concepts", "routes"),
    "events",
)
_REPEATED = "is the Id of more than one row. Keep one."
CHECKS = {
    "people": ("repeated_ids", ["patients"], "id", _REPEATED),
    "visits": ("repeated_ids", ["encounters"], "id", _REPEATED),
    "kinds": (
        "mangled_codes",
        [*EVENT_FILES],
        "code",
        "is a code that has been through a spreadsheet or a float. Export it again.",
    ),
    "events": (
        "unknown_patients",
        ["encounters", *EVENT_FILES],
        "patient",
        "is not in the patients file. Use the files of one export.",
    ),
}
"""After a step: the template that selects bad values, their files and column, and what is wrong."""
DOMAIN_TABLES = (
    "condition_occurrence",
    "drug_exposure",
    "procedure_occurrence",
    "device_exposure",
    "measurement",
    "observation",
)
DERIVED_TABLES = ("observation_period", "death", "concept", "vocabulary", "cdm_source")
VALUES = {"event_files": EVENT_FILES, "first_local_id": FIRST_LOCAL_CONCEPT}


def convert(
    sources: Mapping[str, Source],
    vocabulary: Mapping[str, Sequence[Source]],
    writer: CdmWriter,
    work: Workspace,
) -> list[TableReport]:
    """Write the clinical tables, and add local concepts to the vocabulary's."""
    sources = {name: source for name, source in sources.items() if source.parts}
    if "patients" not in sources:
        raise InputError("Synthea's patients file is empty. Export it again.")
    values: dict[str, object] = {
        table: omop.merged(table, vocabulary[table], work)
        if vocabulary.get(table)
        else _no_rows(omop.expected(table), work)
        for table in ("concept", "concept_relationship", "vocabulary")
    }
    _map(sources, values, work)

    tables = ("person", "visit_occurrence", *DOMAIN_TABLES, *DERIVED_TABLES)
    written = {}
    with step("Writing the CDM", len(tables)) as advance:
        for table in tables:
            written[table] = _append(table, work.stream(_query(table, values)), writer)
            advance()

    counted = work.session.fetch(_query("rows_read", {})).to_pydict()
    totals = dict(zip(counted["file"], counted["total"], strict=True))
    read = {name: totals.get(name, 0) for name in sources}
    fates = work.session.fetch(_query("fates", {})).to_pylist()
    reports = [TableReport("patients", read["patients"], {"person": written["person"]})]
    reports += [_report(name, read[name], fates) for name in read if name != "patients"]
    return reports + [TableReport(t, 0, {t: written[t]}, added=written[t]) for t in DERIVED_TABLES]


def with_local_rows(loaded: list[TableReport], converted: list[TableReport]) -> list[TableReport]:
    """One line for a table that got rows from both the vocabulary's files and the conversion."""
    reports = {report.name: report for report in converted}
    for report in loaded:
        added = reports[report.name].added if report.name in reports else 0
        into = {report.name: report.written + added}
        reports[report.name] = replace(report, into=into, added=added)
    return list(reports.values())


def _map(sources: Mapping[str, Source], values: Mapping[str, object], work: Workspace) -> None:
    """Make the workspace's tables, from which the CDM's are selected."""
    for name, expected in FILES.items():
        rows = (
            sources[name].select(expected.fields) if name in sources else _no_rows(expected, work)
        )
        work.view(name, rows)
    work.view("records", work.sql(_query("records", {})))
    with step("Mapping Synthea's files", len(STEPS)) as advance:
        for name in STEPS:
            with explained(*sources.values()):
                work.keep(name, work.sql(_query(name, values)))
            if name in CHECKS:
                _check(name, sources, work)
            advance()


def _check(table: str, sources: Mapping[str, Source], work: Workspace) -> None:
    template, files, column, problem = CHECKS[table]
    suspects = work.sql(_query(template, {"table": table}))
    if omop.count(Sql(f"({suspects})"), work):
        for name in filter(sources.__contains__, files):
            sources[name].refuse(column, suspects, problem)
        raise InputError(f"The export changed while it was read: a {column} {problem}")


def _append(table: str, rows: pa.RecordBatchReader, writer: CdmWriter) -> int:
    """Write rows, and count them as they pass."""
    sizes = []

    def counted() -> Iterator[pa.RecordBatch]:
        for batch in rows:
            sizes.append(len(batch))
            yield batch

    writer.append(table, pa.RecordBatchReader.from_batches(rows.schema, counted()))
    return sum(sizes)


def _report(name: str, read: int, fates: list[dict[str, Any]]) -> TableReport:
    own = [fate for fate in fates if fate["file"] == name]
    into = {fate["target"]: fate["written"] for fate in own}
    unmapped, added = (sum(fate[column] for fate in own) for column in ("unmapped", "added"))
    return TableReport(name, read, into, unmapped, added)


def _query(name: str, values: Mapping[str, object]) -> Query:
    return Query(f"synthea/{name}.sql", {**VALUES, **values})


def _no_rows(expected: Expected, work: Workspace) -> Sql:
    types = {field.name: Sql(SQL_TYPES[field.type]) for field in expected.fields}
    return work.sql(Query("load/no_rows.sql", {"types": types}))
