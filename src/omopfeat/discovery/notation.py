"""Patterns as text: written for people, read back, and exported for Python's `re`.

Symbols are separated by spaces. `(a|b c)` is a choice, and `(a|b c)?` an optional one.
"""

import itertools
import math
import re
from functools import cache

from omopfeat.discovery.annotation import NUMBER, Annotator, annotate
from omopfeat.discovery.corpus import Vocabulary
from omopfeat.errors import InputError
from omopfeat.text.scanning import as_strings

Symbols = tuple[int, ...]
Expression = tuple[tuple[Symbols, ...], ...]
"""The choices of each slot. An empty choice makes its slot optional."""

MOST_PATHS = 256
MAX_CHARACTERS = 10_000
_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()⟨]")
_BRACKETED = r"⟨(?:number|(?:stem|lemma|pos|concept|chunk):[^⟨⟩]+)⟩"
_ITEM = re.compile(rf"{_BRACKETED}|(?:\\.|\S)+")
_KEY_ITEM = re.compile(rf"{_BRACKETED}|[^ ]+")
_CHOICE = re.compile(r"(?<!\S)\((?=\S)((?:\\.|[^\\()])+)\)(\??)(?!\S)")
_NUMERAL = re.compile(r"-?\.?\d+([.,]\d+)*")
_UNSPACED = re.compile("[\u3040-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]")
# Where the tokeniser cuts, for `re`: "patient's" and "T2N1" are one word, and "10mg" is two tokens.
_LETTER = r"[^\W\d_]"
_APOSTROPHE = "['\u2019]"
_WORD_START = "".join(rf"(?<!{_LETTER}{then})" for then in ("", _APOSTROPHE, r"\d", r"\d\d"))
_WORD_END = rf"(?![^\W_]|{_APOSTROPHE}{_LETTER})"
_UNSIGNED = r"(?<![ (=<>:][-.])(?<![ (=<>:]-\.)"
_SIGN = r"(?<![^ (=<>:])(?:-\.|[-.])"
# A point can be part of a number, and a comma can stand for a line break ("BLOOD LOSS: , 50 mL").
_MARKS = {
    ".": r"{}(?!(?:(?<=[\d (=<>:]\.)|(?<=[ (=<>:]-\.))\d)",
    "-": r"{}(?!(?<=[ (=<>:]-)\.?\d)",
    ":": r"{}(?: *+,)?+",
    ",": r"(?<!:)(?<![:.] )(?<![:.]  ){}(?!(?<=\.,)\S)",
}


def literal(symbols: Symbols) -> Expression:
    return tuple(((symbol,),) for symbol in symbols)


def expand(expression: Expression) -> list[Symbols]:
    """Every sequence that an expression matches."""
    return [sum(path, ()) for path in itertools.product(*expression)]


def annotations_in(text: str) -> list[str]:
    """The annotations that a pattern needs."""
    return re.findall(r"⟨(stem|lemma|pos|concept|chunk):", text)


