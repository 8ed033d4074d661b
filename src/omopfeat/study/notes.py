"""The [notes] table of a study."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from omopfeat.study.section import AtLeastOne, Id, Section, StudyPath, Text, beside_study, suggest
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


class Samples(Section):
    """Makes an entry of each day with a note: the [notes.samples] table."""

    window: Window = (-math.inf, math.inf)
    """Days from the index date of the cohort's own entry."""
    before: Text | None = None
    """A code set. Notes from the day of a person's first event of it are no samples."""


class Notes(Section):
    """Which notes are read, and what features they give."""

    types: tuple[Id | Text, ...] = ()
    language: Path | Text = "en"
    source: Literal["text", "note_nlp"] = "text"
    concept_domains: Annotated[tuple[Text, ...], Field(min_length=1)] = CLINICAL_DOMAINS
    kinds: Annotated[tuple[str, ...], Field(min_length=1)] = ("concept",)
    without: tuple[Literal["negated", "history", "hypothetical", "family"], ...] = ()
    min_people: AtLeastOne = 2
    spacy_model: Text = "en_core_web_sm"
    tagger: StudyPath | None = None
    entity_types: tuple[Text, ...] = ()
    spelling: Annotated[bool, Field(strict=True)] = False
    spelling_min_length: AtLeastOne = 8
    samples: Samples | None = None

    @field_validator("language", mode="before")
    @classmethod
    def _a_code_or_a_file(cls, language: Any, info: ValidationInfo) -> Any:
        if not isinstance(language, str | Path) or not language:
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

    @field_validator("kinds")
    @classmethod
    def _known(cls, kinds: tuple[str, ...]) -> tuple[str, ...]:
        for kind in kinds:
            if kind not in (*KINDS, PATTERN_KIND):
                raise ValueError(f"unknown kind {kind!r}. {suggest(kind, [*KINDS, PATTERN_KIND])}")
        return kinds

    @model_validator(mode="after")
    def _no_setting_without_effect(self) -> Self:
        needs = {
            "source": CONCEPT_KINDS,
            "without": (*CONCEPT_KINDS, *ENTITY_KINDS),
            "min_people": WORD_KINDS,
            **dict.fromkeys(("tagger", "entity_types", "spelling"), ENTITY_KINDS),
        }
        for key, kinds in needs.items():
            if self._is_set(key) and not set(kinds) & set(self.kinds):
                raise ValueError(f"{key} needs a kind such as {kinds[0]!r} in kinds. Add one.")
        if "negated_entity" in self.kinds and "negated" not in self.without:
            raise ValueError('the kind "negated_entity" needs without = ["negated"]. Add that.')
        self.only_with("entity_types", "tagger")
        if self._is_set("spelling_min_length") and not self.spelling:
            raise ValueError("spelling_min_length only goes with spelling = true. Remove it.")
        return self

    def _is_set(self, key: str) -> bool:
        return bool(getattr(self, key) != Notes.model_fields[key].default)
