"""`score` and `publish-baseline`: from a model or a code rule to a published cohort."""

import datetime
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd

from omopfeat.cdm import codesets, vocabulary
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import Entries
from omopfeat.cohorts.rules import flag_baselines
from omopfeat.errors import EmptyCohortError, InputError, PublicationRefusedError
from omopfeat.findings import Finding
from omopfeat.results.guards import Limits, drift_by_domain, missing_objections
from omopfeat.results.history import Record
from omopfeat.results.publishing import Candidate, Publication, Target, publish, version_in_force
from omopfeat.study import Study
from omopfeat.study.section import suggest
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.model import ModelName, load_model
from omopfeat.workflows.scored_population import (
    ENDS,
    Timing,
    check_own_cohort,
    find_population,
    open_windows,
    periods,
)
from omopfeat.workflows.scoring import Scorer, open_for_scoring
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
        entries = _population(cdm, population or study, timing)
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
        candidate = _candidate(cdm, about, scores, _days(days, population, study))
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
    return _with_account(publish(warehouse, target, candidate, over), entries, cdm)


def publish_baseline(
    study: Study,
    warehouse: Warehouse,
    cohort_id: int,
    *,
    baseline: str | None = None,
    window: str | None = None,
    as_of: datetime.date | None = None,
    index: str = "entry",
    days: int | None = None,
    cohort_table: str | None = None,
    keep: int | None = None,
    max_change: float = Limits.max_change,
    force: bool = False,
    dry_run: bool = False,
) -> Publication:
    """Publish the entries that a baseline flags. A sole baseline or window needs no name."""
    baseline = choice(baseline, list(study.baselines), "baseline")
    window = choice(window, list(study.windows), "window")
    rule = study.baselines[baseline]
    one = {"baselines": {baseline: rule}, "windows": {window: study.windows[window]}}
    timing = Timing(as_of, index, days)
    target = Target(cohort_id, cohort_table, keep, Limits(max_change), force, dry_run)
    over = version_in_force(warehouse, target)
    with open_for_scoring(warehouse, timing.as_of) as cdm:
        cdm.require("observation_period", ENDS)
        entries = _population(cdm, study, timing)
        rows = entries.rows
        codes = codesets.resolve(cdm, study, [rule.codes], entries.people)
        scores = rows.assign(
            probability=np.nan,
            flagged=flag_baselines(cdm, study.model_copy(update=one), rows, codes)[
                baseline, window
            ],
            window_open=open_windows(cdm, rows, study.windows[window]),
        )
        about = {"action": "baseline", "study": study.name, "method": baseline, "window": window}
        candidate = _candidate(cdm, about, scores, _days(days, study))
    return _with_account(publish(warehouse, target, candidate, over), entries, cdm)


def _population(cdm: Cdm, study: Study, timing: Timing) -> Entries:
    """To a scheduler, a population that an ETL has emptied is a refusal, and no mistake."""
    try:
        return find_population(cdm, study, timing)
    except EmptyCohortError as error:
        raise PublicationRefusedError(f"{error} Nothing was published.") from None


def choice(name: str | None, known: list[str], kind: str) -> str:
    if not known:
        raise InputError(f"The study has no {kind}. Add one.")
    if name is None and len(known) > 1:
        raise InputError(f"The study has several {kind}s. Add --{kind}: {', '.join(known)}.")
    if name not in (None, *known):
        raise InputError(f"The study has no {kind} {name!r}. {suggest(str(name), known)}")
    return name or known[0]


def _days(option: int | None, *studies: Study | None) -> int | None:
    """The longest that an entry lasts: by the option, or else the first study that says."""
    given = [option, *(study.publish.days for study in studies if study)]
    return next((days for days in given if days is not None), None)


def _candidate(cdm: Cdm, about: Record, scores: pd.DataFrame, days: int | None) -> Candidate:
    counts = {
        "as_of_date": pd.Timestamp(cdm.as_of) if cdm.as_of else None,
        "omopfeat_version": version("omopfeat"),
        "entries": len(scores),
        "flagged": int(scores["flagged"].sum()),
        "open_windows": int(scores["window_open"].sum()),
    }
    cohort, unobserved = periods(cdm, scores[scores["flagged"]], days)
    about = about | counts | vocabulary.versions(cdm)
    return Candidate(about, cohort, scores, unobserved=unobserved)


def _with_account(publication: Publication, entries: Entries, cdm: Cdm) -> Publication:
    return replace(publication, attrition=entries.attrition_table(), findings=tuple(cdm.findings))
