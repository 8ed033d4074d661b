"""What the commands print of a run and of a validation."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omopfeat.cli.command import Output
from omopfeat.cli.printing import attrition_lines, cell, finding_lines, is_missing, table

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table

    from omopfeat.results.runs import Run
    from omopfeat.workflows.validate import Validation

SHOWN = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "auroc": "AUROC",
    "auprc": "AUPRC",
}
TOP_PREDICTORS = 5
SHOWN_FEATURES = 10
MOST_ROWS = 40
"""A run with more models than this, and with variants, shows their AUROCs side by side."""


def run_output(result: "Run", out: Path | None) -> Output:
    data = {
        "run_id": result.run_id,
        "study": result.study.name,
        "entries": len(result.entries),
        "cases": result.entries["label"].sum(),
        "chosen": result.chosen.drop(["chosen", "settings"]),
        "attrition": result.attrition,
        "metrics": result.metrics,
        "differences": result.of_chosen(result.differences),
        "top_predictors": result.of_chosen(result.importances),
        "findings": result.findings,
        "out": out,
    }
    return Output(data, list(_run_parts(result, out)))


def validation_output(result: "Validation", out: Path | None) -> Output:
    rows, missing = result.predictions, result.missing
    titles = {
        "all": f"Here: {len(rows):,} entries, {rows['label'].sum():,} cases",
        "test": "Before and after recalibration, on entries held out from it",
    }
    shown = {titles[name]: part for name, part in result.metrics.groupby("split")}
    shown["The model's own test set"] = result.original_metrics.assign(circular=False)
    parts: list[Any] = [*attrition_lines(result.attrition), ""]
    parts += [metrics_by_window(m, list(m["window"].unique()), title) for title, m in shown.items()]
    parts += [
        f"Cases are {result.observed_rate:.1%} of the entries, and the model expects "
        f"{result.predicted_rate:.1%}.",
        f"{len(missing):,} of the model's {len(result.features):,} features appear in no entry.",
        *(f"  {row.domain}: {cell(row.name)}" for row in missing[:SHOWN_FEATURES].itertuples()),
        *(["  and more: see --json or --out"] if len(missing) > SHOWN_FEATURES else []),
        *finding_lines(result.findings),
        *([f"Files are in {out}."] if out else []),
    ]
    data = {
        "entries": len(rows),
        "cases": rows["label"].sum(),
        "metrics": result.metrics,
        "original_metrics": result.original_metrics,
        "observed_rate": result.observed_rate,
        "predicted_rate": result.predicted_rate,
        "features": len(result.features),
        "missing_features": missing.drop(columns="entries"),
        "attrition": result.attrition,
        "findings": result.findings,
        "out": out,
    }
    return Output(data, parts)


def metrics_by_window(
    metrics: "pd.DataFrame", windows: Sequence[str], title: str, chosen: Sequence[str] = ()
) -> "Table":
    """A row for each method of one split. `chosen` is a method, its window and its variant."""
    shown = table(["Window", "Method", *(f">{name}" for name in SHOWN.values())], title=title)
    for window in windows:
        methods = metrics[metrics["window"] == window].groupby(["method", "variant"], sort=False)
        for position, ((method, variant), rows) in enumerate(methods):
            is_chosen = [method, window, variant] == list(chosen)
            name = _name(method, variant, rows["circular"].any()) + " *" * is_chosen
            values = rows.set_index("metric")["value"].reindex(list(SHOWN))
            cells = map(cell, ["" if position else window, name, *values])
            shown.add_row(*cells, style="bold green" if is_chosen else None)
        shown.add_section()
    return shown


def _auroc_by_variant(
    metrics: "pd.DataFrame", windows: Sequence[str], title: str, chosen: Sequence[str]
) -> "Table":
    """A row for each window and variant, and a column for each method."""
    aurocs = metrics.query("metric == 'auroc'")
    methods = list(aurocs["method"].unique())
    headers = ["Window", "AUROC of variant", *(f">{method}" for method in methods)]
    shown = table(headers, title=title)
    for window in windows:
        variants = aurocs[aurocs["window"] == window].groupby("variant", sort=False)
        for position, (variant, rows) in enumerate(variants):
            values = rows.set_index("method")["value"].reindex(methods)
            cells = [
                "* " * ([method, window, variant] == list(chosen)) + cell(value)
                for method, value in values.items()
            ]
            shown.add_row(*map(cell, ["" if position else window, variant]), *cells)
        shown.add_section()
    return shown


def _run_parts(result: "Run", out: Path | None) -> Iterator[Any]:
    entries, chosen = result.entries, result.chosen
    test = entries[entries["split"] == "test"]
    yield from attrition_lines(result.attrition)
    yield f"{len(entries):,} entries, {entries['label'].sum():,} of them cases.\n"
    tested = result.metrics[result.metrics["split"] == "test"]
    weighted = ", controls weighted to the population" * bool((test["weight"] != 1).any())
    is_long = len(result.models) > MOST_ROWS and result.models["variant"].nunique() > 1
    # A rule has no ranking for AUROC to reward, so the next table alone compares it.
    ranking = tested[tested["method"].isin([*result.models["method"], "mean"])]
    yield (_auroc_by_variant if is_long else metrics_by_window)(
        ranking if is_long else tested,
        list(result.study.windows),
        f"Test set: {len(test):,} entries, {test['label'].sum():,} cases "
        f"(labels: {tested['label_kind'].iloc[0]}{weighted}"
        f"{', in-sample' * bool(tested['in_sample'].any())})",
        list(chosen[["method", "window", "variant"]]),
    )
    why = (
        "The first model listed"
        if is_missing(chosen["cv_auprc"])
        else "Chosen by out-of-fold AUPRC"
    )
    yield (
        f"* {why}: {_name(chosen['method'], chosen['variant'])} in window "
        f"{chosen['window']}, with {chosen['features']:,} features and a threshold of "
        f"{chosen['threshold']:.2f}.\n"
    )
    yield _chosen_against_baselines(result)
    top = result.of_chosen(result.importances).head(TOP_PREDICTORS)
    sides = top["direction"].map({1: "cases", -1: "non-cases"})
    yield table(["Top predictors", "Points to"], zip(top["name"], sides, strict=True))
    yield from finding_lines(result.findings)
    yield f"Stored as run {result.run_id}." + (
        f" Its report is {out / 'report.html'}."
        if out
        else f" `omopfeat report {result.run_id}` draws its report."
    )


def _chosen_against_baselines(result: "Run") -> "Table":
    metrics = result.of_chosen(result.metrics).query("split == 'test'")
    differences = result.of_chosen(result.differences).query("baseline_window == window")

    def intervals(rows: "pd.DataFrame", sign: str) -> list[str]:
        by_metric = rows.set_index("metric").loc[["precision", "recall", "f1"]]
        return [_interval(row, sign) for row in by_metric.itertuples()]

    rows = [["The chosen model", *intervals(metrics, "")]]
    for name, against in differences.groupby("baseline", sort=False):
        label = _name(name, "plain", against["circular"].any())
        rows.append([f"  minus {label}", *intervals(against, "+")])
    return table(["With 95% intervals", ">Precision", ">Recall", ">F1"], rows)


def _interval(row: Any, sign: str) -> str:
    if is_missing(row.value):
        return "-"
    bounds = "" if is_missing(row.ci_low) else f" ({row.ci_low:.2f}, {row.ci_high:.2f})"
    return f"{row.value:{sign}.2f}{bounds}"


def _name(method: str, variant: str, circular: bool = False) -> str:
    return method + ("" if variant == "plain" else f" + {variant}") + " (circular)" * bool(circular)
