"""Tokens with their offsets, sentences and sections."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from omopfeat.text.language import SECTIONS, Language, load_language
from omopfeat.text.phrases import Stream
from omopfeat.text.scanning import (
    LINE,
    PARAGRAPH,
    SPACE,
    TOUCHING,
    Array,
    Scan,
    Texts,
    following,
    previous,
    scan,
)

_FULL_STOPS = "!?\u3002\u061f\u06d4\u0964\u0965\u0589\u1362"
_CLOSERS = ".,;)]\"'\u201d\u00bb\u300d" + _FULL_STOPS
_BULLETS = "-*#>\u2022\u00b7\u25aa\u25cf\u25e6\uf0b7"
SHORT_LINE = 40  # characters; a shorter line was ended by its writer, not by wrapping
_HEADING_TOKENS = 8


@dataclass(frozen=True)
class Tokens(Scan):
    """A Scan with sentences and sections. Each array has one element for each token."""

    sentence: Array  # counts from 0 through the whole batch
    section: Array  # a position in SECTIONS, or -1 before a text's first heading
    title: Array  # whether the token is part of a heading that the language knows
    item: Array  # whether the token's sentence starts with a bullet or a list number

    def section_names(self, at: Array) -> pa.Array:
        """The sections of the tokens at these positions, null where there is none."""
        return pa.array(SECTIONS).take(pa.array(self.section[at], mask=self.section[at] < 0))

    def to_table(self) -> pa.Table:
        """One row for each token: note, sentence, start, end, text, word, section."""
        columns = {name: getattr(self, name) for name in ("note", "sentence", "start", "end")}
        strings = {"text": self.forms.take(self.form), "word": self.words.take(self.form)}
        return pa.table(columns | strings | {"section": self.section_names(np.arange(len(self)))})


def tokenize(texts: Texts, language: Language | str = "en") -> Tokens:
    """Split a batch of texts into tokens, sentences and sections. A missing text is empty.

    Memory is some tens of bytes for each character, so give large inputs to `map_batches`.
    """
    language = load_language(language)
    tokens = _restore_line_breaks(scan(texts))
    opens, marker = _sentence_starts(tokens, language)
    heading, named, title = _headings(tokens, opens, language)
    opens |= heading & ~previous(marker)
    section = named[latest((named >= 0) | (tokens.note != previous(tokens.note, -1)))]
    return Tokens(
        **vars(tokens),
        sentence=np.cumsum(opens) - 1,
        section=section,
        title=title,
        item=marker[latest(opens)],
    )


def latest(marked: Array) -> Array:
    """For each position, the last marked one at or before it."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def covered(first: Array, last: Array, size: int) -> Array:
    """Mark the positions from each first to its last. The spans must not overlap."""
    change = np.zeros(size + 1, np.int8)
    change[first] += 1
    change[last + 1] -= 1
    return np.cumsum(change[:-1], dtype=np.int8) > 0


def _list_numbers(tokens: Scan) -> Array:
    closed = following(tokens.among(".)") & (tokens.gap == TOUCHING))
    goes_on = following(following((tokens.gap < LINE) & ~tokens.among(",")))
    return np.asarray(tokens.like(r"^\d\d?$") & closed & goes_on)


def _restore_line_breaks(tokens: Scan) -> Scan:
    """Read as line breaks the commas that an export put in their place ("pain.,PLAN: ,Rest")."""
    tight = following(tokens.gap == TOUCHING)
    capital = tokens.like(r"^\p{Lu}")
    ended = previous(tokens.among(".")) & (tight | (tokens.gap != TOUCHING))
    # "HTN,DM,CAD" is a list, so between capitals it takes a heading to make a line.
    then = (tokens.among(":") | (capital & (tokens.gap == SPACE))) & (tokens.gap < LINE)
    heading = following(capital & following(then))
    numbered = following(_list_numbers(tokens)) & ~previous(tokens.like(r"^\d"))
    stands_in = previous(tokens.among(":")) | ended | (tight & (heading | numbered))
    dropped = tokens.among(",") & stands_in & (tokens.gap < LINE)
    np.maximum(tokens.gap, LINE * previous(dropped), out=tokens.gap, casting="unsafe")
    return tokens.select(np.flatnonzero(~dropped))


