"""`evaluate-rule`: a rule's accuracy without labels, from a calibrated model's probabilities."""

import datetime
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from omopfeat.cdm import codesets
from omopfeat.cdm.people import to_frame
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY
from omopfeat.cohorts.rules import event_days
from omopfeat.cohorts.sources import DEFINITION, listed_rows
from omopfeat.errors import InputError
from omopfeat.evaluation.expected import calibration_error, expected_metrics
from omopfeat.evaluation.splits import Flags, Floats, Outcome
from omopfeat.findings import Finding
from omopfeat.results.store import reading
from omopfeat.study import Study
from omopfeat.study.cohort import Cohort
from omopfeat.study.windows import Window
from omopfeat.warehouse import Warehouse
from omopfeat.workflows import rule_caveats
from omopfeat.workflows.batches import open_for_scoring
from omopfeat.workflows.model import LoadedModel, ModelName, load_model
from omopfeat.workflows.publish_baseline import choice
from omopfeat.workflows.scored_population import Timing
from omopfeat.workflows.scoring import Scorer
from omopfeat.workflows.unseen import Unseen, find_unseen

ASSUMPTION = (
    "These estimates assume that the model is calibrated for these people, and that the rule knows "
    "nothing about who is a case that the model does not. A rule that knows more looks worse than "
    "it is."
)
EVER = "ever"


@dataclass(frozen=True, eq=False)
class RuleEvaluation:
    """`metrics` has `metric`, `value`, `ci_low` and `ci_high`. `intervals` says what those hold."""

    rule: str
    window: str
    population: str
    people: int
    flagged: int
    metrics: pd.DataFrame
    intervals: str
    attrition: pd.DataFrame
    findings: list[Finding]
    assumption: str = ASSUMPTION


def evaluate_rule(
    model: ModelName,
    warehouse: Warehouse,
    *,
    baseline: str | None = None,
    study: Study | None = None,
    cohort_table: str | None = None,
    cohort_id: int | None = None,
    window: str | None = None,
    population: Study | None = None,
    as_of: datetime.date | None = None,
    index: str = "entry",
    seed: int = 1,
) -> RuleEvaluation:
    """Estimate a rule's sensitivity, specificity and precision on people outside the training set.

    The rule is a `baseline` of `study`, which is by default the model's own, or else a cohort in
    `cohort_table`. docs/rule-evaluation.md describes the other options.
    """
    if baseline and cohort_table:
        raise InputError("A rule is a baseline or a cohort. Remove --baseline or --cohort-table.")
    if cohort_id is not None and not (cohort_table and abs(cohort_id) < 2**63):
        raise InputError("--cohort-id is a 64-bit id in a table. Check it, and add --cohort-table.")
    timing = Timing(as_of, index)
    loaded = load_model(model, warehouse)
    with open_for_scoring(warehouse, timing.as_of) as cdm:
        site = population or study
        scorer = Scorer(cdm, loaded, icd=site.icd if site else None)
        study, own = study or scorer.study, scorer.model.window
        # Another study can mean other days by the same name, which count only when it is named.
        models = {own: scorer.study.windows[own]}
        windows = {EVER: (-math.inf, math.inf), **models, **study.windows} if window else models
        window = choice(window or own, list(windows), "window")
        unseen = find_unseen(scorer, loaded, population, timing, seed)
        rows = unseen.entries.rows
        if cohort_table:
            rule = cohort_table + ("" if cohort_id is None else f", cohort {cohort_id}")
            cohort = Cohort(table=cohort_table, cohort_definition_id=cohort_id)
            flagged = _in_cohort(cdm, rows, cohort, windows[window])
        else:
            rule = choice(baseline, list(study.baselines), "baseline")
            flagged = _by_baseline(scorer, rows, study, rule, windows[window])
        probabilities, features = scorer.score(rows[KEY])

    findings = [*cdm.findings, *rule_caveats.of_model(loaded, windows[window], features)]
    if not flagged.any():
        message = f"The rule flags none of these people in the window {window}. Check --window."
        findings.append(Finding("warning", "cohort", message))
    weights = _stand_ins(unseen, loaded.study, findings)
    findings += rule_caveats.against_labels(scorer, rows, probabilities, flagged)
    calibration = _calibration(loaded, warehouse)
    intervals = (
        "The 95% intervals hold the sampling of people and the chance in who is a case"
        f"{', but not' if calibration is None else ', and'} the error of the model's calibration. "
        "They hold no bias from a broken assumption."
    )
    return RuleEvaluation(
        rule,
        window,
        unseen.population,
        len(rows),
        int(flagged.sum()),
        expected_metrics(probabilities, flagged, weights, calibration),
        intervals,
        unseen.entries.attrition_table(),
        findings,
    )


