"""The command that draws a stored run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import omopfeat
from omopfeat.cli.command import Commands, Output

if TYPE_CHECKING:
    from omopfeat.warehouse import Warehouse

RunId = Annotated[int, typer.Argument(metavar="RUN", help="An id that `omopfeat runs` lists.")]
Out = Annotated[
    Path, typer.Option(metavar="PATH", help="A .html file, or a folder for report.html.")
]
MinCellCount = Annotated[
    int | None, typer.Option(metavar="N", help="Hide counts under N. By default, the study's.")
]


def report(
    run: RunId, warehouse: "Warehouse", out: Out = Path(), min_cell_count: MinCellCount = None
) -> Output:
    """Draw a stored run's report, as one HTML file."""
    stored = omopfeat.read_run(run, warehouse)
    path = omopfeat.write_report(stored, out, min_cell_count=min_cell_count)
    return Output({"run_id": run, "report": path}, [f"Wrote the report to {path}."])


COMMANDS: Commands = [report]