def _sentence_starts(tokens: Scan, language: Language) -> tuple[Array, Array]:
    """Mark the tokens that start a sentence, and those that belong to a list's marker."""
    touching, new_line = tokens.gap == TOUCHING, tokens.gap >= LINE
    capital, point = tokens.like(r"^\p{Lu}"), tokens.among(".")
    colon = tokens.among(":")

    # After a possible abbreviation, only a capital shows that the sentence has ended too.
    letter = tokens.like(r"^\p{L}$") & ~tokens.like(r"^[\p{Han}\p{Hangul}]")
    short = previous(letter | tokens.among(language.abbreviations)) & ~new_line
    spaced = ~following(touching)
    ends = point & np.where(
        short,
        following(capital) & spaced & ~following(tokens.among(language.titles)),
        spaced | ~following(tokens.like(r"^\d")) | (touching & ~previous(tokens.among("-"))),
    )
    ends &= ~previous(tokens.among(language.titles)) | new_line | following(new_line)
    ends |= tokens.among(_FULL_STOPS) & (touching | ~tokens.among("?"))
    closer = tokens.among(_CLOSERS) & touching
    opens = previous(ends[latest(ends | ~closer)]) & ~closer

    number = _list_numbers(tokens) & (new_line | opens | previous(colon))
    bullet = tokens.among(_BULLETS) & new_line
    marker = number | previous(number) | bullet

    line_length = tokens.end - tokens.start[latest(new_line)]
    unfinished = tokens.among([*language.joining_words, ",", ":", "/", "("]) & ~(letter & capital)
    fresh = capital | previous(line_length < SHORT_LINE)
    opens |= new_line & fresh & ~previous(unfinished)
    opens &= ~previous(marker)
    return opens | number | bullet | (tokens.gap == PARAGRAPH), marker


def _headings(tokens: Scan, opens: Array, language: Language) -> tuple[Array, Array, Array]:
    """Mark each heading's first token, the section that it opens or -1, and known titles."""
    new_line = tokens.gap >= LINE
    digit = tokens.like(r"^\d")
    clock = previous(digit) & following(digit & (tokens.gap == TOUCHING))
    colon = tokens.among(":") & ~clock & ~new_line
    capital, upper = tokens.like(r"^\p{Lu}"), tokens.like(r"^\p{Lu}[^\p{Ll}]*$")
    line_start = latest(opens | new_line | previous(colon))
    heading, named = np.zeros(len(tokens), bool), np.full(len(tokens), -1, np.int8)

    # Any short label before a colon, at the start of a line.
    last = np.flatnonzero(following(colon) & ~colon)
    last = last[last - line_start[last] < _HEADING_TOKENS]
    first = line_start[last]
    labelled = (opens | new_line)[first] & capital[first]
    first, last = first[labelled], last[labelled]
    heading[first] = True
    # Most labels ("Lungs:", "CAD:") are parts of a section, so few of them end one.
    lower = np.cumsum(tokens.like(r"\p{Ll}"))
    shouted = upper[first] & (lower[last] == lower[first]) & (last > first)
    major = shouted | (tokens.gap[first] == PARAGRAPH)
    named[first[major]] = SECTIONS.index("other")
    label_start = np.full(len(tokens), -1)
    label_start[last] = first

    # The language's own headings need less: a colon wherever they stand, or a line to themselves.
    first, last, bits = language.headings.find(Stream.of(tokens, np.cumsum(new_line)))
    leads = (opens | new_line)[first]
    dashed = following(tokens.among("-=") & ~new_line & ~following(tokens.gap == TOUCHING))[last]
    alone = new_line[first] & following(new_line, True)[last] & (opens | capital)[first]
    unmarked = leads & upper[first] & upper[last] & following(capital & ~upper & ~new_line)[last]
    real = following(colon)[last] & (leads | capital[first] | (label_start[last] >= 0))
    real |= alone | (leads & dashed) | unmarked
    first, last, bits = first[real], last[real], bits[real]
    section = np.log2(bits & -bits).astype(np.int8)
    known = section < len(SECTIONS)  # the rest are subheadings
    title = covered(first[known], last[known], len(tokens))
    first = np.where(label_start[last] >= 0, label_start[last], first)
    heading[first] = True
    named[first] = np.where(known, section, -1)
    return heading, named, title