class Notation:
    """Writes and reads the patterns of one corpus."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._shown, self._matching = cache(self._show), cache(self._match)

    def write(self, expression: Expression) -> str:
        """With a choice in it, the text is also a valid regular expression."""
        escape = any(len(slot) > 1 for slot in expression)

        def slot(choices: tuple[Symbols, ...]) -> str:
            words = [" ".join(self._shown(at, escape) for at in each) for each in choices if each]
            return words[0] if len(choices) == 1 else f"({'|'.join(words)}){'?' * (() in choices)}"

        return " ".join(map(slot, expression))

    def key(self, symbols: Symbols) -> str:
        """An n-gram's text, the same whatever notes it was found in."""
        return " ".join(self.vocabulary.symbols[at] for at in symbols)

    def from_key(self, key: str) -> list[Symbols]:
        """As `read`, for the text that `key` gives."""
        return self._known([_KEY_ITEM.findall(key)])

    def _known(self, paths: list[list[str]]) -> list[Symbols]:
        ids = self.vocabulary.ids
        known = (path for path in paths if path and all(symbol in ids for symbol in path))
        return list(dict.fromkeys(tuple(ids[symbol] for symbol in path) for path in known))

    def _show(self, at: int, escape: bool) -> str:
        symbol = self.vocabulary.symbols[at]
        forms = self.vocabulary.forms.get(symbol, [symbol])
        if symbol.startswith("⟨concept:"):
            return f"{symbol[:-1]} {' '.join(_SPECIAL.sub(' ', forms[0]).split())}⟩"
        # A word that is never written in lower case, such as SCC, keeps its capitals.
        keeps_case = symbol not in forms and forms[0].lower() == symbol
        return _escaped(forms[0] if keeps_case else symbol, escape)

    def regex(self, expression: Expression) -> str | None:
        """An expression for raw text, or None if the pattern has a tag other than ⟨number⟩.

        It has at most MOST_PATHS ways to match, and all its repeats are possessive, so the time to
        search a text is linear.
        """
        slots = []
        for number, choices in enumerate(expression):
            parts = [[self._matching(at) for at in each] for each in choices if each]
            if any("" in part for part in parts):
                return None
            space = r"\s*+" if number else ""
            words = "|".join("".join(space + word for word in part) for part in parts)
            slots.append(words if len(choices) == 1 else f"(?:{words}){'?' * (() in choices)}")
        first = self.vocabulary.symbols[expression[0][0][0]]
        if first == NUMBER or first[0].isdigit():
            return "(?i)" + r"(?<![^\W_])(?<!\d[.,])" + "".join(slots)
        return "(?i)" + _WORD_START * _is_word(first) + "".join(slots)

    def _match(self, at: int) -> str:
        symbol = self.vocabulary.symbols[at]
        if symbol == NUMBER:
            return rf"((?:{_SIGN}|{_UNSIGNED})\d++(?:[.,]\d++){{0,5}}+)"
        if re.fullmatch(_BRACKETED, symbol):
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

    def read(self, text: str) -> list[Symbols]:
        """The sequences that a pattern matches, without those that have a word the notes lack."""
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"The pattern has over {MAX_CHARACTERS:,} characters. Shorten it.")
        # A spreadsheet's guard, which patterns.csv puts before a leading -, +, = or @.
        text = re.sub(r"^'(?=[-+=@])", "", text.strip())
        text = text.replace("<number>", NUMBER)  # which is easier to type
        slots, done = [], 0
        for match in _CHOICE.finditer(text):
            choices = re.findall(r"(?:\\.|[^\\|])+", match[1])
            if len(choices) > 1 or match[2]:
                slots += [[text[done : match.start()]], choices + [""] * len(match[2])]
                done = match.end()
        slots.append([text[done:]])
        if math.prod(map(len, slots)) > MOST_PATHS:
            raise InputError(f"The pattern has over {MOST_PATHS} ways to match. Use fewer choices.")
        symbols = [[self._symbols(choice) for choice in slot] for slot in slots]
        paths = [[*itertools.chain(*path)] for path in itertools.product(*symbols)]
        if not all(paths):
            raise InputError(
                "The pattern can match nothing at all. Give it a word that must occur."
            )
        return self._known(paths)

    def _symbols(self, text: str) -> list[str]:
        symbols = []
        for item in _ITEM.findall(text):
            if re.fullmatch(_BRACKETED, item):
                symbols.append(re.sub(r"^(⟨concept:-?\d+) .*", r"\1⟩", item))
                continue
            item = re.sub(r"\\(.)", r"\1", item)
            whole = item.lower() in self.vocabulary.ids or _NUMERAL.fullmatch(item)
            symbols += [item.lower()] if whole else _tokenised(item)
        return symbols


def _tokenised(item: str) -> list[str]:
    """What a person types, such as "T2N1," can be several tokens."""
    if item.isascii() and item.isalpha():
        return [item.lower()]
    tokens = annotate(Annotator(), as_strings([item]))
    return list(tokens.symbols.take(tokens.layers["word"]).to_pylist())


def _escaped(word: str, always: bool) -> str:
    """A mark on its own cannot be misread, nor can the point in a number."""
    if re.fullmatch(_BRACKETED, word) or not (always or re.match(r"\\|[(⟨].", word)):
        return word
    return _SPECIAL.sub(r"\\\g<0>", word)


def _is_word(symbol: str) -> bool:
    return symbol[0].isalpha() and symbol[-1].isalnum() and not _UNSPACED.match(symbol)
