"""What a reader should know about a run's models and its split."""

from collections.abc import Iterator, Mapping

import numpy as np

from omopfeat.evaluation.metrics import Estimate, Method
from omopfeat.evaluation.splits import Outcome, Split
from omopfeat.findings import Finding
from omopfeat.models.fitted import Trained
from omopfeat.study.cnn import CNNSettings
from omopfeat.study.training import Training

_FEW_TEST_CASES = 20


def about_models(
    trained: Mapping[Method, Trained], test: Estimate, chosen: Method, training: Training
) -> Iterator[Finding]:
    for window in dict.fromkeys(key[1] for key, each in trained.items() if not len(each.kept)):
        models = {key: len(each.kept) for key, each in trained.items() if key[1] == window}
        empty = [f"{key[0]} {key[2]}" for key, features in models.items() if not features]
        which = "its models" if len(empty) == len(models) else f"these models ({'; '.join(empty)})"
        yield Finding(
            "warning",
            "model",
            f"Window {window} has no feature that is common enough for {which}, so they give "
            "everyone the same probability.",
        )
    if barred := [model for model in training.models if not training.can_be_saved(model)]:
        yield Finding(
            "note",
            "model",
            f"{' and '.join(barred)} cannot be chosen, since support vectors are patients' rows. "
            "To allow them into the model file, set share_patient_rows = true in "
            "[training.settings.rbf_svm].",
        )
    elif "rbf_svm" in training.models and chosen[0] in ("rbf_svm", "vote"):
        yield Finding(
            "warning",
            "model",
            "The chosen model holds patients' rows as support vectors, as the study allows. Treat "
            "its model file as patient-level data.",
        )
    scaling = CNNSettings(**training.settings.get("cnn", {})).scaling
    if "cnn" in training.models and chosen[0] in ("cnn", "vote") and scaling == "cell":
        yield Finding(
            "warning",
            "model",
            "With the paper's scaling, the model file holds the most days that anyone had of each "
            "code in each week, which can be one person's. Before sharing it, set "
            'scaling = "code" in [training.settings.cnn].',
        )
    if missed := [" ".join(key) for key, each in trained.items() if not each.target_met]:
        yield Finding(
            "note" if trained[chosen].target_met else "warning",
            "model",
            "No threshold reaches the target precision out of fold, so the most precise one is "
            f"used, for: {'; '.join(missed)}.",
        )
    if any(metric == "auroc" and low <= 0.5 for metric, _, low, _ in test.intervals()):
        yield Finding(
            "warning",
            "model",
            "The chosen model is not clearly better than chance: the interval of its test AUROC "
            "reaches down to 0.5.",
        )


def about_split(outcome: Outcome, split: Split, min_prevalence: float) -> Iterator[Finding]:
    if split.rounds:
        choice = (
            "With no development set, thresholds come from the probabilities alone, and the "
            "chosen model is the first listed, not the best."
            if split.test.all()
            else "The development set (cv) gave the calibration, thresholds and choice of model."
        )
        yield Finding(
            "note",
            "model",
            f"The test figures pool {len(split.rounds)} folds, each scored by fits that did not "
            f"see it. {choice} The model file is trained on everyone.",
        )
    elif unused := len(outcome.y) - len(split.train) - int(split.test.sum()):
        yield Finding(
            "note",
            "cohort",
            "Entries from test_from on are neither trained on nor tested if their person or "
            "matched set also has an earlier one: {count}.",
            unused,
        )
    cases = len(np.unique(outcome.groups[split.test & outcome.y]))
    if cases < _FEW_TEST_CASES:
        yield Finding(
            "warning",
            "model",
            "The test set's metrics and their intervals are rough, with so few cases in it: "
            "{count}.",
            cases,
        )
    if outcome.y[split.train].mean() < min_prevalence:
        yield Finding(
            "warning",
            "model",
            f"Cases are rarer than min_prevalence ({min_prevalence}), so the filter drops any "
            "feature that only cases have. Lower min_prevalence in [features].",
        )
