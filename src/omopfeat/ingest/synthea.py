"""A raw Synthea CSV export, converted to the CDM by the statements in `sql/synthea`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from omopfeat.cdm import spec
from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.cdm.writing import CdmWriter
from omopfeat.errors import InputError
from omopfeat.ingest import omop
from omopfeat.ingest.layout import Expected
from omopfeat.ingest.report import TableReport
from omopfeat.ingest.source import FAULTS, Source, explained
from omopfeat.ingest.spellings import RULES
from omopfeat.ingest.workspace import Workspace
from omopfeat.progress import step
from omopfeat.study.domains import DOMAINS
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
    "people",
    "visits",
    "kinds",
    "codes",
    "known",
    "targets",
    "local_concepts",
    "routes",
    "events",
)
"""The workspace's tables, each made from those before it."""


class Check(NamedTuple):
    """After a step, `template` selects the values that no row of `files` may have in `column`."""

    after: str
    template: str
    files: Collection[str]
    column: str
    problem: str


_REPEATED = "is the Id of more than one row. Keep one."
_MANGLED = "is a code that has been through a spreadsheet or a float. Export it again."
_UNKNOWN = "is not in the patients file. Use the files of one export."
CHECKS = (
    Check("people", "repeated_ids", ["patients"], "id", _REPEATED),
    Check("visits", "repeated_ids", ["encounters"], "id", _REPEATED),
    Check("kinds", "mangled_codes", EVENT_FILES, "code", _MANGLED),
    Check("kinds", "bad_numbers", ["observations"], "value", FAULTS["float"]),
    Check("events", "unknown_patients", ["encounters", *EVENT_FILES], "patient", _UNKNOWN),
)
DOMAIN_TABLES = tuple(domain.table for domain in DOMAINS.values() if domain.name != "visit")
DERIVED_TABLES = ("observation_period", "death", "concept", "vocabulary", "cdm_source")
VALUES = {"event_files": EVENT_FILES, "first_local_id": FIRST_LOCAL_CONCEPT, "rules": RULES}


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
    values = {
        table: omop.merged(table, vocabulary.get(table, []), work)
        for table in ("concept", "concept_relationship", "vocabulary")
    }
    _map(sources, values, work)

    tables = ("person", "visit_occurrence", *DOMAIN_TABLES, *DERIVED_TABLES)
    with step("Writing the CDM", len(tables)) as advance:
        for table in tables:
            writer.append(table, work.stream(work.sql(_query(table, values))))
            advance()

    counted = work.session.fetch(_query("rows_read", {})).to_pydict()
    totals = dict(zip(counted["file"], counted["total"], strict=True))
    read = {name: totals.get(name, 0) for name in sources}
    fates = work.session.fetch(_query("fates", {})).to_pylist()
    written = {
        t: omop.count(writer.session, writer.create(t))[0] for t in ("person", *DERIVED_TABLES)
    }
    reports = [TableReport("patients", read["patients"], {"person": written["person"]})]
    reports += [_report(name, read[name], fates) for name in read if name != "patients"]
    return reports + [TableReport(t, 0, {t: written[t]}, added=written[t]) for t in DERIVED_TABLES]


def with_local_rows(loaded: list[TableReport], converted: list[TableReport]) -> list[TableReport]:
    """One line for a table that got rows from both the vocabulary's files and the conversion."""
    reports = {report.name: report for report in converted}
    for report in loaded:
        both = reports.get(report.name, report)
        reports[report.name] = replace(report, into=both.into, added=both.written - report.written)
    return list(reports.values())


def _map(sources: Mapping[str, Source], values: Mapping[str, object], work: Workspace) -> None:
    """Make the workspace's tables, from which the CDM's are selected."""
    for name, expected in FILES.items():
        work.view(name, (sources.get(name) or Source([], expected, work)).select(expected.fields))
    work.view("records", work.sql(_query("records", {})))
    with step("Mapping Synthea's files", len(STEPS)) as advance:
        for name in STEPS:
            with explained(*sources.values()):
                work.keep(name, work.sql(_query(name, values)))
            for check in CHECKS:
                if check.after == name:
                    _check(check, sources, work)
            advance()


def _check(check: Check, sources: Mapping[str, Source], work: Workspace) -> None:
    suspects = work.sql(_query(check.template, {"table": check.after}))
    if omop.count(work.session, Sql(f"({suspects})"))[0]:
        for name in filter(sources.__contains__, check.files):
            sources[name].refuse(check.column, suspects, check.problem)
        raise InputError(f"In the export, a {check.column} {check.problem}")


def _report(name: str, read: int, fates: list[dict[str, Any]]) -> TableReport:
    own = [fate for fate in fates if fate["file"] == name]
    into = {fate["target"]: fate["written"] for fate in own}
    unmapped, added = (sum(fate[column] for fate in own) for column in ("unmapped", "added"))
    return TableReport(name, read, into, unmapped, added)


def _query(name: str, values: Mapping[str, object]) -> Query:
    return Query(f"synthea/{name}.sql", {**VALUES, **values})
