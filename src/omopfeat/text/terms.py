"""Words and pairs of words as terms. An extractor gives one row (note, term) an occurrence."""

import re
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import simplemma

from omopfeat.errors import InputError
from omopfeat.extras import require_extra
from omopfeat.progress import step
from omopfeat.text.batches import map_batches
from omopfeat.text.language import Language, load_language
from omopfeat.text.scanning import Scan, Texts, as_strings, scan
from omopfeat.text.tokens import tokenize

MAX_WORD_LENGTH = 64
_WORD = rf"^\p{{L}}.{{0,{MAX_WORD_LENGTH - 1}}}$"
# spaCy's memory grows with the length of a text, so long ones go in pieces that end at a space.
_SPACY_PIECE = re.compile(r".{1,20000}(?:\s|\Z)|.{20000}", re.DOTALL)
_NO_WORD = re.compile(r"(?<!\S)\S{200,}")  # its time grows with the square of a run of marks


def lemmas(tokens: Scan, language: Language | str = "en") -> pa.Array:
    """The lower-case lemma of each token. Numbers, marks and unknown words stay as they are."""
    code = load_language(language).lemmas
    words = tokens.words.to_pylist()
    if code:
        try:
            words = [_lemma(word, code) for word in words]
        except ValueError:
            raise InputError(
                f'simplemma has no lemmas for "{code}". In the language file, set lemmas to one '
                'of its two-letter codes, or to "" to keep words as they are.'
            ) from None
    return pa.array(words, pa.string()).take(tokens.form)


def _lemma(word: str, code: str) -> str:
    plain = len(word) <= MAX_WORD_LENGTH and word.replace("'", "").isalpha()
    return simplemma.lemmatize(word, code).lower() if plain else word


def lemma_phrases(phrases: Texts, language: Language | str = "en") -> list[str]:
    """Each phrase as the lemmas of its words and numbers, with single spaces and no marks."""
    strings = as_strings(phrases)
    tokens = scan(strings)
    tokens = tokens.select(tokens.like(r"^[\p{L}\p{N}]"))
    edges = np.searchsorted(tokens.note, np.arange(len(strings) + 1))
    lists = pa.LargeListArray.from_arrays(edges, lemmas(tokens, language))
    return list(pc.binary_join(lists, " ").to_pylist())


def lemma_unigrams(texts: Texts, language: Language | str = "en") -> pa.Table:
    """The lemma of every word, stop words included."""
    return map_batches(partial(_unigrams, load_language(language)), texts)


def _unigrams(language: Language, batch: pa.Array) -> pa.Table:
    tokens = scan(batch)
    tokens = tokens.select(tokens.like(_WORD))
    return pa.table({"note": tokens.note, "term": lemmas(tokens, language)})


def lemma_bigrams(texts: Texts, language: Language | str = "en") -> pa.Table:
    """Pairs of lemmas ("chest pain") that are neighbours in a sentence once stop words are gone."""
    return map_batches(partial(_bigrams, load_language(language)), texts)


def _bigrams(language: Language, batch: pa.Array) -> pa.Table:
    tokens = tokenize(batch, language)
    tokens = tokens.select(tokens.like(_WORD) & ~tokens.among(language.stop_words))
    words = lemmas(tokens, language)
    left = np.flatnonzero(np.diff(tokens.sentence) == 0)
    pairs = pc.binary_join_element_wise(words.take(left), words.take(left + 1), " ")
    return pa.table({"note": tokens.note[left], "term": pairs})


def lemma_pos(texts: Texts, model: str = "en_core_web_sm") -> pa.Table:
    """The lemma and universal part of speech of every word ("cough/VERB"), by a spaCy model.

    `model` is the name of an installed model, or the path of its folder.
    """
    pipeline, strings = spacy_model(model), as_strings(texts)
    tables = [pa.table({"note": pa.array([], pa.int64()), "term": pa.array([], pa.string())})]
    with step("Tagging parts of speech", len(strings)) as advance:

        def pieces() -> Iterable[tuple[str, int]]:
            for note, text in enumerate(strings):
                kept = _NO_WORD.sub("", text.as_py())
                yield from ((piece, note) for piece in _SPACY_PIECE.findall(kept))
                advance()

        for document, note in pipeline.pipe(pieces(), as_tuples=True, batch_size=16):
            terms = [
                f"{(word.lemma_ or word.text).lower()}/{word.pos_}"
                for word in document
                if word.text[0].isalpha() and len(word) <= MAX_WORD_LENGTH
            ]
            columns = {"note": [note] * len(terms), "term": terms}
            tables.append(pa.table(columns, tables[0].schema))
    return pa.concat_tables(tables).combine_chunks()


@cache
def spacy_model(model: str) -> Any:
    require_extra("spacy", "Tagging parts of speech")
    import spacy

    try:
        pipeline = spacy.load(model, exclude=["parser", "ner"])
    except OSError:
        raise InputError(
            f'The spaCy model "{model}" is not installed. Install it with: '
            f"python -m spacy download {model} (or: conda install -c conda-forge "
            f"spacy-model-{model}), or give the path of its folder."
        ) from None
    if not pipeline("a").has_annotation("POS"):
        raise InputError(
            f'The spaCy model "{model}" gives no parts of speech. Choose one that does.'
        )
    return pipeline
