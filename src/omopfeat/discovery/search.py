"""Every n-gram that enough people have, and every phrase around a number.

Patterns grow by one symbol at a time. Only those with enough people grow further, so each round
is one sort of the occurrences that are left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.discovery.annotation import NONE, NUMBER
from omopfeat.discovery.corpus import Corpus, ranges, runs
from omopfeat.errors import InputError
from omopfeat.study.discovery import Discovery
from omopfeat.text.batches import in_threads
from omopfeat.text.scanning import Array, previous

MOST_PER_TOKEN = 40
"""Occurrences of patterns of one length, for each token, past which the search is refused."""
_SMALL_SEARCH = 50_000_000


def scramble(numbers: Array) -> Array:
    """SplitMix64. The sum of some scrambled numbers identifies the set that they make."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def sums(values: Array, counts: Array) -> Array:
    """The sum of each run of `counts` values. No run is empty."""
    return np.add.reduceat(values, np.cumsum(counts) - counts) if len(counts) else values[:0]


def fingerprints(X: sparse.csr_matrix) -> Array:
    """A number for each row's set of people. No row is empty."""
    return sums(scramble(np.arange(X.shape[1]))[X.indices], np.diff(X.indptr))


def _changes(values: Array) -> Array:
    """Whether each value differs from the one before it. None is negative."""
    return np.asarray(values != previous(values, -1))


@dataclass(frozen=True)
class _Level:
    """Patterns that grew by one symbol, and the places of each in rising order, end to end."""

    parent: Array
    symbol: Array
    tags: Array
    support: Array
    people: Array  # a fingerprint
    counts: Array
    places: Array

    def select(self, keep: Array) -> "_Level":
        *own, places = vars(self).values()
        parts = [*(each[keep] for each in own), places[np.repeat(keep, self.counts)]]
        return _Level(*parts)

    @classmethod
    def root(cls, places: Array) -> "_Level":
        zero = np.zeros(1, np.int32)
        return cls(zero, zero, zero, zero, zero, np.array([len(places)]), places.astype(np.int32))


def _grow(
    corpus: Corpus, level: _Level, offset: int, layers: Sequence[Array], settings: Discovery
) -> _Level:
    """Add the symbols that stand `offset` from each place, where enough people have the result."""
    place_bits, symbol_bits = len(corpus).bit_length(), len(corpus.vocabulary).bit_length()
    edges = np.concatenate(([0], np.cumsum(level.counts)))
    salt = scramble(np.arange(corpus.people))

    def sorted_keys(first: int, end: int) -> Array:
        """Each longer occurrence's parent, symbol and place, as one number."""
        places = level.places[edges[first] : edges[end]]
        parent = np.repeat(np.arange(end - first), level.counts[first:end])
        parts = []
        for number, layer in enumerate(layers):
            key = layer[places + offset].astype(np.int64)
            goes_on = key != NONE
            if number:
                goes_on &= (level.tags[first:end] < settings.max_tags)[parent]
            key |= parent << symbol_bits
            key <<= place_bits
            key |= places
            parts.append(key[goes_on])
        keys = np.concatenate(parts)
        keys.sort()
        return keys

    def grow(run: tuple[int, int]) -> _Level:
        first, keys = run[0], sorted_keys(*run)
        places = keys.astype(np.int32) & (1 << place_bits) - 1
        keys >>= place_bits
        person, opens = corpus.person.take(places), _changes(keys)
        starts, is_new = np.flatnonzero(opens), opens | _changes(person)
        counts = np.diff(starts, append=len(keys))
        parent, symbol = np.divmod(keys[starts], 1 << symbol_bits)
        support = sums(is_new.astype(np.int32), counts).astype(np.int32)
        tags = level.tags[first + parent] + (corpus.layer_of[symbol] > 0)
        people = sums(salt.take(person[is_new]), support)
        parent, symbol = (first + parent).astype(np.int32), symbol.astype(np.int32)
        grown = _Level(parent, symbol, tags, support, people, counts, places)
        return grown.select(support >= settings.min_people)

    grown, size = [], 0
    pieces = runs(level.counts, 1 << (62 - symbol_bits - place_bits)) or [(0, 0)]
    for part in in_threads(grow, pieces) if len(pieces) > 1 else map(grow, pieces):
        grown.append(list(vars(part).values()))
        size += len(part.places)
        if size > max(MOST_PER_TOKEN * len(corpus), _SMALL_SEARCH):
            raise InputError(
                "The annotations combine into too many patterns. In [discovery], lower max_tags, "
                "use fewer annotations, or raise min_people."
            )
    return _Level(*map(np.concatenate, zip(*grown, strict=True)))


