"""The commands that apply a model, and look after published cohorts."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import omopfeat
from omopfeat.cli.command import Commands, Output, StudyFile
from omopfeat.cli.study import Out
from omopfeat.errors import InputError

if TYPE_CHECKING:
    from omopfeat.warehouse import Warehouse

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A run's id, or a model file.")]
CohortId = Annotated[int, typer.Option(metavar="N", help="The cohort's cohort_definition_id.")]
AsOf = Annotated[
    datetime.datetime | None,
    typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="Ignore data after this date."),
]
Index = Annotated[
    Literal["entry", "as-of", "everyone"],
    typer.Option(
        help="Score each entry at its own date, each of the cohort's people at --as-of, "
        "or everyone under observation at --as-of."
    ),
]
Days = Annotated[
    int | None,
    typer.Option(metavar="N", help="End each entry within N days. By default, [publish] days."),
]
CohortTable = Annotated[
    str | None, typer.Option(metavar="SCHEMA.TABLE", help="Also write to this shared OHDSI table.")
]
Keep = Annotated[
    int | None, typer.Option(metavar="N", help="Publications to keep. As last time, or 10.")
]
MaxChange = Annotated[
    float, typer.Option(metavar="SHARE", help="Refuse a larger change in the cohort's size.")
]
Force = Annotated[bool, typer.Option("--force", help="Publish in spite of the safety checks.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show who would enter and leave, and write nothing.")
]


def score(
    model: Model,
    warehouse: "Warehouse",
    cohort_id: CohortId,
    population: Annotated[
        Path | None, typer.Option(metavar="STUDY", help="Score this study's [cohort] instead.")
    ] = None,
    as_of: AsOf = None,
    index: Index = "entry",
    days: Days = None,
    cohort_table: CohortTable = None,
    keep: Keep = None,
    max_change: MaxChange = 0.25,
    max_missing: Annotated[
        float, typer.Option(metavar="SHARE", help="Refuse a larger loss of the model's features.")
    ] = 0.25,
    force: Force = False,
    dry_run: DryRun = False,
) -> Output:
    """Apply a model, and publish the people it flags as a cohort."""
    from omopfeat.cli.publication import publication_output

    result = omopfeat.score(
        model_name(model),
        warehouse,
        cohort_id,
        population=omopfeat.Study.from_file(population) if population else None,
        as_of=as_of.date() if as_of else None,
        index=index,
        days=days,
        cohort_table=cohort_table,
        keep=keep,
        max_change=max_change,
        max_missing=max_missing,
        force=force,
        dry_run=dry_run,
    )
    return publication_output(result, force)


def publish_baseline(
    study: StudyFile,
    warehouse: "Warehouse",
    cohort_id: CohortId,
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="Which baseline.")] = None,
    window: Annotated[str | None, typer.Option(metavar="NAME", help="In which window.")] = None,
    as_of: AsOf = None,
    index: Index = "entry",
    days: Days = None,
    cohort_table: CohortTable = None,
    keep: Keep = None,
    max_change: MaxChange = 0.25,
    force: Force = False,
    dry_run: DryRun = False,
) -> Output:
    """Publish the people whom a study's code query flags as a cohort."""
    from omopfeat.cli.publication import publication_output

    result = omopfeat.publish_baseline(
        omopfeat.Study.from_file(study),
        warehouse,
        cohort_id,
        baseline=baseline,
        window=window,
        as_of=as_of.date() if as_of else None,
        index=index,
        days=days,
        cohort_table=cohort_table,
        keep=keep,
        max_change=max_change,
        force=force,
        dry_run=dry_run,
    )
    return publication_output(result, force)


def publications(
    warehouse: "Warehouse",
    cohort_id: Annotated[int | None, typer.Option(metavar="N", help="This cohort alone.")] = None,
) -> Output:
    """List the history of the published cohorts."""
    from omopfeat.cli.publication import history_output

    return history_output(omopfeat.publications(warehouse, cohort_id))


def rollback(
    warehouse: "Warehouse",
    cohort_id: CohortId,
    to: Annotated[
        int | None, typer.Option(metavar="VERSION", help="By default, one step further back.")
    ] = None,
    dry_run: DryRun = False,
) -> Output:
    """Publish an earlier version of a cohort again."""
    from omopfeat.cli.publication import publication_output

    return publication_output(omopfeat.rollback(warehouse, cohort_id, to, dry_run=dry_run))


def validate(
    model: Model,
    study: StudyFile,
    warehouse: "Warehouse",
    out: Out = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Fit probabilities and threshold to these labels.")
    ] = False,
) -> Output:
    """Evaluate a model on the labels of another site or period."""
    if recalibrate and out is None:
        raise InputError("--recalibrate makes a new model file. Add --out DIR.")
    from omopfeat.cli.publication import validation_output

    settings = omopfeat.Study.from_file(study)
    result = omopfeat.validate(model_name(model), settings, warehouse, out, recalibrate=recalibrate)
    return validation_output(result, out)


def model_name(model: str) -> int | str:
    return int(model) if model.isdecimal() and len(model) < 20 else model


COMMANDS: Commands = [score, publish_baseline, publications, rollback, validate]
