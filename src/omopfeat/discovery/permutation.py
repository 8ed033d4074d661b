"""Control of the family-wise error and the false discovery rate, by permuting people's outcomes."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from omopfeat.discovery.statistics import TIE
from omopfeat.text.scanning import Array

_KEPT = 1000  # of each permutation's smallest p-values, for the test of the whole


def shuffles(people: int, count: int, seed: int, strata: Array | None = None) -> Iterator[Array]:
    """Orders of the people. With `strata`, such as matched sets, each stays within their own."""
    random = np.random.default_rng(seed)
    strata = np.zeros(people, np.int8) if strata is None else strata
    home = np.argsort(strata, kind="stable")
    for _ in range(count):
        order = np.empty(people, np.intp)
        order[home] = np.lexsort((random.random(people), strata))
        yield order


def adjust(observed: Sequence[Array], permuted: Iterable[Sequence[Array]]) -> tuple[Array, Array]:
    """The adjusted p-values and the q-values of some families of log p-values, end to end.

    Each of `permuted` holds what the same procedure gave on shuffled outcomes. A family's size
    can vary, since expressions are induced anew. The families share one error rate, but each is
    judged against its own null: selection gives expressions tiny p-values by chance alone, which
    would otherwise drown the n-grams.
    """
    families = list(map(_Family, observed))
    for parts in permuted:
        for family, log_p in zip(families, parts, strict=True):
            family.add(log_p)
    minima = [np.array([each.min(initial=0) for each in f.smallest]) for f in families]
    family_wise = _jointly(minima, observed)
    # Overlapping phrases pass or fail together, and the mean number of chance discoveries alone
    # would let such clumps through too often. So no q is below the p-value of the lowest q.
    lowest = [family.lowest_rates() for family in families]
    floors = _jointly(lowest, [each[:1] for each in lowest])
    rates = [family.rates().clip(floor, 1) for family, floor in zip(families, floors, strict=True)]
    return np.concatenate(family_wise), np.concatenate(rates)


def _jointly(nulls: Sequence[Array], values: Sequence[Array]) -> list[Array]:
    """The share of permutations in which some family's statistic ranks as low as each value."""

    def rank(among: Array, own: Array) -> Array:
        return np.asarray(np.searchsorted(np.sort(among), own + TIE, "right"))

    best = np.min([rank(null, null) for null in nulls], axis=0)
    pairs = zip(nulls, values, strict=True)
    return [rank(best, rank(null, own)) / len(best) for null, own in pairs]


class _Family:
    """The real outcome counts as one of the permutations, which makes the error rates exact."""

    def __init__(self, observed: Array) -> None:
        self._levels, self._slot = np.unique(observed, return_inverse=True)
        self._by_chance = np.zeros(len(self._levels), np.int64)
        self.smallest: list[Array] = []
        self.add(observed)
        self._found = self._by_chance.copy()

    def add(self, log_p: Array) -> None:
        rising = np.sort(log_p)
        self._by_chance += np.searchsorted(rising, self._levels + TIE, "right")
        self.smallest.append(rising[:_KEPT].copy())

    def rates(self) -> Array:
        """Discoveries by chance over those made, at the best threshold that lets each through."""
        rates = self._by_chance / len(self.smallest) / self._found
        return np.asarray(np.minimum.accumulate(rates[::-1])[::-1][self._slot])

    def lowest_rates(self) -> Array:
        """For each permutation, the lowest rate that it would have had as the real outcome."""
        pool = np.sort(np.concatenate(self.smallest))
        counts = (np.searchsorted(pool, each + TIE, "right") for each in self.smallest)
        rates = (each / np.arange(1, len(each) + 1) / len(self.smallest) for each in counts)
        return np.array([each.min(initial=1) for each in rates])
