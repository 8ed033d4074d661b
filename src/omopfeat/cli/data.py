"""The commands that set a database up."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.options import Persons, ReplaceTables, Seed, argument, flag, option
from omopfeat.cli.printing import finding_lines, table

SYNTHETIC = (
    "The data is synthetic: it shows that the software works, not that a phenotype is valid."
)


def load(
    folder: Annotated[Path, argument("DIR", "The folder, or a zip of it.")],
    warehouse: "omopfeat.Warehouse",
    vocab: Annotated[Path | None, option("DIR|ZIP", "A vocabulary from Athena.")] = None,
    replace: ReplaceTables = False,
    in_place: Annotated[
        bool, flag("--in-place", "Let DuckDB query Parquet files where they are.")
    ] = False,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read dates such as 01/02/2020.")
    ] = None,
) -> Output:
    """Load OMOP files or a raw Synthea export."""
    report = omopfeat.load(
        folder, warehouse, vocab=vocab, replace=replace, in_place=in_place, date_order=date_order
    )
    rows = [
        (t.name, t.read, t.added, t.superseded, t.written, t.unmapped, _places(t.name, t.into))
        for t in report.tables
    ]
    kind = "Synthea's export" if report.kind == "synthea" else "OMOP files"
    headers = ["Table", ">Read", ">Added", ">Superseded", ">Written", ">Unmapped", "Into"]
    parts = [
        table(headers, rows, f"Loaded {kind} into the schema {report.schema}"),
        *([f"Skipped: {', '.join(report.skipped)}"] if report.skipped else []),
        *finding_lines(report.findings),
    ]
    tables = [vars(t) | {"written": t.written} for t in report.tables]
    return Output(vars(report) | {"tables": tables}, parts)


def _places(name: str, into: dict[str, int]) -> str:
    if len(into) == 1:
        return "" if name in into else next(iter(into))
    return ", ".join(f"{table} {rows:,}" for table, rows in into.items())


def synth(
    scenario: Annotated[str, argument("SCENARIO", "A scenario's name, such as prostate, or file.")],
    warehouse: "omopfeat.Warehouse",
    persons: Persons = None,
    seed: Seed = 1,
    replace: ReplaceTables = False,
) -> Output:
    """Write a synthetic CDM and its labels."""
    rows = omopfeat.synth(scenario, warehouse, persons=persons, seed=seed, replace=replace)
    return Output({"rows": rows}, [table(["Table", ">Rows"], rows.items()), SYNTHETIC])


def migrate(warehouse: "omopfeat.Warehouse") -> Output:
    """Bring the results schema up to date."""
    before, after = omopfeat.migrate(warehouse)
    state = "was already" if before == after else "is now"
    return Output({"before": before, "after": after}, [f"The schema {state} at revision {after}."])
