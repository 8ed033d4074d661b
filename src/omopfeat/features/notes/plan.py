"""All that decides what is found in a note, which a model carries with it."""

import base64
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from omopfeat.cdm.codesets import ResolvedCodes
from omopfeat.cdm.reader import Cdm
from omopfeat.discovery.annotation import needs_spacy
from omopfeat.errors import InputError
from omopfeat.features.learned import Learned, Needed
from omopfeat.features.matrix import complete
from omopfeat.features.notes import vocabulary
from omopfeat.findings import Finding
from omopfeat.study import Study
from omopfeat.study.notes import CONCEPT_KINDS, ENTITY_KINDS, NOTE_DOMAIN, PATTERN_KIND
from omopfeat.study.section import suggest
from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.language import Language, load_language
from omopfeat.text.tagger import Tagger, require_torch
from omopfeat.text.terms import spacy_model


def needed_by(kinds: Collection[str] = ()) -> Needed:
    """The whole table, for a model that has a note feature: of one of `kinds`, if any are given."""

    def needed(table: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame | None:
        present = _kinds(columns)
        return table if present.intersection(kinds or present) else None

    return needed


def require_extras(study: Study, kinds: Collection[str] | None = None) -> None:
    """Refuse now if the study's kinds of note features, or these, need what is not installed."""
    settings = study.notes
    used = set(settings.kinds if kinds is None else kinds) if study.reads_notes else set()
    if settings.tagger and used & set(ENTITY_KINDS):
        require_torch()
    if "pos" in used or (PATTERN_KIND in used and needs_spacy(study.discovery.annotations)):
        spacy_model(settings.spacy_model)


def words_notice(columns: pd.DataFrame, min_cell_count: int) -> str | None:
    """What to know before sharing a model with these features, if it holds words from notes."""
    if _kinds(columns) <= {*CONCEPT_KINDS}:
        return None
    return (
        "The model file holds words from clinical notes, each found in the notes of "
        f"{min_cell_count:,} or more people. A name that so many share can be among them, so "
        "read its features before you share it."
    )


def _kinds(columns: pd.DataFrame) -> set[str]:
    return set(complete(columns).loc[columns["domain"] == NOTE_DOMAIN, "kind"])


@dataclass(frozen=True, eq=False)
class NotePlan:
    """Each part is made when it is first needed, and then serves every batch of entries."""

    cdm: Cdm
    study: Study
    codes: Mapping[str, ResolvedCodes]
    learned: Learned
    also_hidden: frozenset[int] = frozenset()
    """The concepts behind another study's labels, by which a model is being judged."""

    @cached_property
    def language(self) -> Language:
        def read() -> str:
            return json.dumps(load_language(self.study.notes.language).rules)

        try:
            rules = json.loads(self._text("language", read))
        except (ValueError, RecursionError):
            rules = None
        if not isinstance(rules, dict):
            raise InputError("The model file's language is damaged. Get a fresh copy.")
        return Language(rules, "The model file's language")

    @cached_property
    def hidden(self) -> frozenset[int]:
        """The concepts whose mentions give no feature of any kind."""

        def find() -> pd.DataFrame:
            found = sorted(vocabulary.hidden_concepts(self.cdm, self.study, self.codes))
            if self.study.excluded_codes:
                self.cdm.note(_about_hidden(len(found)))
            return pd.DataFrame({"concept_id": found}, dtype="int64")

        table = self.learned.table("note_hidden", {"concept_id": "int64"}, find, needed_by())
        return self.also_hidden.union(table["concept_id"].tolist())

    @cached_property
    def index(self) -> ConceptIndex:
        """Every name, even for a model that takes few, so that the same ones are the longest."""
        domains = self.study.notes.concept_domains
        index = vocabulary.concept_index(self.cdm, self.language, domains, self.hidden)
        digest = index.digest(with_ids=False)  # local ids differ between sites
        if self._text("names", lambda: digest) != digest:
            message = (
                "This vocabulary has other names than the one that the model was trained with, so "
                "the same note can give other concepts."
            )
            self.cdm.note(Finding("warning", "model", message))
        return index

    @cached_property
    def tagger(self) -> Tagger | None:
        settings, least = self.study.notes, self.study.min_cell_count
        if (path := settings.tagger) is None:
            return None

        def read() -> str:
            tagger = Tagger.read(path)
            if tagger.words and tagger.min_people < least:
                raise InputError(
                    f"{path} holds words from the notes of as few as {tagger.min_people} people, "
                    f"and min_cell_count is {least}. Train it again with --min-people {least}."
                )
            for name in sorted(set(settings.entity_types) - set(tagger.types)):
                hint = suggest(name, list(tagger.types))
                raise InputError(f"notes.entity_types: the tagger has no type {name!r}. {hint}")
            return base64.b64encode(tagger.to_bytes()).decode()

        try:
            content = base64.b64decode(self._text("tagger", read, ENTITY_KINDS))
        except ValueError:
            content = b""  # which is refused as a damaged tagger
        return Tagger.from_bytes(content, "The model file's tagger")

    def _text(self, name: str, make: Callable[[], str], kinds: Collection[str] = ()) -> str:
        def fit() -> pd.DataFrame:
            return pd.DataFrame({"text": [make()]})

        table = self.learned.table(f"note_{name}", {"text": "str"}, fit, needed_by(kinds))
        return "".join(table["text"].dropna())


def _about_hidden(concepts: int) -> Finding:
    if not concepts:
        message = (
            "The vocabulary has no concept for the label's or the excluded codes, so notes that "
            "name them still give features."
        )
        return Finding("warning", "leakage", message)
    message = (
        f"Mentions of the label's and the excluded codes' concepts ({concepts:,}) give no "
        "features. Wording that the vocabulary does not list for them still does."
    )
    return Finding("note", "leakage", message)
