"""Learning from cases and unlabelled entries, after Elkan and Noto (KDD 2008).

If the labelled cases are a random share c of all cases, the chance of a label is c times the
chance of being a case. A model of the labels then ranks cases rightly, and only its calibration
and threshold need correcting.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from omopfeat.evaluation.metrics import Method
from omopfeat.evaluation.splits import Floats, Outcome
from omopfeat.evaluation.thresholds import expected_threshold
from omopfeat.findings import Finding
from omopfeat.models.calibration import calibrate
from omopfeat.models.fitted import Trained
from omopfeat.study.training import Training

# The best of many cuts is taken, so without these two a lucky run at the very top would win.
_Z = 3.0  # standard errors, at their largest
_LEAST_COVERED = 0.25  # of the labelled cases


def correct(
    trained: Mapping[Method, Trained], known: Outcome, training: Training
) -> tuple[dict[Method, Trained], Finding]:
    """The models, calibrated and cut for all cases. They share one label frequency."""
    scores = (each.score for each in trained.values())
    frequency = training.label_frequency or label_frequency(known, scores)

    def corrected(each: Trained) -> Trained:
        sigmoid = calibrate(each.score, known, frequency)
        probability = sigmoid(each.score)
        missed = (1 - frequency) * probability
        chance = np.where(known.y, 1, missed / np.maximum(missed + 1 - probability, 1e-300))
        threshold, met = expected_threshold(known, probability, chance, training.threshold)
        pipeline = (*each.model.pipeline[:-1], sigmoid)
        model = replace(each.model, pipeline=pipeline, threshold=threshold)
        return replace(each, model=model, target_met=met)

    finding = _describe(known, frequency, training.label_frequency is not None)
    return {key: corrected(each) for key, each in trained.items()}, finding


def label_frequency(outcome: Outcome, scores: Iterable[Floats]) -> float:
    """The share of labels among the surest cases, by the out-of-fold scores of any model.

    That is the top of a ranking, cut where the share's lower confidence bound is highest. The mean
    probability of the labelled cases would be right only if the classes did not overlap at all.
    """
    _, group, sizes = np.unique(outcome.groups, return_inverse=True, return_counts=True)
    weights, best = outcome.row_weights, []
    for score in scores:
        _, level = np.unique(-score, return_inverse=True)
        # A person's entries may all say the same, so together they count as one observation.
        total, labelled, squares = (
            np.bincount(level, each).cumsum()
            for each in (weights, weights * outcome.y, weights**2 * sizes[group])
        )
        share = labelled / total
        bound = share - _Z * np.sqrt(squares) / (2 * total)
        bound[labelled < _LEAST_COVERED * labelled[-1]] = -np.inf
        best.append((bound.max(), share[bound.argmax()]))
    return float(max(best)[1])


def _describe(outcome: Outcome, frequency: float, given: bool) -> Finding:
    prevalence = min(1, np.average(outcome.y, weights=outcome.row_weights) / frequency)
    source = (
        "as the study says"
        if given
        else "estimated out of fold among the highest scores, which is too low if some of those "
        "are not cases"
    )
    return Finding(
        "note",
        "model",
        f"Positive-unlabelled correction: {frequency:.0%} of cases have the label ({source}), so "
        f"{prevalence:.1%} of entries are cases. This assumes that labelled cases are like the "
        "others. Probabilities and thresholds refer to all cases. Metrics against these labels "
        "count a case without one as a false positive, and so understate precision.",
    )
