"""`run`: from a study to trained models and stored results."""

import datetime
import os
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from omopfeat.cdm.reader import open_cdm
from omopfeat.cohorts.entries import KEY
from omopfeat.errors import InputError
from omopfeat.evaluation.splits import split
from omopfeat.models.comparison import Comparison, compare
from omopfeat.progress import step
from omopfeat.results.runs import Run, check_writable, store_run
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.baseline import flag_table
from omopfeat.workflows.cohort import design_findings, read_cohort
from omopfeat.workflows.extract import extract
from omopfeat.workflows.model import package
from omopfeat.workflows.output import output_folder
from omopfeat.workflows.run_files import write_run


def run(study: Study, warehouse: Warehouse, out: str | os.PathLike[str] | None = None) -> Run:
    """Count features, train the models, compare them with the baselines, and store it all.

    With `out`, also write `metrics.csv`, `baselines.csv` and `model.omopfeat` to that folder.
    """
    if study.label is None:
        raise InputError("The study has no [label], so there is nothing to learn. Add one.")
    folder = output_folder(out)
    with open_cdm(warehouse) as cdm:
        cohort = read_cohort(cdm, study)
        held_out = split(cohort.outcome, study.training)
        data = extract(cdm, study, cohort, cohort.entries.people[held_out.train])
    check_writable(warehouse)

    prevalence = study.features.min_prevalence
    compared = compare(
        data.matrices, cohort.outcome, held_out, data.flagged, study.training, prevalence
    )
    provenance = _provenance(data.versions)
    metrics, differences = compared.metrics, compared.differences
    metrics = metrics.assign(circular=metrics["method"].isin(cohort.circular))
    metrics = metrics.assign(label_kind="gold" if study.label.column else "codes", in_sample=False)
    entries = cohort.rows.assign(
        weight=1.0,
        matched_set=pd.array([None] * len(cohort.rows), "Int64"),
        split=np.where(held_out.test, "test", "cv"),
    )
    result = Run(
        run_id=0,
        study=study,
        provenance=provenance,
        findings=[*design_findings(study), *cdm.findings, *compared.findings],
        attrition=cohort.entries.attrition_table(),
        entries=entries.join(data.demographics),
        flags=flag_table(cohort.rows, data.flagged),
        models=compared.models,
        metrics=metrics,
        differences=differences.assign(circular=differences["baseline"].isin(cohort.circular)),
        curves=compared.curves,
        predictions=_predictions(compared, cohort.rows),
        importances=compared.importances,
        model_file=package(compared.chosen, study, warehouse, metrics, provenance, data.ranges),
    )
    with step("Storing the results"):
        result = replace(result, run_id=store_run(warehouse, result))
    if folder:
        write_run(result, folder)
    return result


def _provenance(versions: dict[str, str | None]) -> dict[str, Any]:
    now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None, microsecond=0)
    return {"created_at": now.isoformat(), "omopfeat_version": version("omopfeat"), **versions}


def _predictions(compared: Comparison, rows: pd.DataFrame) -> pd.DataFrame:
    """Every model's test predictions, and the chosen one's out-of-fold predictions too."""
    key = ["method", "window", "variant"]
    every, chosen = compared.predictions, compared.chosen
    is_chosen = (every[key] == [chosen.method, chosen.window, chosen.variant]).all(axis="columns")
    kept = every[is_chosen | (every["split"] == "test")].join(rows[KEY], on="row")
    return kept[[*key, *KEY, "split", "probability"]].reset_index(drop=True)
