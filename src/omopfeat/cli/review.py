"""The commands that judge a model by chart review, and a rule by a model."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.options import (
    BaselineName,
    Model,
    Population,
    ReplaceFile,
    Seed,
    argument,
    flag,
    model_name,
    option,
    read_study,
)
from omopfeat.cli.printing import attrition_lines, finding_lines, table


def export_review(
    model: Model,
    warehouse: "omopfeat.Warehouse",
    out: Annotated[Path, option("FILE", "The .xlsx or .csv file to write.")],
    people: Population,
    size: Annotated[int, option("N", "How many charts.")] = 200,
    blinded: Annotated[bool, flag("--blinded", "Leave out the score and the features.")] = False,
    unlabelled: Annotated[
        bool, flag("--unlabelled", "Leave out the run's held-out people too.")
    ] = False,
    seed: Seed = 1,
    replace: ReplaceFile = False,
) -> Output:
    """Write a sample of charts to review, stratified by score."""
    result = omopfeat.export_review(
        model_name(model),
        warehouse,
        out,
        size=size,
        blinded=blinded,
        unlabelled=unlabelled,
        **people.arguments(),
        seed=seed,
        replace=replace,
    )
    parts = [
        *attrition_lines(result.attrition),
        "",
        _strata_table(result.strata, "people", "sampled"),
        *finding_lines(result.findings),
        f"Wrote review {result.review_id}, of {len(result.sheet):,} charts, to {out}. It holds "
        "patient-level data. Fill in the column verdict with yes, no or unsure.",
    ]
    return Output(_without(result, "sheet") | {"out": out}, parts)


def import_review(
    sheets: Annotated[list[Path], argument("SHEET", "One for each reviewer.")],
    warehouse: "omopfeat.Warehouse",
    disagreements: Annotated[
        Literal["refuse", "majority", "last", "unsure"],
        typer.Option(help="What to do where one sheet says yes and another no."),
    ] = "refuse",
    labels: Annotated[
        Path | None, option("FILE", "Write the verdicts as a study's cohort.")
    ] = None,
    replace: ReplaceFile = False,
) -> Output:
    """Estimate a model's precision and recall from the verdicts."""
    result = omopfeat.import_review(
        sheets, warehouse, disagreements=disagreements, labels=labels, replace=replace
    )
    unsure = ["if_unsure_yes", "if_unsure_no"] if result.strata["unsure"].any() else []
    parts = [
        f"Review {result.review_id}: {result.population}.",
        "",
        _strata_table(result.strata, "people", "yes", "no", "unsure", "blank", "weight"),
        _metrics_table(result.metrics, *unsure),
        *finding_lines(result.findings),
        *([f"Wrote the labels to {labels}."] if labels else []),
    ]
    return Output(_without(result, "verdicts") | {"labels": labels}, parts)


def evaluate_rule(
    model: Model,
    warehouse: "omopfeat.Warehouse",
    people: Population,
    baseline: BaselineName = None,
    study: Annotated[
        Path | None, option("STUDY", "The baseline's study, if not the model's.")
    ] = None,
    cohort_table: Annotated[
        str | None, option("SCHEMA.TABLE", "The rule is in this OHDSI table.")
    ] = None,
    cohort_id: Annotated[int | None, option("N", "Its id there.")] = None,
    window: Annotated[
        str | None,
        option("NAME", 'A window, or "ever". By default, the model\'s.'),
    ] = None,
    seed: Seed = 1,
) -> Output:
    """Estimate a rule's accuracy from a model's probabilities."""
    result = omopfeat.evaluate_rule(
        model_name(model),
        warehouse,
        baseline=baseline,
        study=read_study(study),
        cohort_table=cohort_table,
        cohort_id=cohort_id,
        window=window,
        **people.arguments(),
        seed=seed,
    )
    parts = [
        *attrition_lines(result.attrition),
        "",
        f"The rule {result.rule}, in the window {result.window}, flags {result.flagged:,} of "
        f"{result.people:,} people from {result.population}.",
        "",
        _metrics_table(result.metrics),
        result.assumption,
        result.intervals,
        *finding_lines(result.findings),
    ]
    return Output(result, parts)


def _without(result: object, patient_level: str) -> dict[str, Any]:
    """A scheduler's log is no place for a table of people."""
    return {name: value for name, value in vars(result).items() if name != patient_level}


def _strata_table(strata: Any, *counts: str) -> Any:
    rows = [
        [row["stratum"], row["flagged"], f"{row['lowest_score']:.3f} to {row['highest_score']:.3f}"]
        + [row[name] for name in counts]
        for row in strata.to_dict("records")
    ]
    return table([">Stratum", "Flagged", "Sampled scores", *map(_heading, counts)], rows)


def _metrics_table(metrics: Any, *further: str) -> Any:
    """Three decimals, since two would round most specificities to 1."""
    shown = metrics.set_index("metric").map("{:.3f}".format, na_action="ignore")
    interval = shown["ci_low"].astype("str") + " to " + shown["ci_high"].astype("str")
    rows = shown.assign(interval=interval)[["value", "interval", *further]].itertuples()
    return table(["Metric", ">Estimate", ">95% interval", *map(_heading, further)], rows)


def _heading(column: str) -> str:
    return f">{column.replace('_', ' ').capitalize()}"
