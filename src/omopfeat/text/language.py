"""The word lists of a language: built in, or from a user's TOML file."""

import difflib
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from omopfeat.errors import InputError
from omopfeat.files.content import MEGABYTE, read_toml
from omopfeat.text.phrases import MAX_WORDS, Phrases
from omopfeat.text.scanning import fold, scan

CONTEXTS = ("negated", "history", "hypothetical", "family")
SECTIONS = (
    "family_history",
    "past_history",
    "social_history",
    "present_illness",
    "review_of_systems",
    "medications",
    "allergies",
    "examination",
    "results",
    "assessment",
    "plan",
    "other",
)
ROLES = ("before", "just_before", "after", "just_after", "answers", "ignore")
MAX_PHRASES = 100_000  # in all lists together, once alternatives are written out
MAX_PHRASE_LENGTH, MAX_ENTRY_LENGTH = 200, 2000  # characters; an entry has its alternatives

_BUILT_IN = Path(__file__).parent / "languages"
_WORD_LISTS = ("titles", "abbreviations", "joining_words", "stop_words", "common_words")
_LAYOUT: dict[str, Any] = {
    **dict.fromkeys(("lemmas", *_WORD_LISTS)),
    "sections": dict.fromkeys((*SECTIONS, "subheadings")),
    "triggers": {
        **dict.fromkeys(("stop", "just_stop", "after_stop", "list_goes_on")),
        **{context: dict.fromkeys((*ROLES, "stop")) for context in CONTEXTS},
    },
}


class Language:
    """Word lists, ready for matching. `Language(other.rules)` makes an equal one.

    `rules` is the file's content as plain data, which a model file can keep as JSON.
    """

    def __init__(self, rules: Mapping[str, Any], source: str = "The language") -> None:
        self.rules = dict(rules)
        lists: dict[str, list[str]] = {}
        for name, value in _flattened(rules, _LAYOUT, source):
            room = MAX_PHRASES - sum(map(len, lists.values()))
            phrases = _phrases(value, room, f"{source}: {name}")
            lists[name] = [word.rstrip(".") for word in phrases] if name in _WORD_LISTS else phrases
        self.lemmas = "".join(lists["lemmas"][:1])
        self.titles = lists["titles"]
        self.abbreviations = lists["abbreviations"]
        self.joining_words = lists["joining_words"]
        self.stop_words = lists["stop_words"]
        self.common_words = lists["common_words"]
        self.headings = _index(lists[f"sections.{name}"] for name in _LAYOUT["sections"])
        self.just_stop = lists["triggers.just_stop"]
        self.after_stop = lists["triggers.after_stop"]
        self.list_goes_on = lists["triggers.list_goes_on"]
        self.triggers = {
            context: _index(lists[f"triggers.{context}.{role}"] for role in ROLES)
            for context in CONTEXTS
        }
        self.stops = {
            context: _index([lists["triggers.stop"], lists[f"triggers.{context}.stop"]])
            for context in CONTEXTS
        }
        if not any(len(triggers.keys) for triggers in self.triggers.values()):
            raise InputError(
                f"{source} has no triggers, so every mention would count as affirmed. "
                f"Start from a copy of {_BUILT_IN / 'en.toml'}."
            )


def load_language(language: Language | str | Path = "en") -> Language:
    """A built-in language by its code ("en", "sv"), or the one in a file named *.toml."""
    if isinstance(language, Language):
        return language
    path = Path(language)
    return _from_file(path) if path.suffix.lower() == ".toml" else _built_in(str(language))


@cache
def _built_in(code: str) -> Language:
    files = {path.stem: path for path in sorted(_BUILT_IN.glob("*.toml"))}
    if code not in files:
        raise InputError(
            f'There is no built-in language "{code}". Use {" or ".join(files)}, '
            f"or the path of a .toml file made from a copy of {files['en']}."
        )
    return _from_file(files[code])


def _from_file(path: Path) -> Language:
    return Language(read_toml(path, 4 * MEGABYTE), str(path))


def _index(lists: Iterable[list[str]]) -> Phrases:
    """Index phrases, each with one bit for every list that holds it."""
    bits: dict[str, int] = {}
    for position, phrases in enumerate(lists):
        for phrase in phrases:
            bits[phrase] = bits.get(phrase, 0) | 1 << position
    return Phrases.of(bits)


def _flattened(
    table: Any, layout: dict[str, Any], source: str, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Every list of the layout, with its dotted name. One that the table lacks is empty."""
    if not isinstance(table, Mapping):
        raise InputError(f"{source}: {prefix[:-1]} must be a table. Write [{prefix[:-1]}].")
    for key in sorted(key[:80] for key in table.keys() - layout.keys()):
        nearest = difflib.get_close_matches(key.lower(), layout, 1, 0)[0]
        raise InputError(
            f'{source}: "{prefix}{key}" is not a known list. Did you mean "{nearest}"?'
        )
    for key, inner in layout.items():
        if inner:
            yield from _flattened(table.get(key, {}), inner, source, f"{prefix}{key}.")
        else:
            yield prefix + key, table.get(key, "")


def _phrases(value: Any, room: int, where: str) -> list[str]:
    """Write out the phrases of one list."""
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, str) for part in parts):
        raise InputError(f'{where} must be text. Write it as "one phrase, another phrase".')
    phrases: list[str] = []

    def too_long(phrase: str) -> InputError:
        return InputError(
            f"{where}: {phrase[:80]!r} has over {MAX_WORDS} words or {MAX_PHRASE_LENGTH} "
            "characters. Put commas between phrases."
        )

    for entry in re.split("[,\n\uff0c]", "\n".join(parts)):
        if len(entry := entry.strip()) > MAX_ENTRY_LENGTH:
            raise InputError(
                f"{where}: {entry[:80]!r} goes on for over {MAX_ENTRY_LENGTH:,} characters. Put "
                "commas between phrases."
            )
        entry = unicodedata.normalize("NFKC", entry).replace("COMMA", ",")
        entry = "|".join(piece.strip() for piece in entry.split("|"))
        if not (choices := [word.split("|") for word in entry.split()]):
            continue
        if sum(max(map(len, words)) + 1 for words in choices) - 1 > MAX_PHRASE_LENGTH:
            raise too_long(entry)
        if len(phrases) + math.prod(map(len, choices[: MAX_WORDS + 1])) > room:
            raise InputError(f"{where} takes the file over {MAX_PHRASES:,} phrases. Shorten it.")
        written = itertools.product(*choices[: MAX_WORDS + 1])
        phrases += (" ".join(words).strip() for words in written)
    for position in np.flatnonzero(np.bincount(scan(phrases).note) > MAX_WORDS):
        raise too_long(phrases[position])
    return list(fold(pa.array(phrases, pa.large_string())).to_pylist())
