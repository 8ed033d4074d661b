"""Tests of association for many patterns at once.

P-values are natural logarithms, since a strong pattern among thousands of people underflows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special, stats

from omopfeat.errors import InputError
from omopfeat.text.scanning import Array

TIE = 1e-9
"""Logarithms that are this close differ only by rounding."""


class Tested(NamedTuple):
    log_p: Array
    effect: Array  # a log odds ratio, an AUC less 0.5, or Spearman's rho: 0 is no association


class Fisher:
    """The two-sided exact test for fixed numbers of cases and controls.

    A table is then a pair of counts. All tables of one support are computed together, once.
    """

    def __init__(self, cases: int, controls: int) -> None:
        self.cases, self.controls = cases, controls
        self._origin = np.full(cases + controls + 1, -1)
        self._log_p = np.zeros(0)
        self._log_factorial = special.gammaln(np.arange(cases + controls + 1) + 1.0)

    def log_p(self, support: Array, cases_with: Array) -> Array:
        if len(new := np.unique(support[self._origin[support] < 0])):
            tables = [self._tables(size) for size in new.tolist()]
            self._origin[new] = np.cumsum([len(self._log_p), *map(len, tables[:-1])])
            self._log_p = np.concatenate([self._log_p, *tables])
        fewest = np.maximum(support - self.controls, 0)
        return np.asarray(self._log_p[self._origin[support] + cases_with - fewest])

    def _tables(self, support: int) -> Array:
        a = np.arange(max(support - self.controls, 0), min(support, self.cases) + 1)
        cells = (a, support - a, self.cases - a, self.controls - support + a)
        weight = -sum(self._log_factorial[cell] for cell in cells)
        rising = np.sort(weight)
        total = np.logaddexp.accumulate(rising - rising[-1])
        return np.asarray(total[np.searchsorted(rising, weight + TIE, "right") - 1] - total[-1])

    def log_odds_ratio(self, cases_with: Array, controls_with: Array) -> Array:
        """0.5 is added to every cell of a table, but only if one of them is zero."""
        without = (self.cases - cases_with, self.controls - controls_with)
        cells = np.array([cases_with, controls_with, *without], np.float64)
        a, b, c, d = cells + 0.5 * (cells == 0).any(axis=0)
        return np.asarray(np.log(a * d / (b * c)))


def mann_whitney(size: Array, total: Array | int, rank_sum: Array, ties: Array | float) -> Tested:
    """The normal approximation, corrected for ties and continuity. `ties` is the sum of t^3 - t."""
    size, total = np.asarray(size, np.float64), np.asarray(total, np.float64)
    pairs, excess = size * (total - size), rank_sum - size * (total + 1) / 2
    spread = np.sqrt((pairs / 12 * (total + 1 - ties / (total * (total - 1)))).clip(0))
    z = np.divide(np.abs(excess) - 0.5, spread, out=np.zeros_like(spread), where=spread > 0)
    gain = np.divide(excess, pairs, out=np.full_like(spread, np.nan), where=pairs > 0)
    return Tested(np.minimum(special.log_ndtr(-z) + np.log(2), 0), gain)


class Target:
    """One outcome for each person: true or false, or a number."""

    def __init__(self, values: ArrayLike) -> None:
        self.values = np.asarray(values)
        self.binary = self.values.dtype == bool
        if not np.isfinite(self.values).all() or len(np.unique(self.values)) < 2:
            raise InputError(
                "The outcome is the same for everyone who is searched, or is not a finite number "
                "for each. Check the label, the window and the note types."
            )
        # Doubled ranks are whole numbers, so sums of scores are exact in any order.
        scores = self.values if self.binary else 2 * stats.rankdata(self.values)
        self.scores = scores.astype(np.int32 if scores.sum() < 2**31 else np.int64)
        repeats = np.unique(self.scores, return_counts=True)[1].astype(np.float64)
        self._ties = float((repeats**3 - repeats).sum())

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def fisher(self) -> Fisher:
        return Fisher(int(self.values.sum()), int((~self.values).sum()))

    def test(self, support: Array, sums: Array) -> tuple[Array, Array]:
        """Test presence, from how many have each pattern and the sum of their scores.

        Returns the log p-values, and whether those people's scores are above the mean.
        """
        above = sums * float(len(self)) > support * float(self.scores.sum())
        if self.binary:
            return self.fisher.log_p(support, sums), above
        return self.rank_test(support, sums).log_p, above

    def rank_test(self, support: Array, sums: Array) -> Tested:
        return mann_whitney(support, len(self), sums / 2, self._ties)


@dataclass(frozen=True, eq=False)
class Measured:
    """Numeric patterns by people. Each is tested among the people who have a value."""

    values: sparse.csr_matrix

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(np.diff(self.values.indptr))

    @cached_property
    def _row(self) -> Array:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def _sum(self, values: Array) -> Array:
        return np.bincount(self._row, values, len(self.sizes))

    def _rank(self, codes: Array) -> tuple[Array, Array]:
        """The rank of each whole number within its row, and how many there share it."""
        keys = self._row * (int(codes.max(initial=0)) + 1) + codes
        _, slot, repeats = np.unique(keys, return_inverse=True, return_counts=True)
        middle = np.cumsum(repeats) - (repeats - 1) / 2
        return middle[slot] - self.values.indptr[self._row], repeats[slot].astype(np.float64)

    @cached_property
    def _own(self) -> tuple[Array, Array, Array]:
        """The ranks of the values, the sum of t^3 - t, and the least log p that can be."""
        ranks, repeats = self._rank(np.unique(self.values.data, return_inverse=True)[1])
        floor = self._sum(special.gammaln(repeats + 1) / repeats) - special.gammaln(self.sizes + 1)
        return ranks, self._sum(repeats**2 - 1), floor

    def cases(self, scores: Array) -> Array:
        return self._sum(scores[self.values.indices]).astype(np.int64)

    def test(self, scores: Array, binary: bool) -> Tested:
        """Mann-Whitney against a binary outcome, and Spearman's rho against a numeric one."""
        (ranks, ties, floor), theirs = self._own, scores[self.values.indices]
        if binary:
            return mann_whitney(self._sum(theirs), self.sizes, self._sum(ranks * theirs), ties)
        centre = (self.sizes[self._row] + 1) / 2
        x, y = ranks - centre, self._rank(theirs)[0] - centre
        with np.errstate(divide="ignore", invalid="ignore"):
            rho = (self._sum(x * y) / np.sqrt(self._sum(x * x) * self._sum(y * y))).clip(-1, 1)
            log_p = np.log(special.betainc(self.sizes / 2 - 1, 0.5, 1 - rho**2))
        # The t approximation gives 0 to five values in order, which one shuffle in 120 matches.
        log_p = np.where(np.isnan(log_p) | (self.sizes < 3), 0, np.maximum(log_p, floor))
        return Tested(log_p, rho)
