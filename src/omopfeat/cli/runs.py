"""The commands that read stored runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.options import Limit, RunId, argument, option
from omopfeat.cli.printing import table

if TYPE_CHECKING:
    import pandas as pd

METHOD = "chosen, or as much of METHOD:WINDOW:VARIANT as is unique."


def runs(warehouse: "omopfeat.Warehouse") -> Output:
    """List the stored runs."""
    stored = omopfeat.runs(warehouse)
    rows = [
        (
            str(row.run_id),
            f"{row.created_at:%Y-%m-%d %H:%M}",
            row.name,
            row.entries,
            row.cases,
            f"{row.method} {row.window} {row.variant}".removesuffix(" plain"),
            row.auroc,
            row.auprc,
        )
        for row in stored.itertuples()
    ]
    headers = [">Run", "Date (UTC)", "Study", ">Entries", ">Cases", "Chosen", ">AUROC", ">AUPRC"]
    return Output(stored, [table(headers, rows) if rows else "No run is stored here yet."])


def report(
    run_id: RunId,
    warehouse: "omopfeat.Warehouse",
    out: Annotated[Path, option("PATH", "A .html file, or a folder for report.html.")] = Path(),
    min_cell_count: Annotated[
        int | None, option("N", "Hide counts under N. By default, the study's.")
    ] = None,
) -> Output:
    """Draw a stored run's report, as one HTML file."""
    stored = omopfeat.read_run(run_id, warehouse)
    path = omopfeat.write_report(stored, out, min_cell_count=min_cell_count)
    return Output({"run_id": run_id, "report": path}, [f"Wrote the report to {path}."])


def compare(
    run_id: RunId,
    first: Annotated[str, argument("A", METHOD)],
    second: Annotated[str, argument("B", METHOD)],
    warehouse: "omopfeat.Warehouse",
    shuffles: Annotated[int, option("N", "How often to swap the methods' flags.")] = 9999,
) -> Output:
    """Test whether two methods differ by more than chance."""
    found = omopfeat.compare(run_id, first, second, warehouse, shuffles=shuffles)
    closing = f"Two-sided, from {shuffles:,} shuffles by person, and not adjusted for other tests."
    return Output(found, [*comparison_output(found).parts, closing])


def comparison_output(found: "pd.DataFrame") -> Output:
    rows = [
        (
            row.metric,
            row.first,
            row.second,
            row.difference,
            f"{row.p_value:.4f}".replace("nan", "-"),
        )
        for row in found.itertuples()
    ]
    title = "A is {first_method}, and B is {second_method}.".format_map(found.iloc[0])
    return Output(found, [title, table(["Metric", ">A", ">B", ">A - B", ">p"], rows)])


def anchors(
    run_id: RunId,
    warehouse: "omopfeat.Warehouse",
    limit: Limit = 10,
) -> Output:
    """Suggest further keywords from a run's chosen model."""
    from omopfeat.cli.printing import table
    from omopfeat.workflows.keywords import concept_line

    found = omopfeat.anchors(run_id, warehouse, limit=limit)
    if found.empty:
        return Output(found, ["No concept points to cases in that run's chosen model."])
    shares = found[["name", "domain", "share_of_cases", "share_of_controls"]]
    parts = [
        table(["Concept", "Domain", ">Of cases", ">Of controls"], shares.itertuples(index=False)),
        "To make one an anchor, add its line to the keywords' concepts. Choose only those that "
        "hardly anyone has without the phenotype.",
        *(concept_line(row.concept_id, row.name) for row in found.itertuples()),
    ]
    return Output(found, parts)
