"""The commands that judge a model by chart review, and a rule by a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import omopfeat
from omopfeat.cli.command import Commands, Group, Output
from omopfeat.cli.scoring import AsOf, Index, Model, model_name

if TYPE_CHECKING:
    from omopfeat.warehouse import Warehouse

Population = Annotated[
    Path | None, typer.Option(metavar="STUDY", help="Take the people from this study's [cohort].")
]
Seed = Annotated[int, typer.Option(metavar="S", help="The same seed draws the same entries.")]
Overwrite = Annotated[bool, typer.Option("--replace", help="Replace the file if it exists.")]


def export(
    model: Model,
    warehouse: "Warehouse",
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .xlsx or .csv file to write.")],
    size: Annotated[int, typer.Option(metavar="N", help="How many charts.")] = 200,
    blinded: Annotated[
        bool, typer.Option("--blinded", help="Leave out the score and the features.")
    ] = False,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Leave out the run's held-out people too.")
    ] = False,
    population: Population = None,
    as_of: AsOf = None,
    index: Index = "entry",
    seed: Seed = 1,
    replace: Overwrite = False,
) -> Output:
    """Write a sample of charts to review, stratified by score."""
    from omopfeat.cli.printing import finding_lines
    from omopfeat.cli.summary import attrition_lines

    result = omopfeat.review_export(
        model_name(model),
        warehouse,
        out,
        size=size,
        blinded=blinded,
        unlabelled=unlabelled,
        population=_study(population),
        as_of=as_of.date() if as_of else None,
        index=index,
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


def import_(
    sheets: Annotated[
        list[Path], typer.Argument(metavar="SHEET...", help="One for each reviewer.")
    ],
    warehouse: "Warehouse",
    disagreements: Annotated[
        Literal["refuse", "majority", "last", "unsure"],
        typer.Option(help="What to do where one sheet says yes and another no."),
    ] = "refuse",
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the verdicts as a study's cohort.")
    ] = None,
    replace: Overwrite = False,
) -> Output:
    """Estimate a model's precision and recall from the reviewers' verdicts."""
    from omopfeat.cli.printing import finding_lines

    result = omopfeat.review_import(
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
    warehouse: "Warehouse",
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="Which baseline.")] = None,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The baseline's study, if not the model's.")
    ] = None,
    cohort_table: Annotated[
        str | None, typer.Option(metavar="SCHEMA.TABLE", help="The rule is in this OHDSI table.")
    ] = None,
    cohort_id: Annotated[int | None, typer.Option(metavar="N", help="Its id there.")] = None,
    window: Annotated[
        str | None,
        typer.Option(metavar="NAME", help='A window, or "ever". By default, the model\'s.'),
    ] = None,
    population: Population = None,
    as_of: AsOf = None,
    index: Index = "entry",
    seed: Seed = 1,
) -> Output:
    """Estimate a rule's sensitivity, specificity and precision from a model's probabilities."""
    from omopfeat.cli.printing import finding_lines
    from omopfeat.cli.summary import attrition_lines

    result = omopfeat.evaluate_rule(
        model_name(model),
        warehouse,
        baseline=baseline,
        study=_study(study),
        cohort_table=cohort_table,
        cohort_id=cohort_id,
        window=window,
        population=_study(population),
        as_of=as_of.date() if as_of else None,
        index=index,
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


def _study(path: Path | None) -> "omopfeat.Study | None":
    return omopfeat.Study.from_file(path) if path else None


def _without(result: object, patient_level: str) -> dict[str, Any]:
    """A scheduler's log is no place for a table of people."""
    return {name: value for name, value in vars(result).items() if name != patient_level}


def _strata_table(strata: Any, *counts: str) -> Any:
    from omopfeat.cli.printing import table

    rows = [
        [row["stratum"], row["flagged"], f"{row['lowest_score']:.3f} to {row['highest_score']:.3f}"]
        + [row[name] for name in counts]
        for row in strata.to_dict("records")
    ]
    return table([">Stratum", "Flagged", "Sampled scores", *map(_heading, counts)], rows)


def _metrics_table(metrics: Any, *further: str) -> Any:
    """Three decimals, since two would round most specificities to 1."""
    from omopfeat.cli.printing import table

    shown = metrics.set_index("metric").map("{:.3f}".format, na_action="ignore")
    interval = shown["ci_low"].astype("str") + " to " + shown["ci_high"].astype("str")
    rows = shown.assign(interval=interval)[["value", "interval", *further]].itertuples()
    return table(["Metric", ">Estimate", ">95% interval", *map(_heading, further)], rows)


def _heading(column: str) -> str:
    return f">{column.replace('_', ' ').capitalize()}"


COMMANDS: Commands = [
    Group("review", "Judge a model by chart review.", {"export": export, "import": import_}),
    evaluate_rule,
]
