"""Control of the family-wise error and the false discovery rate, by permuting people's outcomes."""

from collections.abc import Iterable, Iterator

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


def adjust(observed: Array, permuted: Iterable[Array]) -> tuple[Array, Array]:
    """The adjusted p-value and the q-value of each observed log p-value.

    Each of `permuted` holds all the log p-values that the same procedure gave on shuffled
    outcomes. Their number can vary, since expressions are induced anew.
    """
    levels, slot, repeats = np.unique(observed, return_inverse=True, return_counts=True)
    found = np.searchsorted(levels, levels + TIE, "right")
    discoveries = np.cumsum(repeats)[found - 1]
    # The real outcome is one of the permutations, which is what makes the error rates exact.
    by_chance, smallest = discoveries.copy(), [np.sort(observed)[:_KEPT]]
    for log_p in permuted:
        rising = np.sort(log_p)
        by_chance += np.searchsorted(rising, levels + TIE, "right")
        smallest.append(rising[:_KEPT].copy())
    minima = np.sort([each.min(initial=0) for each in smallest])
    family_wise = np.searchsorted(minima, levels + TIE, "right") / len(smallest)
    rate = np.minimum.accumulate((by_chance / len(smallest) / discoveries)[::-1])[::-1]
    return family_wise[slot], rate.clip(_anything(smallest), 1)[slot]


def _anything(smallest: list[Array]) -> float:
    """The p-value of there being any association: how often a shuffle gives as low a rate.

    Overlapping phrases pass or fail together, and the mean number of chance discoveries alone
    would let such clumps through too often.
    """
    pool = np.sort(np.concatenate(smallest))
    lowest = np.array(
        [
            (np.searchsorted(pool, each + TIE, "right") / np.arange(1, len(each) + 1)).min(
                initial=np.inf
            )
            for each in smallest
        ]
    )
    return float((lowest <= lowest[0]).mean())