def _most_literal(corpus: Corpus, level: _Level) -> _Level:
    """Of patterns that stand in the very same places, the one with the fewest and plainest tags.

    The others would grow into the same matches, so nothing is lost with them.
    """
    where = sums(scramble(level.places), level.counts)
    order = np.lexsort((corpus.layer_of[level.symbol], level.tags, where))
    keep = np.zeros(len(order), bool)
    keep[order[np.unique(where[order], return_index=True)[1]]] = True
    return level.select(keep)


@dataclass(frozen=True, eq=False)
class Ngrams:
    """Each array has one element for each n-gram, shortest first."""

    parent: Array  # the n-gram without its last symbol, or NONE
    symbol: Array  # its last symbol
    length: Array
    tags: Array
    profile: Array  # a row of `X`
    X: sparse.csr_matrix  # each distinct set of people that an n-gram occurs in
    fingerprints: Array  # of the rows of `X`

    def __len__(self) -> int:
        return len(self.parent)

    def sequences(self, chosen: Array) -> list[tuple[int, ...]]:
        lengths = self.length[chosen]
        ends = np.cumsum(lengths, dtype=np.int64)
        symbols, at = np.empty(lengths.sum(), np.int32), ends - 1
        while len(chosen):
            symbols[at], chosen = self.symbol[chosen], self.parent[chosen]
            at, chosen = at[chosen != NONE] - 1, chosen[chosen != NONE]
        joined = tuple(symbols.tolist())
        return [joined[low:high] for low, high in pairwise([0, *ends.tolist()])]

    def longest(self) -> Array:
        """Those whose people have no longer n-gram, nor one as long with fewer tags."""
        merit = self.length.astype(np.int32) * 256 - self.tags
        best = np.zeros(self.X.shape[0], np.int32)
        np.maximum.at(best, self.profile, merit)
        return np.flatnonzero(merit == best[self.profile])

    def representatives(self) -> Array:
        """For each profile, the first of its longest n-grams."""
        longest = self.longest()
        return longest[np.unique(self.profile[longest], return_index=True)[1]]


def search_ngrams(corpus: Corpus, settings: Discovery) -> Ngrams:
    """All sequences of words and tags within a sentence that `min_people` people have."""
    words = corpus.layers["word"]
    tags = (layer for name, layer in corpus.layers.items() if name in settings.annotations)
    layers = [words, *map(partial(_telling, words), tags)]
    level, origin, total = _Level.root(np.flatnonzero(words != NONE)), NONE, 0
    columns, rows, seen = [], [], np.zeros(0, np.uint64)
    for offset in range(settings.max_length):
        level = _grow(corpus, level, offset, layers, settings)
        if len(layers) > 1:
            level = _most_literal(corpus, level)
        length = np.full(len(level.parent), offset + 1, np.int8)
        columns.append((origin + level.parent, level.symbol, length, level.tags, level.people))
        origin, total = total, total + len(length)

        new = level.select(_unseen(level.people, seen))
        person, opens = _people(corpus, new)
        rows.append((person[opens], new.support))
        seen = np.concatenate((seen, new.people))

    parent, symbol, length, tag_counts, people = map(np.concatenate, zip(*columns, strict=True))
    person, support = map(np.concatenate, zip(*rows, strict=True))
    profile = pd.Index(seen).get_indexer(people)
    X = _matrix(np.ones(len(person), bool), person, support, corpus.people)
    return Ngrams(parent, symbol, length, tag_counts, profile, X, seen)


