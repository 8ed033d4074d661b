"""The scenario file: who the people are, what can be recorded, and when it is."""

import math
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Self

from pydantic import Field, model_validator

from omopfeat.study.section import Section, Text
from omopfeat.synthetic.settings import (
    EVERYONE,
    Age,
    Amount,
    ByGroup,
    Date,
    Day,
    Domain,
    Name,
    Period,
    Positive,
    Share,
    Span,
    check_selections,
    require,
)
from omopfeat.synthetic.templates import Note, Phrase, longest_notes

MAX_PERSONS = 10_000_000
MAX_CONCEPTS = 100_000
MAX_RECORDS = 100_000  # for one person
YEAR = 365.25
OBSERVED = (365, 3650)  # days of history and of follow-up, unless set
RECORD_CHARACTERS = 100  # of a note, that take the memory of one record


class Label(Section):
    """A column of the registry, whose values divide the people into groups."""

    column: Name = "summary_stage"
    shares: dict[Name, Share]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not math.isclose(total := sum(self.shares.values()), 1, abs_tol=1e-6):
            raise ValueError(f"the shares add up to {total:g}. Make them add up to 1.")
        if self.column in ("person_id", "index_date"):
            raise ValueError(f"the registry already has {self.column}. Name another column.")
        return self


class Group(Section):
    """People who share a hidden trait, which begins `onset` days after the index date."""

    share: ByGroup[Share]
    onset: Span[Annotated[int, Field(ge=-40_000, le=40_000)]] = (0, 0)


class Population(Section):
    persons: int = Field(ge=1, le=MAX_PERSONS)
    index_dates: Span[Date]
    data_dates: Span[Date]
    male: ByGroup[Share] = Field(default_factory=dict)
    age: ByGroup[Span[Age]] = Field(default_factory=dict)
    history: ByGroup[Span[Day]] = Field(default_factory=dict)
    follow_up: ByGroup[Span[Day]] = Field(default_factory=dict)
    deaths_per_year: ByGroup[Amount] = Field(default_factory=dict)
    activity: ByGroup[Amount] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.index_dates[0] < self.data_dates[0] or self.index_dates[1] > self.data_dates[1]:
            raise ValueError("index_dates reach outside data_dates. Widen data_dates.")
        return self


class Recording(Section):
    """The habits of the site that keeps the records."""

    icd10_from: Date = date(2015, 10, 1)
    unmapped: Share = 0.02
    lab_ranges: Share = 0.8
    lab_flags: Share = 0.15
    misspelt: Share = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lab_ranges + self.lab_flags > 1:
            raise ValueError("lab_ranges and lab_flags add up to more than 1. Lower one.")
        return self


class Effect(Period):
    times: ByGroup[Positive]


class Lab(Section):
    """Log-normal values, whose `spread` is half between people and half within them."""

    unit: str
    median: Positive
    spread: float = Field(0.25, ge=0, le=5)
    range: Span[Annotated[float, Field(allow_inf_nan=False)]] | None = None
    effects: tuple[Effect, ...] = ()


class Concept(Section):
    name: Text = Field(max_length=255)
    domain: Domain
    id: int | None = Field(default=None, gt=0, lt=2_000_000_000)
    parent: str | None = None
    synonyms: tuple[Annotated[Text, Field(max_length=1000)], ...] = ()
    icd9: str | None = Field(default=None, pattern=r"^(\d{3}|V\d\d|E\d{3})(\.\d{1,2})?$")
    icd10: str | None = Field(default=None, pattern=r"^[A-Z]\d[0-9A-Z](\.[0-9A-Z]{1,4})?$")
    icd10_domain: Domain | None = None
    atc: str | None = Field(default=None, pattern=r"^[A-Z]\d\d[A-Z]{2}\d\d$")
    concept_class: Annotated[Text, Field(max_length=20)] | None = None
    lab: Lab | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.name, *self.synonyms)))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lab and self.domain != "measurement":
            raise ValueError('only a measurement has a lab. Set domain = "measurement".')
        if self.atc and self.domain != "drug":
            raise ValueError('only a drug has an ATC code. Set domain = "drug".')
        return self


