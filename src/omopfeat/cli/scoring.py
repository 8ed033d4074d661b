"""The commands that apply a model, and look after published cohorts."""

from typing import Annotated

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.options import (
    BaselineName,
    DryRun,
    Model,
    Out,
    Population,
    Publishing,
    StudyFile,
    Timing,
    flag,
    model_name,
    option,
)
from omopfeat.cli.publication import history_output, publication_output
from omopfeat.cli.summary import validation_output
from omopfeat.errors import InputError

CohortId = Annotated[int, option("N", "The cohort's cohort_definition_id.")]


def score(
    model: Model,
    warehouse: "omopfeat.Warehouse",
    cohort_id: CohortId,
    people: Population,
    publishing: Publishing,
    max_missing: Annotated[
        float, option("SHARE", "Refuse a larger loss of the model's features.")
    ] = 0.25,
) -> Output:
    """Publish the people whom a model flags as a cohort."""
    options = people.arguments() | publishing.arguments()
    result = omopfeat.score(
        model_name(model), warehouse, cohort_id, max_missing=max_missing, **options
    )
    return publication_output(result, publishing.force)


def publish_baseline(
    study: StudyFile,
    warehouse: "omopfeat.Warehouse",
    cohort_id: CohortId,
    timing: Timing,
    publishing: Publishing,
    baseline: BaselineName = None,
    window: Annotated[str | None, option("NAME", "Which window, if the study has several.")] = None,
) -> Output:
    """Publish the people whom a code query flags as a cohort."""
    options = timing.arguments() | publishing.arguments()
    settings = omopfeat.Study.from_file(study)
    result = omopfeat.publish_baseline(
        settings, warehouse, cohort_id, baseline=baseline, window=window, **options
    )
    return publication_output(result, publishing.force)


def publications(
    warehouse: "omopfeat.Warehouse",
    cohort_id: Annotated[int | None, option("N", "This cohort alone.")] = None,
) -> Output:
    """List the history of the published cohorts."""
    return history_output(omopfeat.publications(warehouse, cohort_id))


def rollback(
    warehouse: "omopfeat.Warehouse",
    cohort_id: CohortId,
    to: Annotated[
        int | None, option("VERSION", "The version to restore. By default, one step further back.")
    ] = None,
    dry_run: DryRun = False,
) -> Output:
    """Publish an earlier version of a cohort again."""
    return publication_output(omopfeat.rollback(warehouse, cohort_id, to=to, dry_run=dry_run))


def validate(
    model: Model,
    study: StudyFile,
    warehouse: "omopfeat.Warehouse",
    out: Out = None,
    recalibrate: Annotated[
        bool, flag("--recalibrate", "Fit probabilities and threshold to these labels.")
    ] = False,
) -> Output:
    """Evaluate a model on another site's or period's labels."""
    if recalibrate and out is None:
        raise InputError("--recalibrate makes a new model file. Add --out DIR.")
    settings = omopfeat.Study.from_file(study)
    result = omopfeat.validate(model_name(model), settings, warehouse, out, recalibrate=recalibrate)
    return validation_output(result, out)
