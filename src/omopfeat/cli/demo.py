"""The command that runs a paper's study on synthetic data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.data import SYNTHETIC
from omopfeat.cli.discover import discovery_output
from omopfeat.cli.options import Persons, ReplaceTables, argument, option
from omopfeat.cli.publication import publication_data, publication_lines
from omopfeat.cli.runs import comparison_output
from omopfeat.cli.summary import run_output

if TYPE_CHECKING:
    from omopfeat.workflows.demo import Demo


def demo(
    paper: Annotated[
        str, argument("PAPER", "prostate, cervical, liver, coronary or tepapa.")
    ] = "prostate",
    warehouse: "omopfeat.Warehouse | None" = None,
    out: Annotated[
        Path | None,
        option(
            "DIR",
            "The folder for the files and, without --db, the database. By default omopfeat-demo, "
            "or omopfeat-demo/PAPER for a paper other than prostate.",
        ),
    ] = None,
    persons: Persons = None,
    replace: ReplaceTables = False,
) -> Output:
    """Run a paper's study on synthetic data, from nothing."""
    result = omopfeat.demo(paper, warehouse, out, persons=persons, replace=replace)
    studies = [result, *result.further]
    first, *further = map(_study_output, studies)
    parts = list(first.parts)
    for each, shown in zip(result.further, further, strict=True):
        parts += ["", f"The study {each.run.study.name}", "", *shown.parts]
    parts += [*(f"Report: {each.report}" for each in studies), SYNTHETIC]
    return Output(first.data | {"further": [shown.data for shown in further]}, parts)


def _study_output(result: "Demo") -> Output:
    from omopfeat.results.runs import Run

    run, out = result.run, result.report.parent
    shown = run_output(run, out) if isinstance(run, Run) else discovery_output(run, out)
    data, parts = shown.data | {"report": result.report}, [*shown.parts, ""]
    if result.comparison is not None:
        data["comparison"] = result.comparison
        parts += comparison_output(result.comparison).parts
    if result.publication:
        data["publication"] = publication_data(result.publication)
        parts += publication_lines(result.publication)
    return Output(data, parts)
