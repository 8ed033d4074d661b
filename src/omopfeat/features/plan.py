"""All that the sources of features are given."""

from dataclasses import dataclass

from omopfeat.features.counts import Counting
from omopfeat.features.learned import Learned
from omopfeat.features.notes.plan import NotePlan


@dataclass(frozen=True, kw_only=True)
class Plan(Counting):
    """What to count, with what has been learned. One plan serves every batch of a scoring job."""

    learned: Learned
    notes: NotePlan
