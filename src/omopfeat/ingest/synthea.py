"""A raw Synthea CSV export, converted to the CDM by the statements in `sql/synthea`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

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
from omopfeat.warehouse import Query, Sql, identifier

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

STEPS = ("people", "visits", "coded", "codes", "known", "targets", "local_concepts", "events")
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
    read = _stage(sources, work)
    _check_keys(sources, work)
    lookups = {
        table: omop.merged(table, vocabulary[table], work)
        if vocabulary.get(table)
        else _no_rows(omop.expected(table), work)
        for table in ("concept", "concept_relationship", "vocabulary")
    }
    with step("Mapping Synthea's codes", len(STEPS)) as advance:
        for name in STEPS:
            _keep(name, Sql(work.session.text(_query(name, lookups))), work)
            advance()

    tables = ("person", "visit_occurrence", *DOMAIN_TABLES, *DERIVED_TABLES)
    written = {}
    with step("Writing the CDM", len(tables)) as advance:
        for table in tables:
            # Kept first, since DuckDB streams a sort's result from a single thread.
            _keep("output", Sql(work.session.text(_query(table, lookups))), work)
            written[table] = omop.count(identifier("output"), work)
            rows = Query("load/select.sql", {"rows": Sql("FROM output")})
            writer.append(table, work.stream(rows))
            advance()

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


def _stage(sources: Mapping[str, Source], work: Workspace) -> dict[str, int]:
    """Copy each file into the workspace, and count its rows. A missing file has none."""
    read = {}
    with step("Reading Synthea's files", len(FILES)) as advance:
        for name, expected in FILES.items():
            if name in sources and sources[name].parts:
                with explained(sources[name]):
                    _keep(name, sources[name].select(expected.fields), work)
                read[name] = omop.count(identifier(name), work)
            else:
                _keep(name, _no_rows(expected, work), work)
            advance()
    if "patients" not in read:
        raise InputError("Synthea's patients file is empty. Export it again.")
    return read


def _check_keys(sources: Mapping[str, Source], work: Workspace) -> None:
    for name, source in sources.items():
        checks = []
        if name in ("patients", "encounters"):
            checks.append(("repeated_ids", "id", "is the Id of more than one row. Keep one."))
        if name != "patients":
            problem = "is not in the patients file. Use the files of one export."
            checks.append(("unknown_patients", "patient", problem))
        if name in EVENT_FILES:
            problem = "is a code that has been through a spreadsheet or a float. Export it again."
            checks.append(("mangled_codes", "code", problem))
        for template, column, problem in checks:
            test = _query(template, {"file": name})
            suspects = omop.count(Sql(f"({work.session.text(test)})"), work)
            if suspects and (error := source.fault(test, column, problem)):
                raise error


def _report(name: str, read: int, fates: list[dict[str, Any]]) -> TableReport:
    own = [fate for fate in fates if fate["file"] == name]
    into = {fate["target"]: fate["written"] for fate in own}
    unmapped, added = (sum(fate[column] for fate in own) for column in ("unmapped", "added"))
    return TableReport(name, read, into, unmapped, added)


def _query(name: str, values: Mapping[str, object]) -> Query:
    return Query(f"synthea/{name}.sql", {**VALUES, **values})


def _keep(name: str, rows: Sql, work: Workspace) -> None:
    work.session.execute(Query("load/keep.sql", {"name": name, "rows": rows}))


def _no_rows(expected: Expected, work: Workspace) -> Sql:
    types = {field.name: Sql(SQL_TYPES[field.type]) for field in expected.fields}
    return Sql(work.session.text(Query("load/no_rows.sql", {"types": types})))
