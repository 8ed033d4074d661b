"""`score`: from a model to a published cohort."""

import datetime
from dataclasses import replace

from omopfeat.cdm.reader import Cdm
from omopfeat.findings import Finding
from omopfeat.results.guards import Limits, drift_by_domain, missing_objections
from omopfeat.results.publishing import Publication, Target, publish, version_in_force
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.batches import open_for_scoring
from omopfeat.workflows.candidates import candidate_of, longest_days, population_of, with_account
from omopfeat.workflows.model import ModelName, load_model
from omopfeat.workflows.scored_population import (
    ENDS,
    Timing,
    check_own_cohort,
    open_windows,
)
from omopfeat.workflows.scoring import Scorer
from omopfeat.workflows.since_training import loss_objections, stored_counts


def score(
    model: ModelName,
    warehouse: Warehouse,
    cohort_id: int,
    *,
    population: Study | None = None,
    as_of: datetime.date | None = None,
    index: str = "entry",
    days: int | None = None,
    cohort_table: str | None = None,
    keep: int | None = None,
    max_change: float = Limits.max_change,
    max_missing: float = Limits.max_missing,
    force: bool = False,
    dry_run: bool = False,
) -> Publication:
    """Apply a model, by its run's id or its file, and publish those whom it flags.

    `population` is a study whose [cohort] is scored in place of the model's own.
    docs/scoring.md describes the other options.
    """
    timing = Timing(as_of, index, days)
    target = Target(cohort_id, cohort_table, keep, Limits(max_change, max_missing), force, dry_run)
    over = version_in_force(warehouse, target)
    loaded = load_model(model, warehouse)
    if population is None and index != "everyone":
        check_own_cohort(loaded.study, loaded.run_id)
    top = stored_counts(warehouse, loaded, cohort_id)
    with open_for_scoring(warehouse, timing.as_of) as cdm:
        cdm.require("observation_period", ENDS)
        scorer = Scorer(cdm, loaded, icd=population.icd if population else None)
        fitted, study = scorer.model, scorer.study
        entries = population_of(cdm, population or study, timing)
        rows = entries.rows
        probabilities, features = scorer.score(rows)
        scores = rows.assign(
            probability=probabilities,
            flagged=probabilities >= fitted.threshold,
            window_open=open_windows(cdm, rows, study.windows[fitted.window]),
            trained_on=scorer.trained_on(rows),
            person_trained_on=scorer.trained_on(rows, ["person_id"]),
        )
        about = {
            "action": "score",
            "study": study.name,
            "method": f"{fitted.method} {fitted.variant}".removesuffix(" plain"),
            "window": fitted.window,
            "threshold": fitted.threshold,
            "run_id": loaded.run_id,
            "model_digest": loaded.digest,
            "missing_share": float((features["entries"] == 0).mean()),
        }
        candidate = candidate_of(cdm, about, scores, longest_days(days, population, study))
        lost = []
        if top is not None and max_missing < 1:
            lost = list(loss_objections(Cdm(cdm.session, warehouse), loaded, top, target.limits))
        if timing.index != "entry" and study.windows[fitted.window][1] > 0:
            message = (
                f"The model reads days after the index date (window {fitted.window}), and there "
                "are none yet. Its probabilities are no forecast: train on a window that ends by 0."
            )
            cdm.note(Finding("warning", "model", message))
    drift = drift_by_domain(features, len(rows))
    objections = missing_objections(drift, len(rows), study.features.min_prevalence, target.limits)
    candidate = replace(candidate, drift=drift, objections=(*objections, *lost))
    return with_account(publish(warehouse, target, candidate, over), entries, cdm)
