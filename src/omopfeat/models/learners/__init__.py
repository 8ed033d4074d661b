"""Each kind of model: how its estimator is fitted, and turned into steps of plain numbers.

`MODELS` in `study/learners.py` is the one list of them.
"""

from functools import cache
from pkgutil import resolve_name

from omopfeat.models.learner import Learner
from omopfeat.study.learners import MODELS


@cache
def learner_of(method: str) -> Learner:
    """The learner of any model but the vote, which is made of the others."""
    learner: Learner = resolve_name(f"{__name__}.{MODELS[method].learner}")()
    return learner
