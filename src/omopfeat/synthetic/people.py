"""Draw people: their groups, index dates and time under observation."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from omopfeat.synthetic.scenario import OBSERVED, YEAR, Population, Scenario
from omopfeat.synthetic.settings import EVERYONE, Period, terms

Array = NDArray[Any]


def day_number(day: date) -> int:
    """Days since 1970, as Arrow stores dates."""
    return (day - date(1970, 1, 1)).days


class People:
    """A batch of people, as arrays with one element each. Dates are day numbers."""

    def __init__(self, scenario: Scenario, ids: Array, rng: np.random.Generator) -> None:
        self.ids, self.size, self._rng = ids, len(ids), rng
        population = scenario.population
        first, last = map(day_number, population.index_dates)
        self.index = rng.integers(first, last, self.size, endpoint=True)

        ranks = (rng.permutation(self.size) + rng.random()) / self.size
        self.label = np.searchsorted(np.cumsum(list(scenario.label.shares.values()))[:-1], ranks)
        self.members = {EVERYONE: np.ones(self.size, bool)}
        self.members |= {name: self.label == k for k, name in enumerate(scenario.label.shares)}
        self.onsets = dict.fromkeys(self.members, self.index)
        for name, group in scenario.groups.items():
            self.members[name] = self.pick(group.share)
            self.onsets[name] = self.index + rng.integers(*group.onset, self.size, endpoint=True)

        self.male = self.pick(population.male, 0.5)
        # A few people account for many of the visits: a gamma factor with a mean of 1.
        self.activity = self.by_group(population.activity, 1) * rng.gamma(3, 1 / 3, self.size)
        self._draw_lifetimes(population)

    def by_group(self, values: Mapping[str, Any], default: Any) -> Array:
        """Each person's value: that of the last selection which holds them."""
        result = np.full((self.size, *np.shape(default)), default, float)
        for selection, value in values.items():
            wanted = [self.members[name] == inside for name, inside in terms(selection)]
            result[np.all(wanted, axis=0)] = value
        return result

    def pick(self, shares: Mapping[str, float], default: float = 0) -> Array:
        """Choose people, each with the chance of their group.

        Systematic sampling meets each share to within a person, so that what a scenario is
        calibrated to varies little with the seed.
        """
        chance = self.by_group(shares, default)
        order = np.lexsort((self._rng.random(self.size), chance, self.label))
        passed = np.floor(np.cumsum(chance[order]) + self._rng.random())
        picked = np.empty(self.size, bool)
        picked[order] = np.diff(passed, prepend=0) > 0
        return picked

    def during(self, period: Period) -> tuple[Array, Array]:
        """The first and last observed day of a period. Where there is none, first > last."""
        onset = self.onsets[period.after]
        first = np.clip(np.ceil(onset + period.days[0]), self.start, self.end + 1)
        last = np.clip(np.floor(onset + period.days[1]), self.start - 1, self.end)
        last = np.where(self.members[period.after], last, first - 1)
        return first.astype(np.int64), last.astype(np.int64)

    def _draw_lifetimes(self, population: Population) -> None:
        def spans(values: Mapping[str, Any], default: tuple[int, int]) -> tuple[Array, Array]:
            ends = self.by_group(values, default).astype(np.int64)
            return ends[:, 0], ends[:, 1]

        youngest, oldest = spans(population.age, (18, 90))
        age = youngest + (oldest + 1 - youngest) * self._rng.beta(2.5, 2.5, self.size)
        self.birth = self.index - (age * YEAR).astype(np.int64)
        first, last = map(day_number, population.data_dates)
        history = self._rng.integers(*spans(population.history, OBSERVED), endpoint=True)
        follow_up = self._rng.integers(*spans(population.follow_up, OBSERVED), endpoint=True)
        self.start = np.maximum(self.index - history, np.maximum(self.birth, first))
        end = np.minimum(self.index + follow_up, last)
        hazard = np.maximum(self.by_group(population.deaths_per_year, 0), 1e-12)
        death = self.index + np.ceil(self._rng.exponential(YEAR / hazard))
        self.died = death <= end
        self.end = np.minimum(end, death).astype(np.int64)
