"""`validate`: how a model does on the labels of another site or period."""

import os
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd
from scipy import special

from omopfeat.cohorts.entries import KEY
from omopfeat.cohorts.rules import flag_baselines
from omopfeat.errors import InputError
from omopfeat.evaluation.metrics import METHOD, Prediction, metrics_table, rules
from omopfeat.evaluation.splits import Floats, Outcome, split
from omopfeat.evaluation.thresholds import choose_threshold
from omopfeat.files.private import private_file
from omopfeat.findings import Finding
from omopfeat.models.calibration import calibrate
from omopfeat.models.modelfile import ModelFile
from omopfeat.models.steps import Sigmoid
from omopfeat.study import Study
from omopfeat.study.training import Training
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.batches import open_for_scoring
from omopfeat.workflows.cohort import StudyCohort, read_cohort
from omopfeat.workflows.design import tag_metrics
from omopfeat.workflows.design_caveats import design_findings
from omopfeat.workflows.model import LoadedModel, ModelName, load_model
from omopfeat.workflows.output import output_folder, write_csv
from omopfeat.workflows.scoring import Scorer

RECALIBRATED = "recalibrated"
SHIFT = 0.2  # the relative change in the rate of cases that is worth a warning


@dataclass(frozen=True, eq=False)
class Validation:
    """`metrics` has the split `all` and, after recalibration, `test`. `features` lists the model's
    features under its own ids, with how many `entries` have each here."""

    metrics: pd.DataFrame
    original_metrics: pd.DataFrame
    """The model's test metrics, as its file records them."""
    observed_rate: float
    predicted_rate: float
    features: pd.DataFrame
    predictions: pd.DataFrame
    attrition: pd.DataFrame
    findings: list[Finding]
    recalibrated: ModelFile | None = None

    @property
    def missing(self) -> pd.DataFrame:
        """The features that no entry has here."""
        return self.features[self.features["entries"] == 0]


def validate(
    model: ModelName,
    study: Study,
    warehouse: Warehouse,
    out: str | os.PathLike[str] | None = None,
    *,
    recalibrate: bool = False,
) -> Validation:
    """Evaluate a model, and the study's baselines, on the study's cohort and labels.

    With `out`, write `validation.csv`, `model_features.csv` and any `recalibrated.omopfeat` there.
    """
    study = study.gold_study or study
    if study.label_kind is None:
        raise InputError("The study has no [label], so there is nothing to validate on. Add one.")
    folder = output_folder(out)
    loaded = load_model(model, warehouse)
    with open_for_scoring(warehouse) as cdm:
        scorer = Scorer(cdm, loaded, site=study)
        cohort = read_cohort(cdm, study)
        is_seen = scorer.trained_on(cohort.rows, ["person_id"])
        reason = "The model was trained on this person"
        whole_rate = _case_rate(cohort.outcome)
        cohort = replace(cohort, entries=cohort.entries.without(is_seen.fillna(False), reason))
        probabilities, features = scorer.score(cohort.rows)
        flagged = flag_baselines(cdm, study, cohort.rows, cohort.codes)

    fitted, outcome, training = loaded.file.model, cohort.outcome, study.training
    window = {fitted.window: loaded.study.windows[fitted.window]}
    findings = [*design_findings(study.model_copy(update={"windows": window})), *cdm.findings]
    if is_seen.isna().any():
        message = (
            "Whom the model was trained on is not known here. If this database holds any of those "
            "people, the metrics are too good."
        )
        findings.append(Finding("note", "leakage", message))
    rate = _case_rate(outcome)
    if abs(rate - whole_rate) > SHIFT * whole_rate:
        message = (
            f"Without the people whom the model was trained on, cases are {rate:.1%} of the "
            f"entries, against {whole_rate:.1%} with them. Precision, AUPRC and any recalibration "
            "describe the rest, and not the whole cohort."
        )
        findings.append(Finding("warning", "cohort", message))
    key = (fitted.method, fitted.window, fitted.variant)
    if key in rules(flagged):
        raise InputError(f"baselines: {fitted.method!r} is also the model's name. Rename it.")
    predictions = {key: Prediction(probabilities, fitted.threshold)} | rules(flagged)
    metrics, recalibrated = metrics_table(outcome, predictions, "all", training), None
    if recalibrate:
        recalibrated = _recalibrate(loaded, probabilities, cohort, training, findings)
        metrics = pd.concat([metrics, recalibrated.metrics], ignore_index=True)

    saved = loaded.file.metrics.reindex(columns=metrics.columns)
    is_own = (saved[[*METHOD, "split"]] == [*key, "test"]).all(axis="columns")
    result = Validation(
        tag_metrics(metrics, study, cohort),
        saved[is_own].reset_index(drop=True),
        rate,
        float(np.average(probabilities, weights=outcome.row_weights)),
        fitted.columns.join(features["entries"], how="inner"),
        cohort.rows[[*KEY, "label"]].assign(probability=probabilities),
        cohort.entries.attrition_table(),
        findings,
        recalibrated,
    )
    if folder:
        write_csv(result.metrics, folder / "validation.csv")
        write_csv(result.features, folder / "model_features.csv")
        if recalibrated:
            with private_file(folder / f"{RECALIBRATED}.omopfeat") as draft:
                draft.write_bytes(recalibrated.to_bytes())
    return result


def _case_rate(outcome: Outcome) -> float:
    return float(np.average(outcome.y, weights=outcome.row_weights))


def _recalibrate(
    loaded: LoadedModel,
    probabilities: Floats,
    cohort: StudyCohort,
    training: Training,
    findings: list[Finding],
) -> ModelFile:
    """The model with a new last step and threshold, and both versions' metrics on held-out rows."""
    # With test_folds the final fit learns from every row, which would leave none to test it on.
    once = training.model_copy(update={"test_folds": None})
    model, outcome = loaded.file.model, cohort.outcome
    held_out = split(outcome, once, cohort.rows["index_date"])
    train, test = held_out.train, held_out.test
    log_odds = special.logit(probabilities.clip(1e-300, 1 - 1e-16))
    line = calibrate(log_odds[train], outcome[train])
    threshold, met = choose_threshold(outcome[train], line(log_odds[train]), training.threshold)
    if not met:
        message = "No threshold reaches the target of training.threshold. The nearest is used."
        findings.append(Finding("warning", "model", message))
    last = cast(Sigmoid, model.pipeline[-1])
    both = Sigmoid(line.slope * last.slope, line.slope * last.offset + line.offset)
    variant = f"{model.variant} {RECALIBRATED}".removeprefix("plain ")
    predictions = {
        (model.method, model.window, model.variant): Prediction(
            probabilities[test], model.threshold
        ),
        (model.method, model.window, variant): Prediction(line(log_odds[test]), threshold),
    }
    pipeline = (*model.pipeline[:-1], both)
    return replace(
        loaded.file,
        model=replace(model, variant=variant, threshold=threshold, pipeline=pipeline),
        metrics=metrics_table(outcome[test], predictions, "test", training),
        provenance=loaded.file.provenance | {"recalibrated_from": loaded.digest},
    )
