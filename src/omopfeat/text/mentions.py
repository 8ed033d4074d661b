"""From texts to mentions of concepts in their context."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from omopfeat.errors import InputError
from omopfeat.text.batches import map_batches
from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.context import levels
from omopfeat.text.language import Language, load_language
from omopfeat.text.phrases import Stream
from omopfeat.text.scanning import Array, Texts
from omopfeat.text.tokens import tokenize


def find_mentions(texts: Texts, index: ConceptIndex, workers: int | None = None) -> pa.Table:
    """One row for each mention, in the order of the texts, on all cores unless `workers` is set.

    Columns: `note` (a position in `texts`), `start` and `end` (characters, as in a slice),
    `concept_id`, `level` (null when affirmed) and `section` (one of SECTIONS, or null).
    """
    return map_batches(partial(_find_in_batch, index), texts, workers)


def _find_in_batch(index: ConceptIndex, texts: pa.Array) -> pa.Table:
    tokens = tokenize(texts, index.language)
    stream = Stream.of(tokens, tokens.sentence)
    found = index.find(tokens, stream)
    first, last, concept_id = found.select(~tokens.title[found.last])
    return pa.table(
        {
            "note": tokens.note[first],
            "start": tokens.start[first],
            "end": tokens.end[last],
            "concept_id": concept_id,
            "level": levels(tokens, stream, first, last, index.language),
            "section": tokens.section_names(first),
        }
    )


def span_levels(
    texts: Texts,
    note: Sequence[int] | Array,
    start: Sequence[int] | Array,
    end: Sequence[int] | Array,
    language: Language | str = "en",
) -> pa.Array:
    """The level of each span `texts[note][start:end]` of one batch, such as a tagger's entities.

    Spans can come in any order, but each must hold a token, and no two may share one.
    """
    language = load_language(language)
    tokens = tokenize(texts, language)
    origin = np.asarray(note, np.int64) << 32
    first = np.searchsorted((tokens.note << 32) + tokens.end, origin + start, "right")
    last = np.searchsorted((tokens.note << 32) + tokens.start, origin + end) - 1
    order = np.argsort(first)
    if (first > last).any() or (first[order][1:] <= last[order][:-1]).any():
        raise InputError("A span holds no word, or overlaps another. Check the offsets.")
    return levels(tokens, Stream.of(tokens, tokens.sentence), first, last, language)


def context_of(text: str, start: int, end: int, language: Language | str = "en") -> str | None:
    """The level of `text[start:end]`, such as "negated history", or None if it is affirmed."""
    level: str | None = span_levels([text], [0], [start], [end], language)[0].as_py()
    return level
