"""Patterns as text: written for people, and read back.

Symbols are separated by spaces. `(a|b c)` is a choice, and `(a|b c)?` an optional one.
"""

import itertools
import math
import re
from collections.abc import Iterable, Sized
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
_NOTHING = "The pattern can match nothing at all. Give it a word that must occur."
_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()⟨]")
BRACKETED = r"⟨(?:number|(?:stem|lemma|pos|concept|chunk):[^⟨⟩]+)⟩"
_ITEM = re.compile(rf"{BRACKETED}|(?:\\.|\S)+")
_KEY_ITEM = re.compile(rf"{BRACKETED}|[^ ]+")
_CHOICE = re.compile(r"(?<!\S)\((?=\S)((?:\\.|[^\\()])+)\)(\??)(?!\S)")
_NUMERAL = re.compile(r"-?\.?\d+([.,]\d+)*")


def literal(symbols: Symbols) -> Expression:
    return tuple(((symbol,),) for symbol in symbols)


def expand(expression: Expression) -> list[Symbols]:
    """Every sequence that an expression matches."""
    return [sum(path, ()) for path in itertools.product(*expression)]


def ways(slots: Iterable[Sized]) -> int:
    """How many sequences an expression matches."""
    return math.prod(map(len, slots))


def annotations_in(text: str) -> list[str]:
    """The annotations that a pattern needs."""
    return re.findall(r"⟨(stem|lemma|pos|concept|chunk):", text)


class Notation:
    """Writes and reads the patterns of one corpus."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._shown = cache(self._show)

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

    def read(self, text: str) -> list[Symbols]:
        """The sequences that a pattern matches, without those that have a word the notes lack."""
        slots = parse(text)
        items = {item: _ITEM.findall(item) for slot in slots for item in slot}
        symbols = self._symbols({each for found in items.values() for each in found})
        spelled = {
            text: [s for each in found for s in symbols[each]] for text, found in items.items()
        }
        paths = [[s for each in path for s in spelled[each]] for path in itertools.product(*slots)]
        if not all(paths):
            raise InputError(_NOTHING)
        return self._known(paths)

    def _symbols(self, items: set[str]) -> dict[str, list[str]]:
        """What a person types, such as "T2N1," can be several tokens."""
        symbols, typed = {}, {}
        for item in items:
            plain = re.sub(r"\\(.)", r"\1", item)
            if re.fullmatch(BRACKETED, item):
                symbols[item] = [re.sub(r"^(⟨concept:-?\d+) .*", r"\1⟩", item)]
            elif plain.lower() in self.vocabulary.ids or _NUMERAL.fullmatch(plain):
                symbols[item] = [plain.lower()]
            else:
                symbols[item], typed[item] = [], plain
        if typed:
            tokens, owners = annotate(Annotator(), as_strings([*typed.values()])), [*typed]
            words = tokens.symbols.take(tokens.layers["word"]).to_pylist()
            for note, word in zip(tokens.note.tolist(), words, strict=True):
                symbols[owners[note]].append(word)
        return symbols


def parse(text: str) -> list[list[str]]:
    """The choices of each slot of a written pattern, which needs no notes to be refused."""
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
    if ways(slots) > MOST_PATHS:
        raise InputError(f"The pattern has over {MOST_PATHS} ways to match. Use fewer choices.")
    if not any(all(map(str.strip, slot)) for slot in slots):
        raise InputError(_NOTHING)
    return slots


def _escaped(word: str, always: bool) -> str:
    """A mark on its own cannot be misread, nor can the point in a number."""
    if re.fullmatch(BRACKETED, word) or not (always or re.match(r"\\|[(⟨].", word)):
        return word
    return _SPECIAL.sub(r"\\\g<0>", word)
