"""Train every model of a study, choose one, and compare them with the baselines."""

import json
from collections.abc import Mapping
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
from omopfeat.evaluation.splits import Flags, Floats, Outcome, Positions, Split
from omopfeat.evaluation.thresholds import curve
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.findings import Finding
from omopfeat.models.caveats import about_models, about_split
from omopfeat.models.design import train_and_test
from omopfeat.models.fitted import FittedModel, Trained
from omopfeat.models.predictors import Predictors, separating
from omopfeat.models.preparation import MIN_CELL_COUNT
from omopfeat.models.training import completed
from omopfeat.progress import step
from omopfeat.study.training import Training


@dataclass(frozen=True, eq=False)
class Comparison:
    """A study's results. Each table starts with `method`, `window` and `variant`."""

    metrics: pd.DataFrame
    differences: pd.DataFrame
    models: pd.DataFrame
    curves: pd.DataFrame
    predictions: pd.DataFrame
    """Every model's for the test rows, and the chosen one's out of fold too."""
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
    min_cell_count: int = MIN_CELL_COUNT,
) -> Comparison:
    """Learn from the training rows alone, then measure models and baselines on the test rows."""
    matrices = {
        window: completed(matrix, split, training, min_prevalence)
        for window, matrix in matrices.items()
    }
    tested = train_and_test(matrices, outcome, split, training, min_prevalence, min_cell_count)
    trained = tested.models
    rows = {"cv": split.scored, "test": np.flatnonzero(split.test)}
    scores = {"cv": {key: each.out_of_fold for key, each in trained.items()}, "test": tested.test}
    if split.test.all():
        del rows["cv"]
    predicted = {
        name: {key: Prediction(scores[name][key], trained[key].model.threshold) for key in trained}
        for name in rows
    }

    def measure_on(name: str) -> dict[Method, Estimate]:
        flags = rules({key: flagged[rows[name]] for key, flagged in baselines.items()})
        known = outcome[rows[name]]
        return measure(known, predicted[name] | flags, training.bootstraps, training.seed)

    with step("Comparing the models"):
        estimates = {name: measure_on(name) for name in rows}
        cv = {key: estimates["cv"][key]["auprc"] if "cv" in rows else np.nan for key in trained}
        chosen = _choose(trained, cv, training)
        predictors = {
            window: Predictors.describe(matrix, outcome, split.train, models)
            for window, matrix in matrices.items()
            if (models := [each for each in trained.values() if each.model.window == window])
        }
        metrics = _metrics(estimates, outcome, baselines, training)
        if training.feature_sets:
            metrics = pd.concat([metrics, _mean_aurocs(estimates, trained)], ignore_index=True)
        return Comparison(
            metrics=metrics,
            differences=_differences(estimates["test"], trained, baselines, chosen),
            models=_models(trained, predictors, cv, chosen),
            curves=_stack(
                {
                    key: curve(outcome[split.test], np.asarray(each.probability), each.threshold)
                    for key, each in predicted["test"].items()
                }
            ),
            predictions=_predictions(predicted, rows, chosen),
            importances=_importances(trained, predictors),
            chosen=trained[chosen].model,
            findings=[
                *tested.findings,
                *separating(predictors),
                *about_models(trained, estimates["test"][chosen], chosen, training),
                *about_split(outcome, split, min_prevalence),
            ],
        )


def _choose(
    trained: Mapping[Method, Trained], auprc: Mapping[Method, float], training: Training
) -> Method:
    """The first model with the best out-of-fold AUPRC, among those that may be chosen."""
    eligible = [
        key
        for key, each in trained.items()
        if len(each.kept)
        and training.can_be_saved(key[0])
        and (training.choose_from is None or key[1] in training.choose_from)
    ]
    if not eligible:
        raise InputError(
            "No feature is left to train on in any window that a model can be chosen from. "
            "Widen the windows, add domains, or lower min_prevalence in [features]."
        )
    return max(eligible, key=lambda key: np.nan_to_num(auprc[key]))


def _importances(
    trained: Mapping[Method, Trained], predictors: Mapping[str, Predictors]
) -> pd.DataFrame:
    frames = {key: predictors[key[1]].top(each) for key, each in trained.items()}
    for (method, window, variant), each in trained.items():
        if method == "cnn":
            frames["odds_ratio", window, variant] = predictors[window].by_odds(each)
        if each.ranking and (key := (each.ranking.method, window, variant)) not in frames:
            frames[key] = predictors[window].ranked(each.ranking)
    return _stack(frames)


def _mean_aurocs(
    estimates: Mapping[str, Mapping[Method, Estimate]], trained: Mapping[Method, Trained]
) -> pd.DataFrame:
    """The AUROC of each variant, averaged over the models that it gives any feature to."""
    draws: dict[tuple[str, ...], list[Floats]] = {}
    for key, each in trained.items():
        for name in estimates if len(each.kept) and key[0] != "vote" else ():
            draws.setdefault(("mean", *key[1:], name), []).append(estimates[name][key].draws)
    means = {key: Estimate(np.mean(each, axis=0)) for key, each in draws.items()}
    return table(means, [*METHOD, "split"]).query("metric == 'auroc'")


def _stack(frames: Mapping[Method, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=METHOD).reset_index(METHOD).reset_index(drop=True)


def _metrics(
    estimates: Mapping[str, Mapping[Method, Estimate]],
    outcome: Outcome,
    baselines: Mapping[tuple[str, str], Flags],
    training: Training,
) -> pd.DataFrame:
    by_split = {
        (*key, name): estimates[name][key] for key in estimates["test"] for name in estimates
    }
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
    trained: Mapping[Method, Trained],
    predictors: Mapping[str, Predictors],
    auprc: Mapping[Method, float],
    chosen: Method,
) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip(METHOD, key, strict=True))
        | {
            "threshold": each.model.threshold,
            "features": len(predictors[key[1]].features(each)),
            "cv_auprc": auprc[key],
            "chosen": key == chosen,
            "settings": json.dumps(each.settings),
        }
        for key, each in trained.items()
    )


def _predictions(
    predicted: Mapping[str, Mapping[Method, Prediction]],
    rows: Mapping[str, Positions],
    chosen: Method,
) -> pd.DataFrame:
    def of(key: Method) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame({"row": rows[name], "split": name, "probability": each[key].probability})
            for name, each in predicted.items()
            if name == "test" or key == chosen
        ).sort_values("row")

    return _stack({key: of(key) for key in predicted["test"]})
