"""Recognise a vocabulary's names in text."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.errors import InputError
from omopfeat.text.batches import batch_bounds, in_threads
from omopfeat.text.language import ROLES, Language, load_language
from omopfeat.text.phrases import Matches, Phrases, Stream, hash_singulars, hash_strings
from omopfeat.text.scanning import Array, Scan, as_strings, scan

MAX_NAME_BYTES = 120
_REACH_SIZE = 2**23
# SNOMED's fully specified names end in one of these, which nobody writes in a note.
_SEMANTIC_TAG = (
    r" \((disorder|finding|procedure|substance|product|situation|event|organism|body structure"
    r"|morphologic abnormality|observable entity|regime/therapy|physical object|qualifier value)\)$"
)
# Tiny names ("Na") and abbreviations ("AIDS", "GvHD") match only as they are written.
_CASE_MATTERS = r"^(..|\p{Lu}\p{L}?\p{Lu}\p{L}{0,2})$"
_AS_WRITTEN = np.uint64(0xA5A5A5A5A5A5A5A5)  # keeps those hashes apart from lower-case ones


@dataclass(frozen=True)
class ConceptIndex:
    """The names of concepts, at about 20 bytes each. Build it once; threads can share it."""

    phrases: Phrases
    language: Language

    def __len__(self) -> int:
        """How many distinct names can be recognised."""
        return len(self.phrases.keys)

    def digest(self, with_ids: bool = True) -> str:
        """A text that changes with any name and, `with_ids`, with the concept that takes it."""
        digest = hashlib.sha256(self.phrases.keys.data)
        if with_ids:
            digest.update(self.phrases.values.data)
        return digest.hexdigest()

    @classmethod
    def build(
        cls,
        batches: Iterable[pa.RecordBatch | pa.Table],
        language: Language | str = "en",
        workers: int | None = None,
    ) -> Self:
        """Index batches with the columns `concept_id`, `name` and, if wanted, `rank` (0 to 255).

        A name of several concepts goes to the lowest rank, then the lowest id, whatever the order
        of the rows. Batches are read one by one, and no text is kept.
        """
        language = load_language(language)
        reach = np.zeros(_REACH_SIZE, np.uint8)
        keys, ids, ranks = (
            [np.zeros(0, np.uint64)],
            [np.zeros(0, np.int64)],
            [np.zeros(0, np.uint8)],
        )
        hashed = in_threads(partial(_hash_names, language, reach), _pieces(batches), workers)
        for key, concept_id, rank, opening, length in hashed:
            keys.append(key)
            ids.append(concept_id)
            ranks.append(rank)
            np.maximum.at(reach, opening, length)
        return cls(Phrases(*_best(_drain(keys), _drain(ids), _drain(ranks)), reach), language)

    def find(self, tokens: Scan, stream: Stream) -> Matches:
        """The longest names among tokens; each match's value is its concept id."""
        exact = hash_strings(tokens.forms) ^ _AS_WRITTEN
        return self.phrases.find(stream, plurals=True, exact=exact)


def _pieces(
    batches: Iterable[pa.RecordBatch | pa.Table],
) -> Iterator[tuple[pa.Array, Array, Array]]:
    """The names, ids and ranks of usable rows, in pieces of a bounded size."""
    for batch in batches:
        if not pa.types.is_integer(batch["concept_id"].type):
            raise InputError(
                f"Concept ids are {batch['concept_id'].type}. Cast them to an integer type."
            )
        short = pc.less_equal(pc.binary_length(as_strings(batch["name"])), MAX_NAME_BYTES)
        rows = batch.filter(pc.and_(short, pc.not_equal(batch["concept_id"], 0)))
        names, ids = as_strings(rows["name"]), np.asarray(rows["concept_id"].cast(pa.int64()))
        ranks = np.zeros(len(rows), np.uint8)
        if "rank" in rows.schema.names:
            ranks = np.asarray(rows["rank"].cast(pa.uint8()).fill_null(255))
        for start, end in batch_bounds(names):
            yield names[start:end], ids[start:end], ranks[start:end]


def _hash_names(
    language: Language, reach: Array, piece: tuple[pa.Array, Array, Array]
) -> tuple[Array, Array, Array, Array, Array]:
    """The hash, id and rank of each telling name, and the openings and lengths of longer ones."""
    names, ids, ranks = piece
    tokens = scan(pc.replace_substring_regex(names, _SEMANTIC_TAG, ""))
    stream = Stream.of(tokens, tokens.note)
    first, length, key = stream.whole_units()

    # A name needs a word that says something: no number, single letter or everyday word.
    common = pa.array([*language.stop_words, *language.common_words], pa.large_string())
    telling = ~np.isin(stream.singular, hash_singulars(common))
    telling &= np.asarray(pc.match_substring_regex(tokens.words, r"\p{L}.|\p{Han}|\p{Hangul}"))
    count = np.concatenate(([0], np.cumsum(telling[stream.form])))
    keep = count[first + length] > count[first]
    # A trigger ("ruled out", "status post") describes its neighbours, and is not a mention.
    for triggers in language.triggers.values():
        keep &= ~np.isin(key, triggers.keys[triggers.values != 1 << ROLES.index("ignore")])
    first, length, key = first[keep], length[keep], key[keep]

    single = np.flatnonzero(length == 1)
    forms = tokens.forms.take(stream.form[first[single]])
    cased = np.asarray(pc.match_substring_regex(forms, _CASE_MATTERS))
    key[single[cased]] = hash_strings(forms.filter(cased)) ^ _AS_WRITTEN

    row, longer = tokens.note[stream.token[first]], length > 1
    opening = stream.opening(reach)[first[longer]]
    return key, ids[row], ranks[row], opening, length[longer].astype(np.uint8)


def _drain(parts: list[Array]) -> Array:
    """Join arrays and let the parts go, which lowers the peak of memory."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole


def _best(keys: Array, ids: Array, ranks: Array) -> tuple[Array, Array]:
    """The sorted distinct keys, each with the lowest id among those of its lowest rank."""
    if not len(keys):
        return keys, ids
    order = np.argsort(keys)
    keys, ids, ranks = keys[order], ids[order], ranks[order]
    del order
    starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
    lowest = np.repeat(np.minimum.reduceat(ranks, starts), np.diff(starts, append=len(keys)))
    ids[ranks > lowest] = np.iinfo(np.int64).max
    return keys[starts], np.minimum.reduceat(ids, starts)
