"""A rule's accuracy when each person counts as a case by their probability, as in PheValuator."""

import numpy as np
import pandas as pd
from scipy import special, stats

from omopfeat.evaluation.splits import Flags, Floats, Outcome

TRUE_POSITIVE, FALSE_POSITIVE, FALSE_NEGATIVE, TRUE_NEGATIVE = np.eye(4)
RATIOS = {
    "sensitivity": (TRUE_POSITIVE, TRUE_POSITIVE + FALSE_NEGATIVE),
    "specificity": (TRUE_NEGATIVE, TRUE_NEGATIVE + FALSE_POSITIVE),
    "precision": (TRUE_POSITIVE, TRUE_POSITIVE + FALSE_POSITIVE),
    "npv": (TRUE_NEGATIVE, TRUE_NEGATIVE + FALSE_NEGATIVE),
    "prevalence": (TRUE_POSITIVE + FALSE_NEGATIVE, np.ones(4)),
}
"""The cells of the confusion matrix above and below each metric's line."""


def expected_metrics(
    probabilities: Floats,
    flagged: Flags,
    weights: Floats | None = None,
    calibration: Floats | None = None,
) -> pd.DataFrame:
    """Each `metric` with its `value`, `ci_low` and `ci_high`, for one row a person.

    The 95% intervals hold the sampling of people, the chance in who is a case given the
    probabilities and, with the covariance from `calibration_error`, the error of the calibration.
    Their variances add up by the delta method.
    """
    p, weights = probabilities, np.ones(len(flagged)) if weights is None else weights
    cells = np.column_stack([p * flagged, (1 - p) * flagged, p * ~flagged, (1 - p) * ~flagged])
    totals, squares = weights @ cells, weights**2 @ cells
    # How the cases on each side of the rule move with the calibration's offset and slope.
    inside, outside = (weights * p * (1 - p) * np.array([flagged, ~flagged])) @ _line(p)
    moves = np.array([inside, -inside, outside, -outside])
    rows = []
    for metric, (above, below) in RATIOS.items():
        if not (denominator := totals @ below):
            rows.append((metric, np.nan, np.nan, np.nan))
            continue
        value = min(float(totals @ above / denominator), 1.0)
        influence = (above - value * below) / denominator
        variance = squares @ influence**2
        if calibration is not None:
            variance += influence @ moves @ calibration @ moves.T @ influence
        # Korn and Graubard: an exact interval for the simple sample that is as precise as this.
        size = (
            value * (1 - value) / variance if 0 < value < 1 else denominator**2 / (squares @ below)
        )
        low = stats.beta.ppf(0.025, value * size, (1 - value) * size + 1) if value > 0 else 0
        high = stats.beta.ppf(0.975, value * size + 1, (1 - value) * size) if value < 1 else 1
        rows.append((metric, value, low, high))
    return pd.DataFrame(rows, columns=["metric", "value", "ci_low", "ci_high"])


def calibration_error(probabilities: Floats, outcome: Outcome) -> Floats:
    """The sandwich covariance of the offset and slope that were fitted to give these
    probabilities, on the scale of their log-odds."""
    p, weights, line = probabilities, outcome.row_weights, _line(probabilities)
    inverse = np.linalg.pinv(line.T * (weights * p * (1 - p)) @ line)
    _, group = np.unique(outcome.groups, return_inverse=True)
    errors = np.array([np.bincount(group, weights * (outcome.y - p) * each) for each in line.T])
    return np.asarray(inverse @ errors @ errors.T @ inverse)


def surprise(probabilities: Floats, labels: Flags) -> float:
    """By how many standard deviations there are more cases than the probabilities expect."""
    spread = np.sqrt((probabilities * (1 - probabilities)).sum())
    # Half a case is the correction for continuity; the 1 keeps a single rare case from counting.
    excess = labels.sum() - probabilities.sum()
    return float(np.sign(excess) * max(abs(excess) - 0.5, 0) / max(spread, 1))


def _line(probabilities: Floats) -> Floats:
    log_odds = special.logit(probabilities.clip(1e-15, 1 - 1e-15))
    return np.column_stack([np.ones(len(log_odds)), log_odds])
