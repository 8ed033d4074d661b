"""The commands that set a database up."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import omopfeat
from omopfeat.cli.command import Commands, Output, Replace

if TYPE_CHECKING:
    from omopfeat.warehouse import Warehouse

SYNTHETIC = (
    "The data is synthetic: it shows that the software works, not that a phenotype is valid."
)


def demo(
    warehouse: "Warehouse | None" = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path(
        "omopfeat-demo"
    ),
    replace: Replace = False,
) -> Output:
    """Run the metastatic prostate cancer study on synthetic data, and publish its cohort."""
    from omopfeat.cli.publication import publication_data, publication_lines
    from omopfeat.cli.summary import run_output

    result = omopfeat.demo(warehouse, out, replace=replace)
    closing = ["", *publication_lines(result.publication), f"Report: {result.report}", SYNTHETIC]
    shown = run_output(result.run, out, closing)
    published = {"publication": publication_data(result.publication), "report": result.report}
    return Output(shown.data | published, shown.parts)


def synth(
    scenario: Annotated[str, typer.Argument(help="A scenario's name, such as prostate, or file.")],
    warehouse: "Warehouse",
    persons: Annotated[int | None, typer.Option(help="By default, the scenario's own.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same data.")] = 1,
    replace: Replace = False,
) -> Output:
    """Write a synthetic CDM and its labels."""
    from omopfeat.cli.printing import table

    rows = omopfeat.synth(scenario, warehouse, persons=persons, seed=seed, replace=replace)
    return Output({"rows": rows}, [table(["Table", ">Rows"], rows.items()), SYNTHETIC])


def migrate(warehouse: "Warehouse") -> Output:
    """Bring the results schema up to date."""
    before, after = omopfeat.migrate(warehouse)
    state = "was already" if before == after else "is now"
    return Output({"before": before, "after": after}, [f"The schema {state} at revision {after}."])


COMMANDS: Commands = [demo, synth, migrate]
