"""Several windows' counts in one SUM.

Each event adds a weight that has a 1 in the bit field of every window that holds its day. One
aggregate then counts five windows, and a feature takes one row however many windows it is in.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from omopfeat.study.windows import Spans

WORD_BITS = 52
"""A double adds whole numbers of this size exactly. PostgreSQL sums integers far more slowly."""
USUAL_BITS = 10

Rows = dict[str, NDArray[Any]]
"""The rows of features/counts.sql, by column."""


@dataclass(frozen=True)
class Packing:
    """`fields` numbers each window's field, or has None for a window that holds every span.

    Those windows have the total, which takes the last field. Where no window needs a field of its
    own there are no words, and the total is a column.
    """

    bits: int
    fields: tuple[int | None, ...]
    weights: tuple[tuple[float, ...], ...]
    """For each word, the weight of an event in each span."""

    @classmethod
    def of(cls, spans: Spans, least_bits: int) -> "Packing":
        held = np.array(spans.membership()).T
        partial = [window for window in range(len(held)) if not held[window].all()]
        if not partial:
            return cls(WORD_BITS, (None,) * len(held), ())
        counted = [*held[partial], True]
        weights = np.zeros((math.ceil(len(counted) / (WORD_BITS // least_bits)), held.shape[1]))
        bits = WORD_BITS // math.ceil(len(counted) / len(weights))
        for field, in_spans in enumerate(counted):
            word, shift = _place(field, bits)
            weights[word] += in_spans * 2.0**shift
        fields = (partial.index(w) if w in partial else None for w in range(len(held)))
        return cls(bits, tuple(fields), tuple(map(tuple, weights.tolist())))

    @property
    def words(self) -> list[str]:
        """The names of the words' columns."""
        return [f"word_{word}" for word in range(len(self.weights))]

    @property
    def counts(self) -> list[str]:
        """The name of each window's column in unpacked rows."""
        return ["total" if field is None else f"count_{field}" for field in self.fields]

    def overflowing(self, rows: Rows) -> NDArray[Any]:
        """The entries with a count that may have outgrown its field.

        No window's count exceeds the total, and no field lies above the total's, so a total that
        fits shows that every field did.
        """
        if not self.weights:
            return rows["entry"][:0]
        word, shift = _place(len(self._names) - 1, self.bits)
        return np.unique(rows["entry"][rows[self.words[word]] >= 2.0 ** (shift + self.bits)])

    def unpack(self, rows: Rows) -> Rows:
        """The rows with `total` and the `counts` in place of their words."""
        if not self.weights:
            return rows
        unpacked, largest = dict(rows), 2**self.bits - 1
        words = [unpacked.pop(word).astype(np.int64) for word in self.words]
        kind = np.min_scalar_type(-largest)
        for field, name in enumerate(self._names):
            word, shift = _place(field, self.bits)
            unpacked[name] = (words[word] >> shift).astype(kind) & largest
        return unpacked

    @property
    def _names(self) -> list[str]:
        return [*(name for name in self.counts if name != "total"), "total"]


def _place(field: int, bits: int) -> tuple[int, int]:
    """A field's word, and its shift in that word."""
    word, position = divmod(field, WORD_BITS // bits)
    return word, position * bits
