"""`run`: from a study to trained models and stored results."""

import datetime
import os
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omopfeat.cdm.profile import can_store_results
from omopfeat.cdm.reader import open_cdm
from omopfeat.cohorts.entries import KEY
from omopfeat.errors import InputError
from omopfeat.evaluation.metrics import METHOD
from omopfeat.features.notes.plan import require_extras, words_notice
from omopfeat.files.private import private_file
from omopfeat.findings import Finding
from omopfeat.models.comparison import compare
from omopfeat.models.training import require_models
from omopfeat.progress import step
from omopfeat.report.notebook import ShownRun
from omopfeat.results.runs import Run, check_writable, store_run
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.baseline import flag_table
from omopfeat.workflows.cohort import read_cohort
from omopfeat.workflows.design import hold_out, tag_metrics
from omopfeat.workflows.design_caveats import design_findings
from omopfeat.workflows.extract import extract
from omopfeat.workflows.model import package
from omopfeat.workflows.output import output_folder, write_csv
from omopfeat.workflows.report import write_report


def run(study: Study, warehouse: Warehouse, out: str | os.PathLike[str] | None = None) -> ShownRun:
    """Count features, train the models, compare them with the baselines, and store it all.

    With `out`, also write `metrics.csv`, `baselines.csv`, `model.omopfeat` and `report.html`.
    """
    if study.label_kind is None:
        raise InputError("The study has no [label], so there is nothing to learn. Add one.")
    require_models(study.training)
    require_extras(study)
    # Writing this early would make a file of a mistyped --db, so only a refusal is sought.
    if not can_store_results(warehouse):
        check_writable(warehouse)
    folder = output_folder(out)
    with open_cdm(warehouse) as cdm:
        cohort, held_out = hold_out(study, read_cohort(cdm, study))
        data = extract(cdm, study, cohort, cohort.entries.people[held_out.train])
    check_writable(warehouse)

    compared = compare(
        data.matrices,
        cohort.outcome,
        held_out,
        data.flagged,
        study.training,
        study.features.min_prevalence,
        study.min_cell_count,
    )
    provenance = provenance_of(data.versions)
    metrics, differences = compared.metrics, compared.differences
    if study.gold:
        # No metric may mix two kinds of label, so "all" becomes all the gold rows.
        tested = metrics[(metrics["split"] == "test") & metrics["method"].isin([*study.baselines])]
        parts = [metrics[metrics["split"] != "all"], tested.assign(split="all")]
        metrics = pd.concat(parts, ignore_index=True)
    metrics = tag_metrics(metrics, study, cohort)
    circular = cohort.gold_circular if study.gold else cohort.circular
    learned = np.isin(cohort.rows.index, held_out.train)
    sides = np.select([held_out.test, learned], ["test", "cv"], "unused")
    entries = _entries(cohort.rows).assign(split=sides)
    predictions = compared.predictions.join(cohort.rows[KEY], on="row")
    tables = data.learned.for_model(compared.chosen.columns)
    findings = [*design_findings(study), *cdm.findings, *compared.findings]
    if notice := words_notice(compared.chosen.columns, study.min_cell_count):
        findings.append(Finding("note", "model", notice))
    result = Run(
        run_id=0,
        study=study,
        provenance=provenance,
        findings=findings,
        attrition=cohort.entries.attrition_table(),
        entries=entries.join(data.demographics),
        flags=flag_table(cohort.rows, data.flagged),
        models=compared.models,
        metrics=metrics,
        differences=differences.assign(circular=differences["baseline"].isin(circular)),
        curves=compared.curves,
        predictions=predictions[[*METHOD, *KEY, "split", "probability"]],
        importances=compared.importances,
        model_file=package(compared.chosen, study, warehouse, metrics, provenance, **tables),
    )
    with step("Storing the results"):
        result = replace(result, run_id=store_run(warehouse, result))
    if folder:
        _write_files(result, folder)
    return ShownRun.of(result)


def _entries(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with the columns of a sample, whether or not they are one."""
    stored = rows[[*KEY, "label"]].assign(
        weight=rows.get("weight", 1.0), matched_set=rows.get("matched_set")
    )
    return stored.astype({"matched_set": "Int64"})


def provenance_of(versions: dict[str, str | None]) -> dict[str, Any]:
    now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None, microsecond=0)
    return {"created_at": now.isoformat(), "omopfeat_version": version("omopfeat"), **versions}


def _write_files(result: Run, folder: Path) -> None:
    write_csv(result.metrics, folder / "metrics.csv")
    write_csv(result.flags, folder / "baselines.csv")
    with private_file(folder / "model.omopfeat") as draft:
        draft.write_bytes(result.model_file)
    write_report(result, folder)
