"""Find phrases among tokens by 64-bit hashes, which need no trie and no Python loop over words.

A look-up among n phrases meets a wrong one with a chance of n in 2**64.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.text.scanning import TOUCHING, Array, Scan, bytes_of, following, scan

MAX_WORDS = 12
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# English plurals. The endings -ss, -us and -is, and words under five letters, are left alone.
_PLURALS = (("^(...+)ies$", r"\1y"), ("(ss|sh|tch|x)es$", r"\1"), ("^(...+[^siu])s$", r"\1"))


def hash_strings(strings: pa.Array) -> Array:
    """Hash each string, the same way in every process: the sum of its scrambled bytes."""
    data, edges = bytes_of(strings)
    place = np.arange(len(data)) - np.repeat(edges[:-1], np.diff(edges))
    mixed = ((place + 1) * 256 + data).astype(np.uint64)
    for shift in (32, 29, 32):
        mixed *= _MULTIPLIER
        mixed ^= mixed >> np.uint64(shift)
    sums = np.concatenate((np.zeros(1, np.uint64), np.cumsum(mixed)))
    return np.diff(sums[edges])


def hash_singulars(words: pa.Array) -> Array:
    """Hash each word without its plural ending."""
    plural = pc.ends_with(words, "s")
    singular = words.filter(plural)
    for ending, replacement in _PLURALS:
        singular = pc.replace_substring_regex(singular, ending, replacement)
    return hash_strings(pc.replace_with_mask(words, plural, singular))


@dataclass(frozen=True)
class Stream:
    """Tokens as they are compared: no case, no possessive ending, no hyphen within a word."""

    token: Array  # positions in the scan
    form: Array
    word: Array  # the hash of each form
    singular: Array  # the hash of each form without its plural ending
    room: Array  # how many tokens a phrase that starts here may have
    pair: Array  # a hash of this word and the next

    @classmethod
    def of(cls, tokens: Scan, unit: Array) -> Self:
        """Prepare tokens for matching. No phrase runs across a change in the ascending `unit`."""
        touching = tokens.gap == TOUCHING
        token = np.flatnonzero(~(tokens.among("-") & touching & following(touching)))
        words = pc.replace_substring_regex(tokens.words, "'s$", "")
        unit = unit[token]
        room = np.cumsum(np.bincount(unit))[unit] - np.arange(len(unit))
        form, singular = tokens.form[token], hash_singulars(words)
        pair = singular[form] * _MULTIPLIER + following(singular[form], 0)
        return cls(token, form, hash_strings(words), singular, room, pair)

    def opening(self, table: Array) -> Array:
        """The place of each pair of words in a table whose size is a power of two."""
        return self.pair.view(np.int64) & (len(table) - 1)

    def whole_units(self) -> tuple[Array, Array, Array]:
        """Read each unit of up to MAX_WORDS as one phrase: its position, length and hash."""
        first = np.flatnonzero(np.diff(self.room, prepend=0) >= 0)
        first = first[self.room[first] <= MAX_WORDS]
        length = self.room[first]
        key = self.word[self.form[first]]
        for offset in range(1, length.max(initial=0)):
            longer = np.flatnonzero(length > offset)
            key[longer] = key[longer] * _MULTIPLIER + self.word[self.form[first[longer] + offset]]
        return first, length, key


class Matches(NamedTuple):
    """Phrases that were found, in order: their first and last tokens, and their values."""

    first: Array
    last: Array
    value: Array

    def select(self, keep: Array) -> "Matches":
        return Matches(self.first[keep], self.last[keep], self.value[keep])


@dataclass(frozen=True)
class Phrases:
    """A set of phrases, each with an integer."""

    keys: Array  # sorted hashes
    values: Array
    reach: Array  # by Stream.opening: the length of the longest phrase that opens so

    @cached_property
    def _sieve(self) -> Array:
        """Bits set by the low bits of each key, which spare most misses a binary search."""
        sieve = np.zeros(2 << len(self.keys).bit_length(), np.uint8)
        for part in np.array_split(self.keys, 16):
            np.bitwise_or.at(sieve, *_bit_of(part, sieve))
        return sieve

    @classmethod
    def of(cls, values: Mapping[str, int]) -> Self:
        """Index a short list. Phrases that compare equal get the bitwise OR of their values."""
        tokens = scan(list(values))
        stream = Stream.of(tokens, tokens.note)
        first, length, key = stream.whole_units()
        keys, slot = np.unique(key, return_inverse=True)
        given = np.array(list(values.values()), np.int64)[tokens.note[stream.token[first]]]
        merged, reach = np.zeros(len(keys), np.int64), np.zeros(2**16, np.uint8)
        np.bitwise_or.at(merged, slot, given)
        np.maximum.at(reach, stream.opening(reach)[first[length > 1]], length[length > 1])
        return cls(keys, merged, reach)

    def slots(self, keys: Array) -> Array:
        """Where each hash is in `keys`, or -1."""
        byte, bit = _bit_of(keys, self._sieve)
        likely = np.flatnonzero(self._sieve.take(byte) & bit)
        likely = likely[np.argsort(keys[likely])]  # ordered searches stay in the cache
        found = np.minimum(np.searchsorted(self.keys, keys[likely]), len(self.keys) - 1)
        slot = np.full(len(keys), -1)
        slot[likely] = np.where(self.keys[found] == keys[likely], found, -1)
        return slot

    def find(self, stream: Stream, *, plurals: bool = False, exact: Array | None = None) -> Matches:
        """Find the longest phrase at each place, from left to right, without overlaps.

        With `plurals`, a phrase's last word may be in the plural. `exact` is a hash of each form
        that is tried before the others, for one-word phrases in which case matters.
        """
        endings = [stream.word, stream.singular] if plurals else [stream.word]
        by_form = np.full(len(stream.word), -1) if exact is None else self.slots(exact)
        for ending in endings:
            by_form = np.where(by_form < 0, self.slots(ending), by_form)
        slot = by_form[stream.form]
        length = (slot >= 0).astype(np.int8)

        to_singular = stream.singular - stream.word
        reach = self.reach.take(stream.opening(self.reach))
        at = np.flatnonzero(reach)
        reach, key = np.minimum(reach[at], stream.room[at]), stream.word[stream.form[at]]
        for size in range(2, int(reach.max(initial=0)) + 1):
            alive = np.flatnonzero(reach >= size)
            at, reach, key = at[alive], reach[alive], key[alive] * _MULTIPLIER
            form = stream.form[at + size - 1]
            key += stream.word[form]
            found = self.slots(key)
            if plurals:
                again = np.flatnonzero((found < 0) & (to_singular[form] != 0))
                found[again] = self.slots(key[again] + to_singular[form[again]])
            hit = np.flatnonzero(found >= 0)
            slot[at[hit]], length[at[hit]] = found[hit], size

        first = np.flatnonzero(length)
        first = first[_leftmost(first, first + length[first])]
        last = first + length[first] - 1
        return Matches(stream.token[first], stream.token[last], self.values[slot[first]])


def _bit_of(keys: Array, sieve: Array) -> tuple[Array, Array]:
    return keys.view(np.int64) >> 3 & (len(sieve) - 1), 1 << (keys.astype(np.uint8) & 7)


def _leftmost(start: Array, end: Array) -> Array:
    """Mark the spans that a reader takes who goes on from the end of each span taken."""
    taken = np.ones(len(start), bool)
    taken[1:] = start[1:] >= np.maximum.accumulate(end)[:-1]
    # A span that nothing reaches into is taken for sure. Follow the chains from those, with
    # jumps that double, so that a text made of overlaps costs no more than n log n.
    jump = np.append(np.searchsorted(start, end), len(start))
    taken = np.append(taken, True)
    while not taken[reached := jump[taken]].all():
        taken[reached] = True
        jump = jump[jump]
    return taken[:-1]
