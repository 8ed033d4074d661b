"""Write the text of a batch of people's notes."""

import numpy as np

from omopfeat.synthetic.people import Array, People
from omopfeat.synthetic.scenario import Scenario
from omopfeat.synthetic.templates import Note, Part, parts

SHORTEST_MISSPELT = 5


class Writer:
    """Fills templates. `person` holds positions in the batch, and each result is as long."""

    def __init__(self, scenario: Scenario, people: People, rng: np.random.Generator) -> None:
        self._people, self._rng, self._misspelt = people, rng, scenario.recording.misspelt
        self._phrases = scenario.traits | scenario.phrases
        self._mentions = _mentions(scenario)
        self._traits: dict[str, Array] = {}
        for name in scenario.traits:
            self._traits[name] = self._phrase(name, np.arange(people.size))

    def write(self, note: Note, person: Array, day: Array) -> Array:
        """One note for each person and day. A section with no sentence is left out."""
        texts = np.full(len(person), "", object)
        for heading, sentences in note.sections.items():
            body = np.full(len(person), "", object)
            for sentence in sentences:
                first, last = (ends[person] for ends in self._people.during(sentence))
                chance = self._people.by_group(sentence.share, 0)[person]
                said = (first <= day) & (day <= last) & (self._rng.random(len(day)) < chance)
                filled = self._fill(sentence.text, person[said])
                body[said] += np.array([f" {t[:1].upper()}{t[1:]}" for t in filled], object)
            written = body != ""
            texts[written] += f"\n\n{heading}:" + body[written]
        return np.array([text.lstrip() for text in texts], object)

    def _fill(self, template: str, person: Array) -> Array:
        texts = np.full(len(person), "", object)
        for part in parts(template) if len(person) else ():
            texts += self._part(part, person)
        return texts

    def _part(self, part: Part, person: Array) -> Array:
        if isinstance(part, range):
            return self._rng.integers(part.start, part.stop, len(person)).astype(str).astype(object)
        if isinstance(part, tuple):
            return self._rng.choice(np.array(part, object), len(person))
        if part in self._traits:
            return self._traits[part][person]
        if part in self._phrases:
            return self._phrase(part, person)
        texts = self._part(self._mentions[part], person)
        for row in np.flatnonzero(self._rng.random(len(texts)) < self._misspelt):
            texts[row] = self._misspell(texts[row])
        return texts

    def _phrase(self, name: str, person: Array) -> Array:
        """One of the templates of each person's group, or nothing for a person in none."""
        texts, choices = np.full(len(person), "", object), self._phrases[name]
        group = self._people.by_group({key: k for k, key in enumerate(choices)}, -1)[person]
        for position, templates in enumerate(choices.values()):
            rows = np.flatnonzero(group == position)
            drawn = self._rng.integers(len(templates), size=len(rows))
            for number in np.unique(drawn):
                own = rows[drawn == number]
                texts[own] = self._fill(templates[number], person[own])
        return texts

    def _misspell(self, text: str) -> str:
        """Run two words into a compound, or drop or double a letter after the first."""
        if " " in text and self._rng.random() < 0.5:
            return text.replace(" ", "", 1)
        if len(text) < SHORTEST_MISSPELT:
            return text
        at = self._rng.integers(1, len(text))
        return text[:at] + text[at] * int(self._rng.choice([0, 2])) + text[at + 1 :]


def _mentions(scenario: Scenario) -> dict[str, tuple[str, ...]]:
    """What a note can call each concept: its own names, or those of the lowest below it."""
    below: dict[str | None, tuple[str, ...]] = {}
    mentions = {}
    for key, concept in reversed(scenario.concepts.items()):
        mentions[key] = below.get(key) or tuple(map(_within_sentence, concept.names))
        below[concept.parent] = mentions[key] + below.get(concept.parent, ())
    return mentions


def _within_sentence(name: str) -> str:
    """Lower the first letter, unless it belongs to an abbreviation such as "ECG" or "HbA1c"."""
    word = name.split(" ")[0]
    return name[0].lower() + name[1:] if word[1:].islower() else name
