"""One batch of notes as words and tags, with numbers, concepts and chunks merged into one token.

A symbol is a folded word, or anything else in angle brackets: `⟨number⟩`, `⟨stem:smok⟩`,
`⟨lemma:be⟩`, `⟨pos:NOUN⟩`, `⟨concept:201820⟩`, `⟨chunk:the right tonsil⟩`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from omopfeat.errors import InputError
from omopfeat.study.discovery import TOKEN_ANNOTATIONS
from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.language import Language, load_language
from omopfeat.text.phrases import Stream
from omopfeat.text.scanning import TOUCHING, Array, following, previous
from omopfeat.text.terms import lemmas, spacy_model
from omopfeat.text.tokens import Tokens, covered, tokenize

NUMBER = "⟨number⟩"
NONE = -1
_SPACY_TOKENS = 2000
_CHUNK_ROLES = {"DET": "d", "ADJ": "a", "NOUN": "n", "PROPN": "n"}
_CHUNK = re.compile(r"d?(?:[an]-?){0,6}n")


def needs_spacy(names: Iterable[str]) -> bool:
    return not {"pos", "chunk"}.isdisjoint(names)


@dataclass(frozen=True)
class Annotator:
    """Which annotations to make, and what they need."""

    names: tuple[str, ...] = ()
    language: Language | str = "en"
    concepts: ConceptIndex | None = None
    spacy_model: str = "en_core_web_sm"
    hidden: frozenset[int] = frozenset()
    """Concepts whose mentions are in no pattern. They interrupt their sentence."""
    highest_concept: int = 2**63 - 1
    """Mentions of concepts with higher ids stay words."""

    def __post_init__(self) -> None:
        if (self.hidden or "concept" in self.names) and self.concepts is None:
            raise InputError('The annotation "concept" needs an index of concepts. Pass one.')

    @property
    def layers(self) -> list[str]:
        """Numbers are always tagged, since numeric patterns need them."""
        tags = [name for name in TOKEN_ANNOTATIONS if name in (*self.names, "number")]
        return ["word", *tags]


@dataclass(frozen=True)
class Annotated:
    """Each array has one element for each token. A layer holds positions in `symbols`, or NONE."""

    note: Array
    sentence: Array
    start: Array
    end: Array
    layers: dict[str, Array]
    symbols: pa.Array
    spellings: pa.Table  # symbol, form, count


class _Symbols:
    """A growing list of symbols, in which one can repeat, each with the text it stands for."""

    def __init__(self) -> None:
        self.names: list[pa.Array] = []
        self.forms: list[pa.Array] = []

    def add(self, names: pa.Array | list[str], forms: pa.Array | list[str] | None = None) -> int:
        """Returns the position of the first."""
        first = sum(map(len, self.names))
        self.names.append(pa.array(names, pa.large_string()))
        self.forms.append(self.names[-1] if forms is None else pa.array(forms, pa.large_string()))
        return first

    def tag(self, kind: str, values: pa.Array) -> Array:
        coded = values.dictionary_encode()
        first = self.add([f"⟨{kind}:{value}⟩" for value in coded.dictionary.to_pylist()])
        return np.asarray(coded.indices.to_numpy() + first)


def annotate(annotator: Annotator, texts: pa.Array) -> Annotated:
    language = load_language(annotator.language)
    tokens, symbols = tokenize(texts, language), _Symbols()
    # Folding can put a space in a mark, and a space separates the symbols of a pattern.
    symbols.add(pc.replace_substring(tokens.words, " ", ""), tokens.forms)
    is_word = tokens.like(r"^\p{L}")
    tags = {"number": np.where(tokens.like(r"^\d"), symbols.add([NUMBER]), NONE)}
    if "stem" in annotator.names:
        stems = pa.array(_stemmer(language).stemWords(tokens.words.to_pylist()), pa.string())
        tags["stem"] = np.where(is_word, symbols.tag("stem", stems)[tokens.form], NONE)
    if "lemma" in annotator.names:
        tags["lemma"] = np.where(is_word, symbols.tag("lemma", lemmas(tokens, language)), NONE)
    parts = _parts_of_speech(tokens, annotator.spacy_model) if needs_spacy(annotator.names) else []
    if "pos" in annotator.names:
        tags["pos"] = np.where(is_word, symbols.tag("pos", pa.array(parts, pa.string())), NONE)

    word, end = tokens.form.copy(), tokens.end.copy()
    taken, dropped = np.zeros((2, len(tokens)), bool)

    def merge(first: Array, last: Array, kind: str, names: Array | None = None) -> None:
        before = np.concatenate(([0], np.cumsum(taken)))
        free = before[last + 1] == before[first]
        first, last = first[free], last[free]
        joint = "" if kind == "number" else " "
        written = _join(tokens.words, tokens.form, first, last, joint)
        keys = written if names is None else names[free].tolist()
        named = written if kind == "number" else [f"⟨{kind}:{key}⟩" for key in keys]
        origin = symbols.add(named, None if names is None else written)
        word[first] = origin + np.arange(len(first))
        end[first] = tokens.end[last]
        for name, layer in tags.items():
            layer[first] = layer[last] if name == kind else NONE
        spans = covered(first, last, len(tokens))
        taken[spans] = dropped[spans] = True
        dropped[first] = False

    merge(*_long_numbers(tokens), "number")
    if annotator.concepts is not None:
        found = annotator.concepts.find(tokens, Stream.of(tokens, tokens.sentence))
        found = found.select(~tokens.title[found.last])
        first, last, _ = found.select(np.isin(found.value, list(annotator.hidden)))
        hidden = covered(first, last, len(tokens))
        taken |= hidden
        for layer in (word, *tags.values()):
            layer[hidden] = NONE
        if "concept" in annotator.names:
            first, last, ids = found.select(found.value <= annotator.highest_concept)
            merge(first, last, "concept", ids)
    if "chunk" in annotator.names:
        merge(*_chunks(tokens, parts, is_word & ~taken), "chunk")

    kept, names = ~dropped, pa.concat_arrays(symbols.names)
    counts = np.bincount(word[kept & (word != NONE)], minlength=len(names))
    spellings = {"symbol": names, "form": pa.concat_arrays(symbols.forms), "count": counts}
    places = (tokens.note, tokens.sentence, tokens.start, end)
    note, sentence, start, end = (each[kept].astype(np.int32) for each in places)
    return Annotated(
        note,
        sentence,
        start,
        end,
        {name: layer[kept].astype(np.int32) for name, layer in {"word": word, **tags}.items()},
        names,
        pa.table(spellings).filter(counts > 0),
    )


def _join(words: pa.Array, form: Array, first: Array, last: Array, joint: str) -> list[str]:
    listed = words.to_pylist() if len(first) else []
    spans = zip(first.tolist(), last.tolist(), strict=True)
    return [joint.join(listed[at] for at in form[low : high + 1].tolist()) for low, high in spans]


def _long_numbers(tokens: Tokens) -> tuple[Array, Array]:
    """The numbers that the tokeniser cuts at a mark, such as 12,000, -5, .5 and -.5."""
    digit, touching = tokens.like(r"^\d"), tokens.gap == TOUCHING
    inside = tokens.sentence == previous(tokens.sentence, -1)
    leads = following(digit & touching & inside)
    comma = tokens.among(",") & touching & inside & previous(digit) & leads
    # A hyphen that opens a sentence is a bullet, and one after a number makes a range.
    apart = ~touching | previous(tokens.among("(=<>:"))
    opens, point = apart & ~previous(digit), tokens.among(".") & leads
    minus = tokens.among("-") & inside & opens & (leads | following(point & touching & inside))
    sign = minus | (point & (opens | previous(minus)))
    joined = comma | previous(comma | sign)
    return np.flatnonzero(~joined & following(joined)), np.flatnonzero(joined & ~following(joined))


def _stemmer(language: Language) -> Stemmer.Stemmer:
    try:
        return Stemmer.Stemmer(language.lemmas)
    except (KeyError, UnicodeError):
        raise InputError(
            f'Snowball has no stemmer for the language "{language.lemmas}". Remove "stem" from '
            "the annotations, or set lemmas in the language file to a two-letter code."
        ) from None


def _parts_of_speech(tokens: Tokens, model: str) -> list[str]:
    """spaCy's universal tag for each of our tokens. No note's tags depend on another note."""
    from spacy.tokens import Doc

    pipeline, words = spacy_model(model), tokens.forms.take(tokens.form).to_pylist()
    place = np.arange(len(tokens)) - np.searchsorted(tokens.note, tokens.note)
    edges = [*np.flatnonzero(place % _SPACY_TOKENS == 0), len(tokens)]
    pieces = (Doc(pipeline.vocab, words[low:high]) for low, high in pairwise(edges))
    tagged = pipeline.pipe(pieces, batch_size=8, disable=["lemmatizer"])
    return [word.pos_ for piece in tagged for word in piece]


def _chunks(tokens: Tokens, parts: list[str], free: Array) -> tuple[Array, Array]:
    """Noun phrases of several words: a determiner, adjectives and nouns, ending in a noun."""
    roles = np.where(free, np.array([_CHUNK_ROLES.get(part, " ") for part in parts], "U1"), " ")
    roles[tokens.among("-") & (tokens.gap == TOUCHING)] = "-"
    # Each sentence is moved one place further on, which leaves a space before it.
    at = np.arange(len(tokens)) + tokens.sentence
    spaced = np.full(at.max(initial=0) + 1, " ")
    spaced[at] = roles
    found = [match.span() for match in _CHUNK.finditer("".join(spaced)) if len(match[0]) > 1]
    first, after = np.searchsorted(at, np.array(found, np.intp).reshape(-1, 2)).T
    return first, after - 1
