"""What each threshold would flag, and the choice among them."""

import numpy as np
import pandas as pd

from omopfeat.evaluation.splits import Floats, Outcome
from omopfeat.study.training import Target, Threshold

_STEPS = 250


def sweep(outcome: Outcome, probability: Floats) -> pd.DataFrame:
    """`tp`, `fp`, `fn` and `tn` at each distinct probability as `threshold`, highest first."""
    levels, level = np.unique(-probability, return_inverse=True)
    tp = np.bincount(level, outcome.row_weights * outcome.y).cumsum()
    fp = np.bincount(level, outcome.row_weights * ~outcome.y).cumsum()
    return pd.DataFrame(
        {"threshold": -levels, "tp": tp, "fp": fp, "fn": tp[-1] - tp, "tn": fp[-1] - fp}
    )


def curve(outcome: Outcome, probability: Floats, threshold: float) -> pd.DataFrame:
    """The sweep, thinned to a size that does not grow with the data.

    It keeps both ends, the point in use, and the points on either side of each small step in
    recall or specificity. With up to 250 cases, that is every corner of the curve.
    """
    points = sweep(outcome, probability)
    keep = [np.array([0, len(points) - 1, (points["threshold"] >= threshold).sum() - 1])]
    for count in (points["tp"].to_numpy(), points["fp"].to_numpy()):
        reached = np.searchsorted(count, np.linspace(0, count[-1], _STEPS + 1))
        keep += [reached, reached - 1]
    return points.iloc[np.unique(np.concatenate(keep).clip(0))].reset_index(drop=True)


def expected_threshold(
    outcome: Outcome, probability: Floats, chance: Floats, rule: Threshold
) -> tuple[float, bool]:
    """As `choose_threshold`, with each row's `chance` of being a case in place of its label."""
    both = Outcome(
        np.repeat([True, False], len(chance)),
        np.tile(outcome.groups, 2),
        np.tile(outcome.row_weights, 2) * np.append(chance, 1 - chance),
    )
    return choose_threshold(both, np.tile(probability, 2), rule)


def choose_threshold(outcome: Outcome, probability: Floats, rule: Threshold) -> tuple[float, bool]:
    """The threshold that the rule picks, and whether it met the rule's target, if there is one."""
    if isinstance(rule, int | float):
        return float(rule), True
    levels, tp, fp, fn, tn = sweep(outcome, probability).to_numpy().T
    precision, recall, met = tp / (tp + fp), tp / (tp + fn), True
    if not isinstance(rule, Target):
        merit = 2 * tp / (2 * tp + fp + fn) if rule == "f1" else recall - fp / (fp + tn)
    elif rule.precision is None:
        merit = recall >= rule.recall
    else:
        met = bool(precision.max() >= rule.precision)
        merit = np.where(precision >= min(rule.precision, precision.max()), recall, -1)
    best = int(np.argmax(merit))
    # Halfway to the next probability flags the same rows, and leaves new ones room on both sides.
    level, below = levels[best], levels[min(best + 1, len(levels) - 1)]
    halfway = (level + below) / 2
    return float(halfway if halfway > below else level), met
