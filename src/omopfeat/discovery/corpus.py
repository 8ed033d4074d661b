"""Everyone's notes as one row of numbered symbols, and finding sequences in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy import sparse

from omopfeat.discovery.annotation import NONE, Annotator, annotate, needs_spacy
from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.text.batches import batch_bounds, in_threads
from omopfeat.text.language import Language, load_language
from omopfeat.text.scanning import Array, Texts, as_strings

MAX_TOKENS = 2**30
AT_ONCE = 2**19
"""Occurrences that are worked on together: few enough to stay in the cache."""
_PLAIN_NUMBER = r"-?(\d{1,15}(\.\d+)?|\.\d+)"
_THOUSANDS = r"|-?[1-9]\d{0,2}(,\d{3}){1,4}(\.\d+)?"


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Symbols are numbered in their sorted order, which the order of the notes cannot change."""

    symbols: list[str]
    spellings: pa.Table  # symbol, form, count
    language: Language

    def __len__(self) -> int:
        return len(self.symbols)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.symbols)}

    @cached_property
    def values(self) -> Array:
        """The number that each symbol spells, or NaN."""
        # Only in English can a comma within a number be trusted to separate thousands.
        number = re.compile(_PLAIN_NUMBER + _THOUSANDS * (self.language.lemmas == "en")).fullmatch
        return np.array(
            [float(each.replace(",", "")) if number(each) else np.nan for each in self.symbols]
        )

    @cached_property
    def forms(self) -> dict[str, list[str]]:
        """How each word is written, commonest first."""
        counts = self.spellings.group_by(["symbol", "form"]).aggregate([("count", "sum")])
        counts = counts.sort_by([("count_sum", "descending"), ("form", "ascending")])
        forms: dict[str, list[str]] = {}
        for symbol, form in zip(*(counts[n].to_pylist() for n in ("symbol", "form")), strict=True):
            forms.setdefault(symbol, []).append(form)
        return forms


