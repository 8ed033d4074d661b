"""Draw a batch of people's visits, and what is recorded at each."""

from dataclasses import dataclass

import numpy as np

from omopfeat.synthetic.people import Array, People
from omopfeat.synthetic.scenario import YEAR, Pool, Scenario, Stream
from omopfeat.synthetic.vocabulary import Vocabulary

DAYS = 2**17  # more than the days from 1900 to 2100, so a person and a day make one sort key


@dataclass(frozen=True)
class Visits:
    """One visit for each person and day, in that order. People are positions in the batch."""

    person: Array
    day: Array
    inpatient: Array


@dataclass(frozen=True)
class Events:
    """Records in the order of their visits. `visit` and `concept` are positions."""

    visit: Array
    concept: Array
    pooled: Array


def draw_events(
    scenario: Scenario, vocabulary: Vocabulary, people: People, rng: np.random.Generator
) -> tuple[Visits, Events]:
    pools = {name: _PoolDraws(pool, people.size, rng) for name, pool in scenario.pools.items()}
    origin = people.start.min()
    keys, concepts, inpatient = [], [], []
    for stream in scenario.streams:
        person, day = _draw_visits(stream, people, rng)
        key = person * DAYS + day - origin
        inpatient.append(key if stream.inpatient else key[:0])
        for name, mean in stream.records.items():
            position = vocabulary.position[name]
            if name in pools:
                counts = rng.poisson(mean, len(key))
                concepts.append(position + 1 + pools[name].draw(np.repeat(person, counts)))
            else:
                counts = (mean + rng.random(len(key))).astype(np.int64)
                concepts.append(np.full(counts.sum(), position))
            keys.append(np.repeat(key, counts))

    key = np.concatenate(keys)
    order = np.argsort(key, kind="stable")
    key, concept = key[order], np.concatenate(concepts)[order]
    opens_visit = np.diff(key, prepend=-1) > 0
    key = key[opens_visit]
    visits = Visits(key // DAYS, key % DAYS + origin, np.isin(key, np.concatenate(inpatient)))
    return visits, Events(np.cumsum(opens_visit) - 1, concept, concept >= len(scenario.concepts))


def _draw_visits(stream: Stream, people: People, rng: np.random.Generator) -> tuple[Array, Array]:
    first, last = people.during(stream)
    days = np.maximum(last + 1 - first, 0)
    if stream.per_year is not None:
        counts = rng.poisson(people.by_group(stream.per_year, 0) * people.activity * days / YEAR)
    else:
        mean = people.by_group(stream.visits or {}, 1)
        counts = np.where(mean < 1, rng.random(people.size) < mean, 1)
        counts += rng.poisson(np.maximum(mean - 1, 0))
    person = np.repeat(np.arange(people.size), counts * (people.pick(stream.share) & (days > 0)))
    return person, rng.integers(first[person], last[person], endpoint=True)


class _PoolDraws:
    """Members of a pool. Each person has a few of their own, which keep coming back."""

    def __init__(self, pool: Pool, persons: int, rng: np.random.Generator) -> None:
        self._pool, self._rng = pool, rng
        weights = np.arange(1, pool.size + 1) ** -float(pool.zipf)
        self._weights = weights / weights.sum()
        self._own = rng.choice(pool.size, (persons, pool.personal), p=self._weights)

    def draw(self, person: Array) -> Array:
        members = self._own[person, self._rng.integers(self._pool.personal, size=len(person))]
        new = self._rng.random(len(person)) >= self._pool.repeat
        members[new] = self._rng.choice(self._pool.size, new.sum(), p=self._weights)
        return members
