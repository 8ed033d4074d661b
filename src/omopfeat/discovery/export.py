"""Patterns as expressions for Python's `re`, which find the same people in raw text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from omopfeat.discovery.annotation import NONE, NUMBER
from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.notation import BRACKETED, Expression, Symbols, expand
from omopfeat.text.scanning import Array, following
from omopfeat.text.tokens import SHORT_LINE

_UNSPACED = re.compile("[\u3040-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]")
# Where the tokeniser cuts, for `re`: "patient's" and "T2N1" are one word, and "10mg" is two tokens.
_LETTER = r"[^\W\d_]"
_APOSTROPHE = "['\u2019]"
_WORD_START = "".join(rf"(?<!{_LETTER}{then})" for then in ("", _APOSTROPHE, r"\d", r"\d\d"))
_WORD_END = rf"(?![^\W_]|{_APOSTROPHE}{_LETTER})"
_NUMBER_START = r"(?<![^\W_])(?<!\d[.,])"
_UNSIGNED = r"(?<![ (=<>:][-.])(?<![ (=<>:]-\.)"
_SIGN = r"(?<![^ (=<>:])(?:-\.|[-.])"
_NO_HEADING = r"(?-i:(?![A-Z]\w*+(?: *+:| ++[A-Z])))"
_NO_LIST_NUMBER = r"(?!(?<!\d,)\d\d?+(?:\)|\.(?!\d)) *+[^\s,])"
# A point can be part of a number, and a comma can stand for a line break ("BLOOD LOSS: , 50 mL").
_MARKS = {
    ".": r"{}(?!(?:(?<=[\d (=<>:]\.)|(?<=[ (=<>:]-\.))\d)(?: ++,)?+",
    "-": r"{}(?!(?<=[ (=<>:]-)\.?\d)",
    "'": rf"{{}}(?!(?<={_LETTER}.){_LETTER})",
    ":": r"{}(?: *+,)?+",
    ",": r"(?<!:)(?<![:.] )(?<![:.]  ){}(?!(?<=\.,)\S)" + _NO_HEADING + _NO_LIST_NUMBER,
}
# What can follow a token within its sentence. A line that ends in a mark or a joining word can go
# on with anything, and any other only if it is long and no capital comes next.
_SPACES = r"[^\S\n]*+"
_ANY_LINE = rf"{_SPACES}\n?+{_SPACES}"
_WRAPPED_LINE = rf"{_SPACES}(?:(?<=.{{{SHORT_LINE}}}+)\n{_SPACES}(?-i:(?![A-Z])))?+"


def regexes(corpus: Corpus, expressions: Sequence[Expression]) -> list[str | None]:
    """None for a pattern with a tag other than ⟨number⟩, and for one whose regex would find
    someone else in these notes, across the end of a sentence that only the tokeniser can see."""
    writer = _Writer(corpus)
    written = list(map(writer.regex, expressions))
    compiled, text = cache(re.compile), lru_cache(1)(lambda note: corpus.texts[note].as_py())
    patterns = [expand(e) if regex else [] for e, regex in zip(expressions, written, strict=True)]
    for note, start, row in _across_sentences(corpus, patterns):
        if (regex := written[row]) and compiled(regex).match(text(note), start):
            written[row] = None
    return written


class _Writer:
    def __init__(self, corpus: Corpus) -> None:
        self.vocabulary = corpus.vocabulary
        self._token = cache(self._match)

    def regex(self, expression: Expression) -> str | None:
        """It has at most MOST_PATHS ways to match, and all its repeats are possessive, so the time
        to search a text is linear."""
        if not all(self._token(at) for slot in expression for each in slot for at in each):
            return None
        *leading, ((last,),) = expression
        first = self.vocabulary.symbols[expression[0][0][0]]
        is_number = first == NUMBER or first[0].isdigit()
        parts = ["(?i)", _NUMBER_START if is_number else _WORD_START * _is_word(first)]
        for choices in leading:
            words = "|".join("".join(map(self._spaced, each)) for each in choices if each)
            parts.append(words if len(choices) == 1 else f"(?:{words}){'?' * (() in choices)}")
        return "".join(parts) + self._token(last)

    def _spaced(self, at: int) -> str:
        symbol = self.vocabulary.symbols[at]
        ends_line = symbol == NUMBER or symbol[-1].isalnum()
        joins = not ends_line or symbol in self.vocabulary.language.joining_words
        return self._token(at) + (_ANY_LINE if joins else _WRAPPED_LINE)

    def _match(self, at: int) -> str:
        symbol = self.vocabulary.symbols[at]
        if symbol == NUMBER:
            return rf"((?:{_SIGN}|{_UNSIGNED})\d++(?:[.,]\d++){{0,5}}+)"
        if re.fullmatch(BRACKETED, symbol):
            return ""
        # Folding joins more than case, such as the two kinds of apostrophe.
        written = self.vocabulary.forms[symbol]
        forms = sorted({re.escape(each.lower() if each.isascii() else each) for each in written})
        word = forms[0] if len(forms) == 1 else f"(?>{'|'.join(reversed(forms))})"
        if _is_word(symbol):
            return word + _WORD_END
        if symbol in _MARKS:
            return _MARKS[symbol].format(word)
        return _UNSIGNED * symbol[0].isdigit() + word + r"(?![.,]?\d)" * symbol[-1].isdigit()


def _is_word(symbol: str) -> bool:
    return symbol[0].isalpha() and symbol[-1].isalnum() and not _UNSPACED.match(symbol)


def _across_sentences(
    corpus: Corpus, patterns: Sequence[Sequence[Symbols]]
) -> Iterator[tuple[int, int, int]]:
    """The note, the offset and the pattern of each match that someone who lacks the pattern would
    have if sentences had no ends, in order of note."""
    words, number = corpus.layers["word"], corpus.layers["number"]
    # A gap stands before each sentence. It is a break if its note goes on.
    gaps = np.flatnonzero(corpus.end == 0)
    breaks = gaps[1:-1][corpus.note[gaps[1:-1]] == corpus.note[gaps[1:-1] + 1]]
    # Only a pattern with two symbols that meet at some break can cross one.
    kind = np.arange(len(corpus.vocabulary) + 1)
    kind[words[number != NONE]] = corpus.vocabulary.ids[NUMBER]
    meetings, kinds = kind[words[breaks - 1]] << 32 | kind[words[breaks + 1]], kind.tolist()
    meet, crossed, suspects = set(meetings.tolist()), set(), []
    for row, own in enumerate(patterns):
        for path in own:
            if pairs := meet.intersection(kinds[a] << 32 | kinds[b] for a, b in pairwise(path)):
                crossed |= pairs
                suspects.append((row, path))
    if not suspects:
        return
    rows, paths = zip(*suspects, strict=True)
    joined = _joined(corpus, gaps, breaks[np.isin(meetings, list(crossed))])
    which, at = joined.find(paths)
    if not len(at):
        return
    distinct, slot = np.unique(rows, return_inverse=True)
    has = corpus.presence([patterns[row] for row in distinct])
    lacks = np.flatnonzero(~np.asarray(has[slot[which], joined.person[at]]).ravel())
    lacks = lacks[np.argsort(at[lacks])]
    found = joined.note[at[lacks]], joined.start[at[lacks]], distinct[slot[which[lacks]]]
    yield from zip(*(each.tolist() for each in found), strict=True)


def _joined(corpus: Corpus, gaps: Array, breaks: Array) -> Corpus:
    """The sentences on either side of some breaks, without those breaks."""
    follows = np.isin(gaps, breaks)
    is_kept = follows | following(follows, True)  # and so is the last gap
    keep = np.repeat(is_kept, np.diff(gaps, append=len(corpus)))
    keep[breaks] = False
    return corpus.at(keep)