def _unseen(marks: Array, seen: Array) -> Array:
    """Mark the first of each value that is not among `seen`."""
    return np.asarray(~pd.Series(np.concatenate((seen, marks))).duplicated())[len(seen) :]


def _telling(words: Array, tags: Array) -> Array:
    """Without the tags that go with just one word, and so say nothing that the word does not."""
    tagged = tags != NONE
    some_word, varies = np.zeros(tags.max() + 2, np.int32), np.zeros(tags.max() + 2, bool)
    some_word[tags] = words
    varies[tags[tagged & (some_word[tags] != words)]] = True
    return np.where(varies[tags], tags, NONE)


def _people(corpus: Corpus, level: _Level) -> tuple[Array, Array]:
    """Each occurrence's person, and whether it is that person's first of the pattern."""
    person = corpus.person[level.places]
    opens = _changes(person)
    opens[np.cumsum(level.counts) - level.counts] = True
    return person, opens


def _matrix(values: Array, person: Array, counts: Array, people: int) -> sparse.csr_matrix:
    edges = np.concatenate(([0], np.cumsum(counts)))
    return sparse.csr_matrix((values, person, edges), (len(counts), people))


@dataclass(frozen=True, eq=False)
class Numerics:
    """Patterns around a number, and each person's value. A stored zero is a value."""

    sequences: list[tuple[int, ...]]
    values: sparse.csr_matrix


def search_numerics(corpus: Corpus, settings: Discovery) -> Numerics:
    """Each "A ⟨number⟩ B" that is unambiguous and varies, unless a longer one has its values."""
    words, value_of = corpus.layers["word"], np.append(corpus.vocabulary.values, np.nan)
    places = np.flatnonzero(~np.isnan(value_of)[words]) if settings.numeric else words[:0]
    none = np.zeros(0, np.int32)
    sequences: list[tuple[int, ...]] = []
    parts = [(none.astype(float), none, none)]
    seen = np.zeros(0, np.uint64)
    flanked = list(_flank(corpus, _Level.root(places), settings))
    for symbols, level in sorted(flanked, key=lambda each: -each[0].shape[1]):
        person, opens = _people(corpus, level)
        once = opens & np.append(opens[1:], True)[: len(opens)]
        counts = sums(once.astype(np.int32), level.counts)
        usable = counts >= settings.min_people
        if settings.repeated_numbers == "drop_pattern":
            usable &= counts == level.counts
        taken, counts = once & np.repeat(usable, level.counts), counts[usable]
        person, values = person[taken], value_of[words[level.places[taken]]]
        starts = np.cumsum(counts) - counts
        varies = sums((values != np.repeat(values[starts], counts)).astype(np.int32), counts) > 0
        marks = sums(scramble(scramble(person) ^ values.view(np.uint64)), counts)
        new = varies & _unseen(marks, seen)
        seen = np.concatenate((seen, marks[new]))
        sequences += map(tuple, symbols[usable][new].tolist())
        at = ranges(starts[new], counts[new])
        parts.append((values[at], person[at], counts[new]))
    values, person, counts = map(np.concatenate, zip(*parts, strict=True))
    return Numerics(sequences, _matrix(values, person, counts, corpus.people))


def _flank(corpus: Corpus, left: _Level, settings: Discovery) -> Iterator[tuple[Array, _Level]]:
    """Grow outwards from the numbers: the symbols and the occurrences of each shape of pattern."""
    layers = [corpus.layers["word"]]
    leading = np.array([[corpus.vocabulary.ids[NUMBER]]], np.int32)
    for before in range(settings.max_length):
        if before:
            left = _grow(corpus, left, -before, layers, settings)
            leading = np.column_stack((left.symbol, leading[left.parent]))
            yield leading, left
        level, symbols = left, leading
        for after in range(1, settings.max_length - before):
            level = _grow(corpus, level, after, layers, settings)
            if not len(level.parent):
                break
            symbols = np.column_stack((symbols[level.parent], level.symbol))
            yield symbols, level
