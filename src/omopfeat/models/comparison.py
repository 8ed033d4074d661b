"""Train every model of a study, choose one, and compare them with the baselines."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from omopfeat.errors import InputError
from omopfeat.evaluation.metrics import (
    METHOD,
    Estimate,
    Method,
    Prediction,
    measure,
    metrics_table,
    rules,
    table,
)
from omopfeat.evaluation.splits import Flags, Outcome, Positions, Split
from omopfeat.evaluation.thresholds import curve
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.findings import Finding
from omopfeat.models.fitted import FittedModel
from omopfeat.models.predictors import Predictors, separating
from omopfeat.models.training import Trained, train
from omopfeat.models.unlabelled import correct
from omopfeat.progress import step
from omopfeat.study.training import Training

_FEW_TEST_CASES = 20


@dataclass(frozen=True, eq=False)
class Comparison:
    """A study's results. Each table starts with `method`, `window` and `variant`."""

    metrics: pd.DataFrame
    differences: pd.DataFrame
    models: pd.DataFrame
    curves: pd.DataFrame
    predictions: pd.DataFrame
    importances: pd.DataFrame
    chosen: FittedModel
    findings: list[Finding]


def compare(
    matrices: Mapping[str, FeatureMatrix],
    outcome: Outcome,
    split: Split,
    baselines: Mapping[tuple[str, str], Flags],
    training: Training,
    min_prevalence: float,
    min_cell_count: int = 5,
) -> Comparison:
    """Learn from the training rows alone, then measure models and baselines on the test rows."""
    trained = _train_all(matrices, outcome, split, training, min_prevalence)
    notes = []
    if training.positive_unlabelled:
        trained, note = correct(trained, outcome[split.train], training)
        notes.append(note)
    rows = {"cv": split.train, "test": np.flatnonzero(split.test)}
    predicted: dict[str, dict[Method, Prediction]] = {"cv": {}, "test": {}}
    with step("Comparing the models"):
        for key, each in trained.items():
            X = matrices[each.model.window].X[rows["test"]][:, each.kept]
            predicted["cv"][key] = Prediction(each.out_of_fold, each.model.threshold)
            predicted["test"][key] = Prediction(each.model.predict(X), each.model.threshold)

        def measure_on(name: str) -> dict[Method, Estimate]:
            flags = rules({key: flagged[rows[name]] for key, flagged in baselines.items()})
            known = outcome[rows[name]]
            return measure(known, predicted[name] | flags, training.bootstraps, training.seed)

        estimates = {name: measure_on(name) for name in rows}
        chosen = _choose(trained, estimates["cv"], training)
        predictors = {
            window: Predictors.describe(matrix, outcome, split.train, models)
            for window, matrix in matrices.items()
            if (models := [each for each in trained.values() if each.model.window == window])
        }
        return Comparison(
            metrics=_metrics(estimates, outcome, baselines, training),
            differences=_differences(estimates["test"], trained, baselines, chosen),
            models=_models(trained, estimates["cv"], chosen),
            curves=_stack(
                {
                    key: curve(outcome[split.test], np.asarray(each.probability), each.threshold)
                    for key, each in predicted["test"].items()
                }
            ),
            predictions=_predictions(predicted, rows),
            importances=_stack({key: predictors[key[1]].top(trained[key]) for key in trained}),
            chosen=trained[chosen].model,
            findings=[
                *notes,
                *separating(predictors),
                *_model_findings(trained, estimates["test"][chosen], chosen),
                *_size_findings(outcome, split, min_prevalence),
            ],
        )


def _train_all(
    matrices: Mapping[str, FeatureMatrix],
    outcome: Outcome,
    split: Split,
    training: Training,
    min_prevalence: float,
) -> dict[Method, Trained]:
    jobs = [(window, variant) for window in matrices for variant in training.variants_in(window)]
    trained: dict[Method, Trained] = {}
    with step("Training models", len(jobs) * len(training.models)) as done:
        for window, variant in jobs:
            try:
                models = train(
                    matrices[window],
                    window,
                    variant,
                    outcome,
                    split,
                    training,
                    min_prevalence,
                    done,
                )
            except MemoryError:
                raise InputError(
                    f"Training ran out of memory in window {window!r} ({variant}). Raise "
                    "min_prevalence, lower folds, or use a smaller cohort."
                ) from None
            trained |= {(each.model.method, window, variant): each for each in models}
    return trained


def _choose(
    trained: Mapping[Method, Trained], cv: Mapping[Method, Estimate], training: Training
) -> Method:
    """The first model with the best out-of-fold AUPRC, among the windows to choose from."""
    eligible = [
        key
        for key, each in trained.items()
        if len(each.kept) and (training.choose_from is None or key[1] in training.choose_from)
    ]
    if not eligible:
        raise InputError(
            "No feature is left to train on in any window that a model can be chosen from. "
            "Widen the windows, add domains, or lower min_prevalence in [features]."
        )
    return max(eligible, key=lambda key: cv[key]["auprc"])


def _stack(frames: Mapping[Method, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=METHOD).reset_index(METHOD).reset_index(drop=True)


def _metrics(
    estimates: Mapping[str, Mapping[Method, Estimate]],
    outcome: Outcome,
    baselines: Mapping[tuple[str, str], Flags],
    training: Training,
) -> pd.DataFrame:
    by_split = {(*key, name): estimates[name][key] for key in estimates["cv"] for name in estimates}
    everyone = metrics_table(outcome, rules(baselines), "all", training)
    return pd.concat([table(by_split, [*METHOD, "split"]), everyone], ignore_index=True)


def _differences(
    test: Mapping[Method, Estimate],
    trained: Mapping[Method, Trained],
    baselines: Mapping[tuple[str, str], Flags],
    chosen: Method,
) -> pd.DataFrame:
    pairs = {
        (*key, baseline, window): test[key] - test[baseline, window, "plain"]
        for key in trained
        for baseline, window in baselines
        if window == key[1] or key == chosen
    }
    return table(pairs, [*METHOD, "baseline", "baseline_window"])


def _models(
    trained: Mapping[Method, Trained], cv: Mapping[Method, Estimate], chosen: Method
) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip(METHOD, key, strict=True))
        | {
            "threshold": each.model.threshold,
            "features": len(each.kept),
            "cv_auprc": cv[key]["auprc"],
            "chosen": key == chosen,
            "settings": json.dumps(each.settings),
        }
        for key, each in trained.items()
    )


def _predictions(
    predicted: Mapping[str, Mapping[Method, Prediction]], rows: Mapping[str, Positions]
) -> pd.DataFrame:
    def of(key: Method) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame({"row": rows[name], "split": name, "probability": each[key].probability})
            for name, each in predicted.items()
        ).sort_values("row")

    return _stack({key: of(key) for key in predicted["cv"]})


def _model_findings(
    trained: Mapping[Method, Trained], test: Estimate, chosen: Method
) -> Iterator[Finding]:
    for window in dict.fromkeys(key[1] for key, each in trained.items() if not len(each.kept)):
        yield Finding(
            "warning",
            "model",
            f"Window {window} has no feature that is common enough, so its models give everyone "
            "the same probability.",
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


def _size_findings(outcome: Outcome, split: Split, min_prevalence: float) -> Iterator[Finding]:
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
