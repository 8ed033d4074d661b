"""The [notes] table of a study."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from omopfeat.study.section import (
    Among,
    AtLeastOne,
    Id,
    Section,
    StudyPath,
    Switch,
    Text,
    beside_study,
)
from omopfeat.study.windows import Window

NOTE_DOMAIN = "note"
CONCEPT_KINDS = ("concept", "unfiltered_concept", "concept_class")
TERM_KINDS = ("unigram", "bigram", "pos")
LEVEL_KINDS = {f"entity_level{level}": level for level in (1, 2, 3, 4)}
ENTITY_KINDS = ("entity", "typed_entity", "negated_entity", *LEVEL_KINDS)
WORD_KINDS = (*TERM_KINDS, *ENTITY_KINDS)
"""The kinds whose features are words from the notes, and not concepts from the vocabulary."""
KINDS = (*CONCEPT_KINDS, *WORD_KINDS)
PATTERN_KIND = "pattern"
"""Phrases that a search finds, by the settings in [discovery]. They have a source of their own."""

CLINICAL_DOMAINS = ("Condition", "Drug", "Procedure", "Measurement", "Observation", "Device")
Kinds = Annotated[tuple[str, ...], Field(min_length=1), Among("kind", (*KINDS, PATTERN_KIND))]


class Samples(Section):
    """Makes an entry of each day with a note: the [notes.samples] table."""

    window: Window = (-math.inf, math.inf)
    """Days from the index date of the cohort's own entry."""
    before: Text | None = None
    """A code set. Notes from the day of a person's first event of it are no samples."""


class Notes(Section):
    """Which notes are read, and what features they give."""

    types: tuple[Id | Text, ...] = ()
    """Read only these: the id or name of a type or class concept, a `note_title` or a
    `note_source_value`. By default, all."""
    language: Path | Text = "en"
    """"en", "sv" or a .toml file of word lists."""
    source: Literal["text", "note_nlp"] = "text"
    """Find concepts in the text, or take them from the site's `note_nlp`."""
    concept_domains: Annotated[tuple[Text, ...], Field(min_length=1)] = CLINICAL_DOMAINS
    """The `domain_id` of the concepts to find."""
    kinds: Kinds = ("concept",)
    """The kinds of features."""
    without: tuple[Literal["negated", "history", "hypothetical", "family"], ...] = ()
    """Leave out concepts and entities in these contexts."""
    min_people: AtLeastOne = 2
    """Drop words and entities that fewer training people have."""
    spacy_model: Text = "en_core_web_sm"
    """The installed spaCy model that gives parts of speech."""
    tagger: StudyPath | None = None
    """A tagger's file. Without one, the entities are the concepts as written."""
    entity_types: tuple[Text, ...] = ()
    """Keep only these of the tagger's types. By default, all."""
    spelling: Switch = False
    """Merge entities into spelling groups."""
    spelling_min_length: AtLeastOne = 8
    """The fewest letters of a word that may differ by an edit."""
    samples: Samples | None = None
    """Make an entry of each day with a note."""

    @field_validator("language", mode="before")
    @classmethod
    def _a_code_or_a_file(cls, language: Any, info: ValidationInfo) -> Any:
        if not isinstance(language, str | Path) or not language or "\0" in str(language):
            raise ValueError(f'{language!r} is no language. Use "en", "sv" or a .toml file.')
        is_file = str(language).lower().endswith(".toml")
        return beside_study(language, info) if is_file else str(language)

    @field_validator("spacy_model")
    @classmethod
    def _no_path(cls, name: str) -> str:
        # The name travels in the model file, which may neither show nor choose a path.
        if not name.isidentifier():
            raise ValueError(f"{name!r} is no package. Install the model, and give its name.")
        return name

    @field_validator("types", mode="before")
    @classmethod
    def _ids_or_names(cls, types: Any) -> Any:
        for each in types if isinstance(types, list | tuple) else ():
            if not (type(each) is int or (isinstance(each, str) and each and "\0" not in each)):
                raise ValueError(f"{each!r} is no type of note. Give a concept's id, or a name.")
        return types

    @model_validator(mode="after")
    def _no_setting_without_effect(self) -> Self:
        needs = {
            "source": CONCEPT_KINDS,
            "without": (*CONCEPT_KINDS, *ENTITY_KINDS),
            "min_people": WORD_KINDS,
            **dict.fromkeys(("tagger", "entity_types", "spelling"), ENTITY_KINDS),
        }
        for key, kinds in needs.items():
            if self.is_set(key) and not set(kinds) & set(self.kinds):
                raise ValueError(f"{key} needs a kind such as {kinds[0]!r} in kinds. Add one.")
        if "negated_entity" in self.kinds and "negated" not in self.without:
            raise ValueError('the kind "negated_entity" needs without = ["negated"]. Add that.')
        self.only_with("entity_types", "tagger")
        if self.is_set("spelling_min_length") and not self.spelling:
            raise ValueError("spelling_min_length only goes with spelling = true. Remove it.")
        return self
