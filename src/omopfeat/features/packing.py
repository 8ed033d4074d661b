"""Several windows' counts in one SUM.

Each event adds a weight that has a 1 in the bit field of every window that holds its day. One
aggregate then counts four windows, and a feature takes one row however many windows it is in.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from omopfeat.study.windows import Spans

WORD_BITS = 52
"""A double adds whole numbers of this size exactly. PostgreSQL sums integers far more slowly."""
USUAL_BITS = 13


@dataclass(frozen=True)
class Packing:
    """`fields` has each window's word and shift, or None for a window that holds every span."""

    bits: int
    fields: tuple[tuple[int, int] | None, ...]
    weights: tuple[tuple[float, ...], ...]
    """For each word, the weight of an event in each span."""

    @classmethod
    def of(cls, spans: Spans, bits: int) -> "Packing":
        held = np.array(spans.membership()).T
        partial = [window for window in range(len(held)) if not held[window].all()]
        per_word = WORD_BITS // bits
        fields = {w: (n // per_word, n % per_word * bits) for n, w in enumerate(partial)}
        weights = np.zeros((-(-len(partial) // per_word), held.shape[1]))
        for window, (word, shift) in fields.items():
            weights[word] += held[window] * 2.0**shift
        return cls(
            bits, tuple(map(fields.get, range(len(held)))), tuple(map(tuple, weights.tolist()))
        )

    @property
    def words(self) -> list[str]:
        """The names of the words' columns."""
        return [f"word_{word}" for word in range(len(self.weights))]

    def overflows(self, total: NDArray[Any]) -> bool:
        """No window's count exceeds the total, so a total that fits shows that every field did."""
        return bool(self.weights) and int(total.max(initial=0)) >= 2**self.bits

    def unpack(
        self, total: NDArray[Any], words: Sequence[NDArray[np.int64]], window: int
    ) -> NDArray[Any]:
        if (field := self.fields[window]) is None:
            return total
        word, shift = field
        return np.asarray((words[word] >> shift) & (2**self.bits - 1))
