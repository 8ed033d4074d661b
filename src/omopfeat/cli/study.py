"""The commands that work on a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import omopfeat
from omopfeat.cli.command import Commands, Output, StudyFile

if TYPE_CHECKING:
    from omopfeat.warehouse import Warehouse

Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder to write files to.")]


def sql(study: StudyFile, warehouse: "Warehouse") -> Output:
    """Print the SQL that a run would send, for a DBA to read."""
    text = omopfeat.sql(omopfeat.Study.from_file(study), warehouse)
    return Output({"sql": text}, [text])


def features(study: StudyFile, warehouse: "Warehouse", out: Out) -> Output:
    """Count a study's features, and write features.parquet."""
    from omopfeat.cli.printing import finding_lines, table
    from omopfeat.cli.summary import attrition_lines

    matrices = omopfeat.build_features(omopfeat.Study.from_file(study), warehouse, out)
    windows = [
        {"window": name, "features": matrix.X.shape[1], "values": matrix.X.nnz}
        for name, matrix in matrices.items()
    ]
    data = {
        "entries": len(matrices.entries),
        "windows": windows,
        "attrition": matrices.attrition,
        "findings": matrices.findings,
        "out": out,
    }
    parts = [
        *attrition_lines(matrices.attrition),
        "",
        table(["Window", ">Features", ">Values"], (list(row.values()) for row in windows)),
        *finding_lines(matrices.findings),
        f"Wrote features.parquet and entries.parquet to {out}.",
    ]
    return Output(data, parts)


def baseline(study: StudyFile, warehouse: "Warehouse", out: Out = None) -> Output:
    """Run a study's code queries alone, and write baselines.csv."""
    from omopfeat.cli.printing import finding_lines, table
    from omopfeat.cli.summary import attrition_lines, metrics_by_window

    settings = omopfeat.Study.from_file(study)
    result = omopfeat.baseline(settings, warehouse, out)
    counts = result.flags.value_counts(["baseline", "window"])
    flagged = [
        {"baseline": name, "window": window, "flagged": counts.get((name, window), 0)}
        for name in settings.baselines
        for window in settings.windows
    ]
    parts = [
        *attrition_lines(result.attrition),
        "",
        table(["Baseline", "Window", ">Flagged"], (list(row.values()) for row in flagged)),
    ]
    if result.metrics is not None:
        parts.append(metrics_by_window(result.metrics, list(settings.windows), "All entries"))
    parts += [*finding_lines(result.findings), *([f"Wrote baselines.csv to {out}."] if out else [])]
    data = {
        "flagged": flagged,
        "metrics": result.metrics,
        "attrition": result.attrition,
        "findings": result.findings,
        "out": out,
    }
    return Output(data, parts)


def run(study: StudyFile, warehouse: "Warehouse", out: Out = None) -> Output:
    """Train a study's models, compare them with its baselines, and store the results."""
    settings = omopfeat.Study.from_file(study)
    from omopfeat.cli.summary import run_output

    return run_output(omopfeat.run(settings, warehouse, out), out)


def runs(warehouse: "Warehouse") -> Output:
    """List the stored runs."""
    from omopfeat.cli.printing import table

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


COMMANDS: Commands = [sql, features, baseline, run, runs]
