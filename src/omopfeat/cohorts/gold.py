"""The attrition of a study with [gold]: two cohorts' steps in one list, and apart again.

Stored runs hold these reasons, and their reports hide counts by them, so their wording must stay.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

RESERVED = "In the gold cohort"
"""Why the study's own cohort leaves a person out."""
_FIRST = "Entries in the gold cohort"
_SUM = "Training and gold entries together"


class Step(NamedTuple):
    reason: str
    removed: int
    remaining: int


def joined(
    own: Sequence[tuple[str, int, int]], gold: Sequence[tuple[str, int, int]], total: int
) -> tuple[Step, ...]:
    """The steps of the study's own cohort, those of the gold one, and their `total`."""
    first, *later = map(Step._make, gold)
    return (
        *map(Step._make, own),
        first._replace(reason=_FIRST),
        *(Step(f"Gold: {why[0].lower()}{why[1:]}", out, left) for why, out, left in later),
        Step(_SUM, 0, total),
    )


def parted(steps: Iterable[Step]) -> tuple[list[Step], list[Step]]:
    """What `joined` was given. Without [gold], all the steps are the study's own."""
    steps = list(steps)
    reasons = [step.reason for step in steps]
    if _FIRST not in reasons:
        return steps, []
    start = reasons.index(_FIRST)
    return steps[:start], steps[start : reasons.index(_SUM)]
