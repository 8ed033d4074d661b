"""Signs that a model's probabilities are no fair judge of a rule."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from omopfeat.cdm.codesets import ResolvedCodes
from omopfeat.cohorts.entries import KEY
from omopfeat.evaluation.expected import surprise
from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.findings import Finding
from omopfeat.results.guards import Limits
from omopfeat.study import Baseline
from omopfeat.study.windows import Window
from omopfeat.workflows.model import LoadedModel
from omopfeat.workflows.scoring import Scorer, exclusions

UNKNOWN_RECORDS = 0.05  # the share of a rule's records that the model may lack without a warning
SURPRISING = 3  # standard deviations


def of_baseline(
    scorer: Scorer, rule: Baseline, codes: ResolvedCodes, people: np.ndarray
) -> Iterator[Finding]:
    if (share := _unknown_share(scorer, codes, people)) > UNKNOWN_RECORDS:
        message = (
            f"{share:.0%} of the rule's records have codes that are not among the model's "
            "features. The rule probably knows more, and then looks worse than it is."
        )
        yield Finding("warning", "codes", message)
    if rule.min_days > 1 and scorer.study.features.count == "present":
        message = "The rule counts days and the model does not, so the rule may know more."
        yield Finding("warning", "codes", message)


def _unknown_share(scorer: Scorer, codes: ResolvedCodes, people: np.ndarray) -> float:
    """The share of a code set's records that no feature of the model counts."""
    columns = scorer.model.columns.dropna(subset="concept_id")
    known = set(zip(columns["domain"], columns["concept_id"], strict=True))
    excluded = {
        (coding.domain, coding.key)
        for each in exclusions(scorer.cdm, scorer.study, people).values()
        for coding in each.routes
    }
    unknown = sum(
        coding.records
        for coding in codes.routes
        if (coding.domain, coding.concept_id) not in known
        or (coding.domain, coding.key) in excluded
    )
    return unknown / max(sum(coding.records for coding in codes.routes), 1)


def of_model(loaded: LoadedModel, window: Window, features: pd.DataFrame) -> Iterator[Finding]:
    study = loaded.study
    first, last = study.windows[loaded.file.model.window]
    messages = []
    if window[0] < first or window[1] > last:
        messages.append("The rule reads days outside the model's window, and so may know more.")
    if "recalibrated_from" in loaded.file.provenance:
        messages.append(
            "The model was recalibrated. The estimates are against those labels, and the people "
            "who had them are not left out."
        )
    else:
        if study.label_kind != "gold":
            truth = "those labels, and not the phenotype"
            if study.training.positive_unlabelled:
                truth = "the phenotype only if the labelled cases are a random share of all cases"
            messages.append(
                f"The model was calibrated on labels of the kind {study.label_kind!r}, which no "
                f"one confirmed. Its probabilities, and so these estimates, are of {truth}."
            )
        if study.cohort.is_sampled and not study.cohort.controls.weights:
            messages.append(
                "The model was calibrated in-sample, on cases and controls without weights, so its "
                "probabilities are too high for a population. Train with controls.weights = true."
            )
    if (missing := (features["entries"] == 0).mean()) > Limits.max_missing:
        messages.append(
            f"Nobody here has {missing:.0%} of the model's features, so it may not be calibrated "
            "for these people."
        )
    return (Finding("warning", "model", message) for message in messages)


def against_labels(
    scorer: Scorer, rows: pd.DataFrame, probabilities: Floats, flagged: Flags
) -> Iterator[Finding]:
    """Test the assumption on those entries that the run held out with a gold label."""
    study = scorer.study
    if scorer.run_entries is None or (study.gold_study or study).label_kind != "gold":
        return
    tested = scorer.run_entries[scorer.run_entries["split"] == "test"]
    labels = rows[KEY].merge(tested.astype(rows[KEY].dtypes), "left", KEY)["label"]
    for verb, side in (("flags", flagged), ("does not flag", ~flagged)):
        among = side & labels.notna().to_numpy()
        cases = labels[among].to_numpy(bool)
        if abs(surprise(probabilities[among], cases)) > SURPRISING:
            message = (
                f"The assumption fails: of the held-out people whom the rule {verb}, {{count}} are "
                f"cases, where the model expects {probabilities[among].sum():,.0f}. Prefer the "
                "rule's metrics on those labels, from `omopfeat validate`."
            )
            yield Finding("warning", "model", message, int(cases.sum()))