class Pool(Section):
    """Numbered concepts with no meaning, of which the k-th has the weight k ** -zipf."""

    domain: Domain
    size: int = Field(ge=1)
    zipf: float = Field(1, ge=0, le=5)
    repeat: Share = 0
    personal: int = Field(5, ge=1, le=1000)
    icd9: tuple[Annotated[str, Field(pattern=r"^[\dV]\d\d(-[\dV]\d\d)?$")], ...] = ()
    icd10: tuple[Annotated[str, Field(pattern=r"^[A-Z]\d\d(-[A-Z]\d\d)?$")], ...] = ()
    atc: tuple[Annotated[str, Field(pattern=r"^[A-Z](\d\d[A-Z]{0,2})?$")], ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.icd9 or self.icd10) and self.domain != "condition":
            raise ValueError('only a pool of conditions has ICD codes. Set domain = "condition".')
        if self.atc and self.domain != "drug":
            raise ValueError('only a pool of drugs has ATC codes. Set domain = "drug".')
        return self


class Stream(Period):
    """Visits of one kind: who has them, when, and the mean number of each record at one."""

    share: ByGroup[Share] = Field(default_factory=lambda: {EVERYONE: 1.0})
    visits: ByGroup[Amount] | None = None
    per_year: ByGroup[Amount] | None = None
    inpatient: bool = False
    records: dict[str, Amount] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.visits is not None and self.per_year is not None:
            raise ValueError("visits and per_year are both set. Keep one.")
        return self


class Scenario(Section):
    population: Population
    label: Label
    groups: dict[Name, Group] = Field(default_factory=dict)
    recording: Recording = Recording()
    concepts: dict[Name, Concept] = Field(default_factory=dict)
    pools: dict[Name, Pool] = Field(default_factory=dict)
    traits: dict[Name, Phrase] = Field(default_factory=dict)
    phrases: dict[Name, Phrase] = Field(default_factory=dict)
    notes: dict[Name, Note] = Field(default_factory=dict)
    streams: tuple[Stream, ...] = Field(min_length=1)

    def most_records(self) -> float:
        """A bound on the mean number of records of a person in any group."""
        population = self.population
        observed = 1 + sum(
            max(longest for _, longest in (OBSERVED, *spans.values()))
            for spans in (population.history, population.follow_up)
        )
        activity = max([1, *population.activity.values()])
        mention = max((len(n) for c in self.concepts.values() for n in c.names), default=0)
        mentions = dict.fromkeys(self.concepts, mention)
        notes = longest_notes(self.notes, self.traits | self.phrases, mentions)
        total = 0.0
        for stream in self.streams:
            visits = max([1, *(stream.visits or {}).values()])
            if stream.per_year:
                days = min(observed, 1 + stream.days[1] - stream.days[0])
                visits = max(stream.per_year.values()) * activity * days / YEAR
            total += visits * sum(
                mean * max(1, notes.get(name, 0) / RECORD_CHARACTERS)
                for name, mean in stream.records.items()
            )
        return total

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        known = [EVERYONE, *self.label.shares]
        _refuse_repeats("group", [*known, *self.groups])
        for name, group in self.groups.items():
            check_selections(f"groups.{name}", group, known)  # only those above it are drawn yet
            known.append(name)
        check_selections("population", self.population, known)
        for number, stream in enumerate(self.streams, 1):
            check_selections(f"streams.{number}", stream, known)
        for name, concept in self.concepts.items():
            for effect in concept.lab.effects if concept.lab else ():
                check_selections(f"concepts.{name}", effect, known)
        for table in ("traits", "phrases"):
            for name, phrase in getattr(self, table).items():
                check_selections(f"{table}.{name}", [("texts", phrase)], known)
        for name, note in self.notes.items():
            for sentence in note.sentences():
                check_selections(f"notes.{name}", sentence, known)
        return self

    @model_validator(mode="after")
    def _check_concepts(self) -> Self:
        known = [*self.concepts, *self.pools, *self.notes]
        _refuse_repeats("name", [*known, *self.traits, *self.phrases])
        _refuse_repeats("concept id", [c.id for c in self.concepts.values() if c.id])
        if sum(pool.size for pool in self.pools.values()) > MAX_CONCEPTS:
            raise ValueError(f"the pools hold over {MAX_CONCEPTS:,} concepts. Shrink them.")
        for number, stream in enumerate(self.streams, 1):
            for name in stream.records:
                require(f"streams.{number}", "concept, pool or note", name, known)
        if self.most_records() > MAX_RECORDS:
            raise ValueError(f"a person could have over {MAX_RECORDS:,} records. Lower the rates.")
        above: list[str] = []
        for name, concept in self.concepts.items():
            if concept.parent is not None:
                require(f"concepts.{name}", "earlier concept", concept.parent, above)
            above.append(name)
        return self


def _refuse_repeats(kind: str, names: Iterable[object]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"the {kind} {name!r} is defined twice. Change one.")
        seen.add(name)
