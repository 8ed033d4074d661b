"""The commands that work on a study."""

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.options import Out, StudyFile
from omopfeat.cli.printing import attrition_lines, finding_lines, table
from omopfeat.cli.summary import metrics_by_window, run_output


def sql(study: StudyFile, warehouse: "omopfeat.Warehouse") -> Output:
    """Print the SQL that a run would send, for a DBA to read."""
    text = omopfeat.sql(omopfeat.Study.from_file(study), warehouse)
    return Output({"sql": text}, [text])


def features(study: StudyFile, warehouse: "omopfeat.Warehouse", out: Out) -> Output:
    """Count a study's features, and write features.parquet."""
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


def baseline(study: StudyFile, warehouse: "omopfeat.Warehouse", out: Out = None) -> Output:
    """Run a study's code queries alone."""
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


def run(study: StudyFile, warehouse: "omopfeat.Warehouse", out: Out = None) -> Output:
    """Train a study's models, evaluate them and store the run."""
    settings = omopfeat.Study.from_file(study)  # first, so that a slip in it is told at once
    return run_output(omopfeat.run(settings, warehouse, out), out)
