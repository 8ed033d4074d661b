"""Turn a scenario and a seed into the rows of CDM tables, a batch of people at a time."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from omopfeat.study.domains import DOMAINS
from omopfeat.synthetic.events import Events, Visits, draw_events
from omopfeat.synthetic.labs import Labs
from omopfeat.synthetic.notes import Writer
from omopfeat.synthetic.people import Array, People, day_number
from omopfeat.synthetic.scenario import Scenario
from omopfeat.synthetic.settings import Domain
from omopfeat.synthetic.vocabulary import LOCAL, Vocabulary

# Each batch has a generator of its own, so these limits are part of what a seed means.
BATCH_PERSONS, BATCH_RECORDS = 4000, 2_500_000
REGISTRY = "registry"
EHR, MALE, FEMALE, INPATIENT, OUTPATIENT, CDM_5_4 = 32817, 8507, 8532, 9201, 9202, 756265
EVENT_TABLES = {name: (DOMAINS[name].table, DOMAINS[name].date) for name in get_args(Domain)}

Rows = Iterator[tuple[str, pa.Table]]


class Simulation:
    """One synthetic site. Take its batches in order, as row ids run on from one to the next."""

    def __init__(self, scenario: Scenario, name: str, persons: int, seed: int) -> None:
        self._scenario, self._name, self._persons, self._seed = scenario, name, persons, seed
        self._vocabulary = Vocabulary(scenario, np.random.default_rng([seed, 0]))
        self._labs = Labs(self._vocabulary, scenario.recording)
        self._issued: Counter[str] = Counter()
        size = min(BATCH_PERSONS, int(BATCH_RECORDS / max(scenario.most_records(), 1)))
        self.batches = range(1, persons + 1, size)

    def reference_tables(self) -> Rows:
        """The vocabulary, and the row that says where the data came from."""
        yield from self._vocabulary.tables()
        released = self._scenario.population.data_dates[1]
        source = {
            "cdm_source_name": f"Synthetic {self._name}"[:255],
            "cdm_source_abbreviation": "synthetic",
            "cdm_holder": "omopfeat",
            "source_description": f"{self._persons:,} simulated people, seed {self._seed}",
            "source_release_date": released,
            "cdm_release_date": released,
            "cdm_version": "5.4",
            "cdm_version_concept_id": CDM_5_4,
            "vocabulary_version": LOCAL,
        }
        yield "cdm_source", pa.Table.from_pylist([source])

    def batch(self, first: int) -> Rows:
        """Every row of the people from id `first` on, ordered by person, and their labels."""
        rng = np.random.default_rng([self._seed, first])
        ids = np.arange(first, min(first + self.batches.step, self._persons + 1))
        people = People(self._scenario, ids, rng)
        yield from self._people_tables(people)
        visits, events = draw_events(self._scenario, self._vocabulary, people, rng)
        visit_ids = self._new_ids("visit_occurrence", len(visits.day))
        yield (
            "visit_occurrence",
            _table(
                visit_occurrence_id=visit_ids,
                person_id=ids[visits.person],
                visit_concept_id=np.where(visits.inpatient, INPATIENT, OUTPATIENT),
                visit_start_date=visits.day,
                visit_end_date=visits.day,
                visit_type_concept_id=EHR,
            ),
        )
        yield from self._event_tables(people, visits, visit_ids, events, rng)
        if self._scenario.notes:
            yield "note", self._notes(people, visits, visit_ids, events, rng)

    def _people_tables(self, people: People) -> Rows:
        birth = people.birth.astype("datetime64[D]")
        month = birth.astype("datetime64[M]")
        label = self._scenario.label
        tables = {
            "person": _table(
                person_id=people.ids,
                gender_concept_id=np.where(people.male, MALE, FEMALE),
                year_of_birth=1970 + month.astype(np.int64) // 12,
                month_of_birth=1 + month.astype(np.int64) % 12,
                day_of_birth=1 + (birth - month).astype(np.int64),
                race_concept_id=0,
                ethnicity_concept_id=0,
            ),
            "observation_period": _table(
                observation_period_id=people.ids,
                person_id=people.ids,
                observation_period_start_date=people.start,
                observation_period_end_date=people.end,
                period_type_concept_id=EHR,
            ),
            "death": _table(
                person_id=people.ids[people.died],
                death_date=people.end[people.died],
                death_type_concept_id=EHR,
            ),
            REGISTRY: _table(person_id=people.ids, index_date=people.index).append_column(
                label.column, pa.array(list(label.shares)).take(people.label)
            ),
        }
        yield from tables.items()

    def _event_tables(
        self,
        people: People,
        visits: Visits,
        visit_ids: Array,
        events: Events,
        rng: np.random.Generator,
    ) -> Rows:
        vocabulary, recording = self._vocabulary, self._scenario.recording
        icd10 = visits.day >= day_number(recording.icd10_from)
        codings = events.concept + len(vocabulary.concepts) * icd10[events.visit]
        for domain, (table, date_column) in EVENT_TABLES.items():
            rows = np.flatnonzero((vocabulary.domains == domain)[codings])
            visit, coding = events.visit[rows], codings[rows]
            person, day = visits.person[visit], visits.day[visit]
            mapped = ~events.pooled[rows] | (rng.random(len(rows)) >= recording.unmapped)
            columns = {
                f"{table}_id": self._new_ids(table, len(rows)),
                "person_id": people.ids[person],
                f"{domain}_concept_id": vocabulary.ids[coding] * mapped,
                date_column: day,
                f"{domain}_type_concept_id": EHR,
                "visit_occurrence_id": visit_ids[visit],
                f"{domain}_source_value": vocabulary.source_values.take(coding),
                f"{domain}_source_concept_id": vocabulary.source_ids[coding] * mapped,
            }
            if domain == "drug":
                supply = rng.choice([1, 7, 30, 90], len(rows))
                columns["drug_exposure_end_date"] = np.minimum(day + supply - 1, people.end[person])
            if domain == "measurement":
                columns |= self._labs.columns(people, person, day, events.concept[rows], rng)
            yield table, _table(**columns)

    def _notes(
        self,
        people: People,
        visits: Visits,
        visit_ids: Array,
        events: Events,
        rng: np.random.Generator,
    ) -> pa.Table:
        vocabulary, writer = self._vocabulary, Writer(self._scenario, people, rng)
        rows = (vocabulary.domains == "note")[events.concept]
        visit, kind = events.visit[rows], events.concept[rows]
        person, day = visits.person[visit], visits.day[visit]
        titles, texts = np.empty((2, len(kind)), object)
        for name, note in self._scenario.notes.items():
            own = kind == vocabulary.position[name]
            titles[own], texts[own] = note.title, writer.write(note, person[own], day[own])
        return _table(
            note_id=self._new_ids("note", len(kind)),
            person_id=people.ids[person],
            note_date=day,
            note_type_concept_id=EHR,
            note_class_concept_id=vocabulary.ids[kind],
            note_title=pa.array(titles, pa.string()),
            note_text=pa.array(texts, pa.string()),
            encoding_concept_id=0,
            language_concept_id=0,
            visit_occurrence_id=visit_ids[visit],
            note_source_value=vocabulary.source_values.take(kind),
        )

    def _new_ids(self, table: str, count: int) -> Array:
        self._issued[table] += count
        return np.arange(self._issued[table] - count, self._issued[table]) + 1


def _table(**columns: Any) -> pa.Table:
    """An Arrow table, in which day numbers become dates and a number fills its column."""
    for name, values in columns.items():
        if isinstance(values, int):
            columns[name] = np.full(len(columns["person_id"]), values)
        elif name.endswith("_date"):
            columns[name] = pa.array(values.astype(np.int32), pa.date32())
    return pa.table(columns)
