"""The notes of a scenario file: kinds of notes, their sentences, and the slots in those."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from omopfeat.study.section import Section, Text
from omopfeat.synthetic.settings import EVERYONE, ByGroup, Period, Share, require

MAX_CHARACTERS = 100_000  # of one note or phrase
MAX_NESTING = 20

Part = tuple[str, ...] | range | str
"""Texts to choose from, numbers to choose from, or the name of a concept, trait or phrase."""


def parts(template: str) -> Iterator[Part]:
    """Split a template such as "{Has|Had} {cough} for {2..9} days"."""
    for position, text in enumerate(re.split(r"\{([^{}]*)\}", template)):
        if position % 2 == 0:
            if "{" in text or "}" in text:
                raise ValueError("a brace is unmatched, or inside others. Nest with [phrases].")
            yield (text,)
        elif "|" in text:
            yield tuple(text.split("|"))
        elif ends := re.fullmatch(r"([0-9]{1,9})\.\.([0-9]{1,9})", text):
            if not (numbers := range(int(ends[1]), int(ends[2]) + 1)):
                raise ValueError(f"{{{text}}} holds no number. Write the lower end first.")
            yield numbers
        else:
            yield text


def _well_formed(template: str) -> str:
    list(parts(template))
    return template


Template = Annotated[str, Field(pattern=r"^[^\x00]*$"), AfterValidator(_well_formed)]
Phrase = ByGroup[Annotated[tuple[Template, ...], Field(min_length=1)]]


class Sentence(Period):
    text: Template
    share: ByGroup[Share] = Field(default_factory=lambda: {EVERYONE: 1.0})


def _always(value: Any) -> Any:
    return {"text": value} if isinstance(value, str) else value


class Note(Section):
    """A kind of note: the sentences that it can have, under their headings."""

    title: Text = Field(max_length=250)
    sections: dict[Text, tuple[Annotated[Sentence, BeforeValidator(_always)], ...]]

    def sentences(self) -> Iterator[Sentence]:
        return (sentence for section in self.sections.values() for sentence in section)


def longest_notes(
    notes: Mapping[str, Note],
    phrases: Mapping[str, Mapping[str, tuple[str, ...]]],
    mentions: Mapping[str, int],
) -> dict[str, int]:
    """A bound on the characters of each kind of note. It also refuses unknown slots."""
    known, depths = dict(mentions), dict[str, int]()

    def longest(where: str, template: str) -> int:
        total = 0
        for part in parts(template):
            if isinstance(part, str):
                if part not in known:
                    require(where, "concept, or earlier trait or phrase,", part, [*known])
                total += known[part]
            else:
                total += len(str(part[-1])) if isinstance(part, range) else max(map(len, part))
        return total

    def bounded(where: str, characters: int) -> int:
        if characters > MAX_CHARACTERS:
            raise ValueError(f"{where} could have over {MAX_CHARACTERS:,} characters. Shorten it.")
        return characters

    for name, phrase in phrases.items():
        templates = [template for texts in phrase.values() for template in texts]
        # Even an empty phrase takes time to draw, so it counts as one character.
        known[name] = bounded(name, max([1, *(longest(name, each) for each in templates)]))
        inner = [part for each in templates for part in parts(each) if isinstance(part, str)]
        depths[name] = 1 + max((depths.get(part, 0) for part in inner), default=0)
        if depths[name] > MAX_NESTING:
            raise ValueError(f"{name} nests over {MAX_NESTING} phrases deep. Flatten it.")
    return {
        name: bounded(
            f"notes.{name}", sum(longest(f"notes.{name}", s.text) for s in note.sentences())
        )
        for name, note in notes.items()
    }
