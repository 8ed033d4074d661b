"""Train all of a study's models, and score each test row with fits that never saw it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from omopfeat.errors import InputError
from omopfeat.evaluation.metrics import Method
from omopfeat.evaluation.splits import Floats, Outcome, Split
from omopfeat.evaluation.thresholds import expected_threshold
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.findings import Finding
from omopfeat.models.fitted import Trained
from omopfeat.models.inputs import check_sets
from omopfeat.models.training import methods_in, train
from omopfeat.models.unlabelled import correct
from omopfeat.progress import step
from omopfeat.study.training import Training


@dataclass(frozen=True, eq=False)
class Tested:
    models: dict[Method, Trained]
    test: dict[Method, Floats]  # a probability for each test row
    findings: list[Finding]


def train_and_test(
    matrices: Mapping[str, FeatureMatrix],
    outcome: Outcome,
    split: Split,
    training: Training,
    min_prevalence: float,
    min_cell_count: int,
) -> Tested:
    check_sets(training.feature_sets, [matrix.columns for matrix in matrices.values()])
    jobs = [(window, variant) for window in matrices for variant in training.variants_in(window)]
    held_out: dict[Method, Floats] = {}

    def fit(part: Split, done: Callable[[], None]) -> tuple[dict[Method, Trained], list[Finding]]:
        models: dict[Method, Trained] = {}
        for window, variant in jobs:
            given = (outcome, part, training, min_prevalence, done, min_cell_count)
            try:
                trained = train(matrices[window], window, variant, *given)
            except MemoryError:
                raise InputError(
                    f"Training ran out of memory in window {window!r} ({variant}). Raise "
                    "min_prevalence, lower folds, or use a smaller cohort."
                ) from None
            models |= {(each.model.method, window, variant): each for each in trained}
        if not training.positive_unlabelled:
            return models, []
        models, finding = correct(models, outcome[part.scored], training)
        return models, [finding]

    def score(models: Mapping[Method, Trained], part: Split) -> None:
        rows = np.flatnonzero(part.test)
        X = {window: matrix.X[rows] for window, matrix in matrices.items()}
        for key, each in models.items():
            probability = held_out.setdefault(key, np.full(len(outcome.y), np.nan))
            probability[rows] = each.model.predict(X[key[1]][:, each.kept])

    fits = sum(len(methods_in(variant, training)) for _, variant in jobs)
    with step("Training models", fits * (len(split.rounds) + 1)) as done:
        models, findings = fit(split, done)
        for part in split.rounds:
            score(fit(part, done)[0], part)
        if not split.rounds:
            score(models, split)
    test = {key: probability[split.test] for key, probability in held_out.items()}
    if split.test.all():
        models = {key: _blind(each, test[key], outcome, training) for key, each in models.items()}
    return Tested(models, test, findings)


def _blind(trained: Trained, probability: Floats, outcome: Outcome, training: Training) -> Trained:
    """The model with a threshold that reads no label, since every label is there to judge it."""
    threshold, met = expected_threshold(outcome, probability, probability, training.threshold)
    return replace(trained, model=replace(trained.model, threshold=threshold), target_met=met)