@dataclass(frozen=True, eq=False)
class Corpus:
    """Tokens in order of person, with a place of NONE before and after each sentence.

    Each array has one element for each place. `layers` has the words first, and then the tags.
    """

    people: int
    person: Array
    note: Array  # a position in `texts`
    start: Array
    end: Array
    layers: dict[str, Array]
    vocabulary: Vocabulary
    texts: pa.Array

    def __len__(self) -> int:
        return len(self.person)

    @classmethod
    def of(
        cls, texts: Texts, owners: ArrayLike, people: int, annotator: Annotator | None = None
    ) -> "Corpus":
        """`owners` has the person of each text, as a number from 0 to `people` - 1."""
        annotator, given, owners = annotator or Annotator(), as_strings(texts), np.asarray(owners)
        order = np.argsort(owners, kind="stable").astype(np.int32)
        strings = given.take(order) if (np.diff(order) != 1).any() else given
        bounds = batch_bounds(strings)
        pieces, parts = (strings[low:high] for low, high in bounds), []
        workers = 1 if needs_spacy(annotator.names) else None
        with step("Annotating the notes", len(bounds)) as advance:
            for part in in_threads(partial(annotate, annotator), pieces, workers):
                parts.append(part)
                advance()
        symbols = pa.chunked_array([part.symbols for part in parts]).unique().sort()
        spellings = pa.concat_tables(part.spellings for part in parts)
        sizes = [len(part.note) + int(part.sentence.max(initial=-1)) + 1 for part in parts]
        if sum(sizes) > MAX_TOKENS:
            raise InputError(
                f"The notes have over {MAX_TOKENS:,} tokens. Limit the cohort, the window or the "
                "note types."
            )
        note, start, end = np.zeros((3, sum(sizes) + 1), np.int32)
        layers = {name: np.full(len(note), NONE, np.int32) for name in annotator.layers}
        for (low, _), origin in zip(bounds, np.cumsum([1, *sizes]), strict=False):
            part = parts.pop(0)
            at = origin + np.arange(len(part.note)) + part.sentence
            note[at], start[at], end[at] = part.note + low, part.start, part.end
            ids = np.append(pc.index_in(part.symbols, symbols).to_numpy(), NONE)
            for name, layer in layers.items():
                layer[at] = ids[part.layers[name]]
        note = np.append(order, np.int32(0))[np.maximum.accumulate(note)]
        person = np.append(owners, 0).astype(np.int32)[note]
        vocabulary = Vocabulary(symbols.to_pylist(), spellings, load_language(annotator.language))
        return cls(people, person, note, start, end, layers, vocabulary, given)

    def at(self, keep: Array) -> "Corpus":
        """The places that are marked."""
        return replace(
            self,
            **{name: getattr(self, name)[keep] for name in ("person", "note", "start", "end")},
            layers={name: layer[keep] for name, layer in self.layers.items()},
        )

    def select(self, people: Array) -> "Corpus":
        """The notes of the people who are marked, who are numbered anew."""
        keep = people[self.person]
        keep[0] = True
        renumbered = (np.cumsum(people, dtype=np.int32) - 1).clip(0)
        kept = self.at(keep)
        return replace(kept, people=int(people.sum()), person=renumbered[kept.person])

    @cached_property
    def layer_of(self) -> Array:
        """Each symbol's position in `layers`, with one more element for NONE."""
        layer_of = np.zeros(len(self.vocabulary) + 1, np.int8)
        for number, layer in list(enumerate(self.layers.values()))[1:]:
            layer_of[layer] = number
        layer_of[NONE] = 0
        return layer_of

    @cached_property
    def _bits(self) -> tuple[int, int]:
        """The bits that a key of `_index` has for a word, and for a place."""
        place_bits = len(self).bit_length()
        return 62 - place_bits - len(self.vocabulary).bit_length(), place_bits

    def _key(self, symbol: Array, word: Array | int) -> Array:
        """Words that differ only in bits that do not fit share a key, which `find` can bear."""
        word_bits, place_bits = self._bits
        key = symbol.astype(np.int64) << word_bits
        key |= np.bitwise_and(word, (1 << word_bits) - 1, dtype=np.int64)
        key <<= place_bits
        return key

    @cached_property
    def _index(self) -> Array:
        """Each symbol, the word after it and its place, as one number. They are in order."""
        words, parts = self.layers["word"], []
        for layer in self.layers.values():
            for low in range(0, len(self), AT_ONCE):
                at = low + np.flatnonzero(layer[low : low + AT_ONCE] != NONE)
                parts.append(self._key(layer[at], words[at + 1]) | at)
        keys = np.concatenate(parts)
        keys.sort()
        return keys

    def find(self, sequences: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        """Every occurrence of these sequences of symbols: which one, and at what place."""
        lengths = np.fromiter(map(len, sequences), np.intp, len(sequences))
        used = np.arange(lengths.max(initial=1)) < lengths[:, None]
        table = np.full(used.shape, NONE, np.int64)
        table[used] = np.fromiter(chain.from_iterable(sequences), np.int64)

        # Only the places of each sequence's rarest pair of symbols are looked at.
        keys, place_size = self._index, 1 << self._bits[1]
        after = np.roll(table, -1, axis=1)
        paired = (after != NONE) & (self.layer_of[after] == 0)
        paired[:, -1] = False
        lowest = self._key(table, np.where(paired, after, 0))
        bounds = np.array([lowest, np.where(paired, lowest + place_size, self._key(table + 1, 0))])
        # Few bounds are distinct, and ordered searches stay in the cache.
        distinct, slot = np.unique(bounds[:, used], return_inverse=True)
        bounds[:, used] = np.searchsorted(keys, distinct)[slot]
        low, high = bounds
        anchor = np.where(used, high - low, len(keys) + 1).argmin(axis=1)
        rows = np.arange(len(table))
        low, counts = low[rows, anchor], (high - low)[rows, anchor]

        found = [(rows[:0], keys[:0])]
        for first, end in runs(counts):
            which = np.repeat(rows[first:end], counts[first:end])
            at = keys[ranges(low[first:end], counts[first:end])] % place_size - anchor[which]
            for offset, symbols in enumerate(table.T[: lengths[first:end].max()]):
                wanted = symbols[which]
                fits = wanted == NONE
                for layer in self.layers.values():
                    fits |= layer.take(at + offset, mode="clip") == wanted
                which, at = which[fits], at[fits]
            found.append((which, at))
        which, at = map(np.concatenate, zip(*found, strict=True))
        return which, at

    def presence(self, patterns: Sequence[Sequence[Sequence[int]]]) -> sparse.csr_matrix:
        """Patterns by people: who has any of each pattern's sequences."""
        which, at = self.find([sequence for pattern in patterns for sequence in pattern])
        row = np.repeat(np.arange(len(patterns)), list(map(len, patterns)))[which]
        shape = (len(patterns), self.people)
        return sparse.csr_matrix((np.ones(len(at), bool), (row, self.person[at])), shape)


def ranges(starts: Array, counts: Array) -> Array:
    """`counts` numbers in a row from each start, end to end."""
    shifts = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.asarray(np.arange(len(shifts)) + shifts)


def runs(counts: Array, most: int = AT_ONCE) -> list[tuple[int, int]]:
    """Cut items into runs of at most `most`, whose counts add up to about AT_ONCE."""
    run = (np.cumsum(counts) - counts) // AT_ONCE + np.arange(len(counts)) // most
    edges = [*np.flatnonzero(np.diff(run, prepend=-1)).tolist(), len(counts)]
    return [(edges[at], edges[at + 1]) for at in range(len(edges) - 1)]
