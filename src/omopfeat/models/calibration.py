"""From out-of-fold scores to probabilities."""

import numpy as np
from scipy import optimize, special

from omopfeat.evaluation.splits import Floats, Outcome
from omopfeat.models.steps import Sigmoid


def calibrate(score: Floats, outcome: Outcome) -> Sigmoid:
    """Platt's sigmoid. Its slope stays positive, so that it never changes a ranking."""
    return _fit(score, outcome, (1e-3, 1e3))[0]


def log_loss(score: Floats, outcome: Outcome) -> float:
    """The scores' log-loss once shifted to the real prevalence, which resampling moves."""
    return _fit(score, outcome, (1, 1))[1]


def _fit(score: Floats, outcome: Outcome, slopes: tuple[float, float]) -> tuple[Sigmoid, float]:
    y, weights = outcome.y, outcome.row_weights / outcome.row_weights.sum()
    # Platt's targets stop just short of 0 and 1, so that separable classes have a finite answer.
    target = np.where(y, 1 - 1 / (y.sum() + 2), 1 / ((~y).sum() + 2))
    centre = float(np.average(score, weights=weights))
    centred = score - centre

    def loss(line: Floats) -> tuple[float, Floats]:
        z = line[0] * centred + line[1]
        error = weights * (special.expit(z) - target)
        gradient = np.array([(error * centred).sum(), error.sum()])
        return (weights * (np.logaddexp(0, z) - target * z)).sum(), gradient

    start = [1, special.logit((weights * target).sum())]
    best = optimize.minimize(loss, start, jac=True, bounds=[slopes, (None, None)], tol=1e-12)
    slope, offset = map(float, best.x)
    return Sigmoid(slope, offset - slope * centre), float(best.fun)
