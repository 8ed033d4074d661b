"""The command that loads files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import omopfeat
from omopfeat.cli.command import Commands, Output, Replace

if TYPE_CHECKING:
    from omopfeat.warehouse import Warehouse


def load(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder, or a zip of it.")],
    warehouse: "Warehouse",
    vocab: Annotated[
        Path | None, typer.Option(metavar="DIR|ZIP", help="A vocabulary from Athena.")
    ] = None,
    replace: Replace = False,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Let DuckDB query Parquet files where they are.")
    ] = False,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read dates such as 01/02/2020.")
    ] = None,
) -> Output:
    """Load OMOP files or a raw Synthea export."""
    from omopfeat.cli.printing import finding_lines, table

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


COMMANDS: Commands = [load]


def _places(name: str, into: dict[str, int]) -> str:
    if len(into) == 1:
        return "" if name in into else next(iter(into))
    return ", ".join(f"{table} {rows:,}" for table, rows in into.items())