def _in_cohort(cdm: Cdm, rows: pd.DataFrame, cohort: Cohort, window: Window) -> Flags:
    table = cdm.catalog.named(str(cohort.table), "--cohort-table")
    if cohort.cohort_definition_id is None and DEFINITION in table.columns:
        raise InputError(f"{table} is a table of cohorts. Say which one with --cohort-id.")
    starts = to_frame(listed_rows(cdm, cohort, None)).dropna(subset=["person", "index_date"])
    if starts.empty:
        raise InputError(f"{cohort.table} has no rows of that cohort. Check --cohort-id.")
    message = (
        "A cohort table does not say which codes made it. Check that they are among the model's "
        "features, or the rule may look worse than it is."
    )
    cdm.note(Finding("warning", "codes", message))
    if cdm.as_of:
        starts = starts[starts["index_date"] <= pd.Timestamp(cdm.as_of)]
    starts = starts.astype({"person": "int64"}).set_index("person")["index_date"].rename("start")
    pairs = rows.join(starts, on="person_id", how="inner")
    inside = (pairs["start"] - pairs["index_date"]).dt.days.between(*window)
    return np.isin(rows["person_id"], pairs.loc[inside, "person_id"])


def _by_baseline(
    scorer: Scorer, rows: pd.DataFrame, study: Study, name: str, window: Window
) -> Flags:
    cdm, rule, people = scorer.cdm, study.baselines[name], rows["person_id"].to_numpy(np.int64)
    codes = codesets.resolve(cdm, study, [rule.codes], people)[rule.codes]
    for finding in rule_caveats.of_baseline(scorer, rule, codes, people):
        cdm.note(finding)
    days = event_days(cdm, rows, [window], matches=codesets.matches([codes]))
    return days[:, 0] >= rule.min_days


def _stand_ins(unseen: Unseen, study: Study, findings: list[Finding]) -> Floats:
    """Weights by which the run's held-out people stand for those it trained on, class by class.

    Training on noisy labels takes most of a rule's cases out of the population, and the rule would
    seem to miss far more of the rest.
    """
    labels = unseen.entries.rows["label"]
    weights = np.ones(len(labels))
    if unseen.trained is None:
        return weights
    is_random = not (study.gold or study.training.test_from)
    represented = lost = 0
    for label, count in unseen.trained["label"].value_counts().items():
        held_out = labels.isin([label]).to_numpy(bool)
        if is_random and held_out.any():
            weights[held_out] += count / held_out.sum()
            represented += count
        else:
            lost += count
    if represented:
        message = "The run's held-out people are weighted to stand for the {count} it trained on."
        findings.append(Finding("note", "cohort", message, int(represented)))
    if lost:
        message = (
            "No one stands for {count} people whom the model was trained on, so the estimates "
            "describe only the others. If those hold many of the rule's cases, its sensitivity is "
            "higher than is shown."
        )
        findings.append(Finding("warning", "cohort", message, int(lost)))
    return weights


def _calibration(loaded: LoadedModel, warehouse: Warehouse) -> Floats | None:
    """The error of a plain calibration, from the run's out-of-fold probabilities."""
    if loaded.run_entries is None or loaded.study.training.positive_unlabelled:
        return None
    with reading(warehouse) as store:
        assert store is not None  # the run came from it
        scored = store.read("prediction", run_id=loaded.run_id, split="cv")
    rows = scored[[*KEY, "probability"]].merge(loaded.run_entries, on=KEY)
    return (
        calibration_error(rows["probability"].to_numpy(), Outcome.of(rows)) if len(rows) else None
    )
