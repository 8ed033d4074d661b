"""Load a folder of OMOP files, or a raw Synthea export, into a warehouse."""

import os
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Literal

from omopfeat.cdm import spec
from omopfeat.cdm.writing import CdmWriter, write_cdm
from omopfeat.errors import InputError
from omopfeat.files.dates import Order
from omopfeat.findings import Finding
from omopfeat.ingest import omop, synthea
from omopfeat.ingest.folder import Folder, survey
from omopfeat.ingest.layout import UnreadableError
from omopfeat.ingest.report import LoadReport, TableReport
from omopfeat.ingest.source import Source
from omopfeat.ingest.workspace import Workspace, bounded, workspace
from omopfeat.progress import step
from omopfeat.warehouse import Warehouse

__all__ = ["LoadReport", "TableReport", "load"]


def load(
    folder: str | os.PathLike[str],
    warehouse: Warehouse,
    *,
    vocab: str | os.PathLike[str] | None = None,
    replace: bool = False,
    in_place: bool = False,
    date_order: Order | None = None,
) -> LoadReport:
    """Load all of a folder or, if anything fails, none of it.

    `vocab` is an Athena download, as a folder or a zip. `in_place` makes DuckDB views of Parquet
    files instead of copying them. `date_order` says how to read dates such as 01/02/2020.
    """
    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"--date-order is {date_order!r}, and must be dmy or mdy.")
    if in_place and warehouse.database.engine != "duckdb":
        raise InputError("Only DuckDB can query files in place. Leave out --in-place.")

    def attempt(thorough: bool) -> LoadReport:
        with workspace(date_order, thorough) as work:
            data = survey(Path(folder).expanduser(), {*spec.TABLES, *synthea.FILES}, work.folder)
            terms = None if vocab is None else _vocabulary(Path(vocab).expanduser(), work)
            return _load(data, terms, warehouse, work, replace, in_place)

    try:
        try:
            return attempt(thorough=False)
        except UnreadableError:
            return attempt(thorough=True)
    except OSError as error:
        raise InputError(
            f"The load stopped: {error}. Check the files' permissions, and that there is room in "
            "the temporary folder, which TMPDIR names."
        ) from error


def _vocabulary(path: Path, work: Workspace) -> Folder:
    terms = survey(path, spec.VOCABULARY_TABLES, work.folder)
    if "concept" not in terms.tables:
        raise InputError(f"{path} has no CONCEPT file. Give --vocab an Athena download.")
    return terms


def _load(
    data: Folder,
    terms: Folder | None,
    warehouse: Warehouse,
    work: Workspace,
    replace: bool,
    in_place: bool,
) -> LoadReport:
    is_synthea = _is_synthea(data)
    raw = {
        name: Source(data.tables[name], expected, work)
        for name, expected in synthea.FILES.items()
        if is_synthea and name in data.tables
    }
    tables: dict[str, list[Source]] = {}
    skipped = []
    for folder in filter(None, (terms, data)):  # in this order, so that --vocab wins
        skipped += folder.others
        for name, paths in folder.tables.items():
            if name in (spec.VOCABULARY_TABLES if is_synthea else spec.TABLES):
                source = Source(paths, omop.expected(name), work)
                tables.setdefault(name, []).extend([source] if source.parts else [])
            elif name not in raw:
                skipped += [path.name for path in paths]
    views = {name for name in tables if in_place and _can_stay(tables[name], work)}
    if in_place and (is_synthea or not views):
        raise InputError(f"{data.path} has no OMOP tables in Parquet. Leave out --in-place.")

    vocabulary_alone = not is_synthea and tables.keys() <= set(spec.VOCABULARY_TABLES)
    writing = write_cdm(warehouse, replace=replace, vocabulary_alone=vocabulary_alone)
    # The limits outlast the writer, since committing reads every new block again.
    with ExitStack() as limits, writing as writer:
        limits.enter_context(bounded(warehouse.database))
        writer.make_room([*tables, *(("person", "concept") if is_synthea else ())])
        reports = []
        for name in filter(tables.__contains__, spec.TABLES):
            with step(f"Loading {name}"):
                reports.append(omop.load_table(name, tables[name], writer, work, name in views))
        if is_synthea:
            reports = synthea.with_local_rows(reports, synthea.convert(raw, tables, writer, work))
    findings = _findings(tables, reports, writer, is_synthea)
    for source in chain(raw.values(), *tables.values()):
        if any(part.layout.encoding == "windows-1252" for part in source.parts):
            message = f"{source.parts[0].path.name} is not UTF-8, and was read as Windows-1252."
            findings.append(Finding("note", "data", message))
    kind: Literal["omop", "synthea"] = "synthea" if is_synthea else "omop"
    return LoadReport(kind, writer.cdm_schema, reports, sorted(set(skipped)), findings)


def _is_synthea(data: Folder) -> bool:
    if "patients" in data.tables and "person" in data.tables:
        raise InputError(
            f"{data.path} has both Synthea's patients and OMOP's person. Put each set of files in "
            "a folder of its own."
        )
    if "patients" not in data.tables and not data.tables.keys() & spec.TABLES.keys():
        hint = "Name each file after its table, such as person.csv or measurement.parquet."
        if found := next((name for name in data.others if name.endswith(".duckdb")), None):
            hint = f"A DuckDB file needs no loading: use it as --db {data.path / found}."
        raise InputError(f"{data.path} has no OMOP table, and no patients.csv of Synthea's. {hint}")
    return "patients" in data.tables


def _can_stay(sources: list[Source], work: Workspace) -> bool:
    """Whether a table is all Parquet, in files that will outlast the load."""
    parts = [part for source in sources for part in source.parts]
    return bool(parts) and all(
        part.layout.delimiter is None and not part.path.is_relative_to(work.folder)
        for part in parts
    )


def _findings(
    tables: dict[str, list[Source]], reports: list[TableReport], writer: CdmWriter, is_synthea: bool
) -> list[Finding]:
    notes, warnings = [], []
    for name, sources in tables.items():
        if not sources:
            warnings.append(f"{name} has no rows and no header. Check that its export worked.")
        if extra := sorted({column for source in sources for column in source.extra}):
            notes.append(f"{name} has columns outside CDM 5.4, kept as text: {', '.join(extra)}.")
    written = {table for report in reports for table in report.into}
    written.update(synthea.DOMAIN_TABLES if is_synthea else ())
    if gone := [table for _, table in writer.removed if table not in written]:
        warnings.append(f"Removed, as part of what was replaced: {', '.join(gone)}.")
    if is_synthea and "concept" not in tables:
        notes.append(
            "Without --vocab, every code became a named local concept. Select them in a study by "
            'their source codes, as in source = { SNOMED = ["44054006"] }.'
        )
    return [Finding("warning", "data", text) for text in warnings] + [
        Finding("note", "data", text) for text in notes
    ]
