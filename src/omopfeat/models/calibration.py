"""From out-of-fold scores to probabilities."""

import numpy as np
from scipy import optimize, special

from omopfeat.evaluation.splits import Floats, Outcome
from omopfeat.models.steps import Sigmoid

_SLOPES = (1e-3, 1e3)


def calibrate(score: Floats, outcome: Outcome, label_frequency: float = 1) -> Sigmoid:
    """Platt's sigmoid. Its slope stays positive, so that it never changes a ranking.

    If only a share of the cases have the label, that share of the sigmoid is fitted to the labels.
    """
    return _fit(score, outcome, _SLOPES, label_frequency)[0]


def log_loss(score: Floats, outcome: Outcome, log_odds: bool = True) -> float:
    """The scores' log-loss once shifted to the real prevalence, which resampling moves.

    Scores that are not `log_odds` are scaled too.
    """
    return _fit(score, outcome, (1, 1) if log_odds else _SLOPES)[1]


def _fit(
    score: Floats, outcome: Outcome, slopes: tuple[float, float], ceiling: float = 1
) -> tuple[Sigmoid, float]:
    y, weights = outcome.y, outcome.row_weights / outcome.row_weights.sum()
    # Platt's targets stop just short of 0 and 1, so that separable classes have a finite answer.
    target = np.where(y, 1 - 1 / (y.sum() + 2), 1 / ((~y).sum() + 2))
    centre = float(np.average(score, weights=weights))
    centred = score - centre

    def loss(line: Floats) -> tuple[float, Floats]:
        z = line[0] * centred + line[1]
        losses, case = np.logaddexp(0, z) - target * z, target
        if ceiling < 1:  # an entry without the label can be a case too
            missed = z + np.log1p(-ceiling)
            losses -= (1 - target) * np.logaddexp(0, missed)
            case = target + (1 - target) * special.expit(missed)
        error = weights * (special.expit(z) - case)
        return (weights * losses).sum(), np.array([(error * centred).sum(), error.sum()])

    start = [1, special.logit((weights * target).sum())]
    best = optimize.minimize(loss, start, jac=True, bounds=[slopes, (None, None)], tol=1e-12)
    slope, offset = map(float, best.x)
    return Sigmoid(slope, offset - slope * centre), float(best.fun)
