"""A scenario's concepts, and the vocabulary tables that describe them."""

import csv
import functools
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.errors import InputError
from omopfeat.resources import folder
from omopfeat.study.section import suggest
from omopfeat.synthetic.pools import pool_concepts
from omopfeat.synthetic.scenario import Concept, Scenario

LOCAL, ATC = "Synthetic", "ATC"
ATC_CLASSES = {1: "ATC 1st", 3: "ATC 2nd", 4: "ATC 3rd", 5: "ATC 4th", 7: "ATC 5th"}  # by length
VALID = {"valid_start_date": date(1970, 1, 1), "valid_end_date": date(2099, 12, 31)}
REVERSE = {"Maps to": "Mapped from", "Is a": "Subsumes"}

Row = dict[str, Any]


class Vocabulary:
    """Concepts by position, with arrays that turn positions into what an event row holds.

    `domains`, `ids`, `source_ids` and `source_values` go by coding: the position before the
    change to ICD-10, and the position plus `len(concepts)` after it.
    """

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.concepts = scenario.concepts | pool_concepts(scenario)
        # A kind of note is recorded at visits like a concept, and is its notes' class.
        for name, note in scenario.notes.items():
            self.concepts[name] = Concept.model_construct(name=note.title, domain="note")
        self.position = {key: position for position, key in enumerate(self.concepts)}

        self._rows: dict[tuple[str, str], Row] = {}
        with (folder("synthetic_data") / "standard_concepts.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                self._add(**{**row, "concept_id": int(row["concept_id"])})
        self._check(scenario)
        self._parents: dict[str, list[str]] = {}
        self._classes: dict[str | None, str] = {}
        for key, concept in self.concepts.items():
            self._place(key, concept)
        codings = [
            self._coding(key, concept, icd10)
            for icd10 in (False, True)
            for key, concept in self.concepts.items()
        ]
        # Local ids mean nothing beyond their site, so each seed deals them out differently.
        local = [row for row in self._rows.values() if row["concept_id"] is None]
        for row, offset in zip(local, rng.permutation(len(local)).tolist(), strict=True):
            row["concept_id"] = FIRST_LOCAL_CONCEPT + 1 + offset

        self.domains = np.array([standard["domain_id"].lower() for _, standard in codings])
        self.ids = np.array([standard["concept_id"] for _, standard in codings])
        self.source_ids = np.array([source["concept_id"] for source, _ in codings])
        self.source_values = pa.array([source["concept_code"] for source, _ in codings])

    def id(self, code: str, vocabulary: str = LOCAL) -> int:
        return int(self._rows[vocabulary, code]["concept_id"])

    def tables(self) -> Iterator[tuple[str, pa.Table]]:
        rows = list(self._rows.values())
        ids = self.ids.tolist()
        links = {
            "Maps to": [
                *zip(self.source_ids.tolist(), ids, strict=True),
                *((row["concept_id"],) * 2 for row in rows if row["standard_concept"] == "S"),
            ],
            "Is a": [
                (self._node(key), self._node(parent))
                for key, parents in self._parents.items()
                for parent in parents
            ],
        }
        links |= {REVERSE[name]: [(b, a) for a, b in pairs] for name, pairs in links.items()}
        tables: dict[str, list[Row]] = {
            "concept": [row | VALID for row in rows],
            "concept_relationship": [
                {"concept_id_1": a, "concept_id_2": b, "relationship_id": name, **VALID}
                for name, pairs in links.items()
                for a, b in dict.fromkeys(pairs)
            ],
            "concept_ancestor": list(self._ancestors()),
            "concept_synonym": [
                {"concept_id": self.id(key), "concept_synonym_name": name, "language_concept_id": 0}
                for key, concept in self.concepts.items()
                for name in concept.names
            ],
            "relationship": [
                {
                    "relationship_id": name,
                    "relationship_name": name,
                    "is_hierarchical": str(int(name in ("Is a", "Subsumes"))),
                    "defines_ancestry": str(int(name == "Subsumes")),
                    "reverse_relationship_id": reverse,
                    "relationship_concept_id": 0,
                }
                for pair in REVERSE.items()
                for name, reverse in (pair, pair[::-1])
            ],
        }
        for table in ("vocabulary", "domain", "concept_class"):
            tables[table] = [
                {f"{table}_id": name, f"{table}_name": name, f"{table}_concept_id": 0}
                for name in sorted({row[f"{table}_id"] for row in rows})
            ]
        for row in tables["vocabulary"]:
            row["vocabulary_version"] = LOCAL
        for table, content in tables.items():
            yield table, pa.Table.from_pylist(content)

    def _check(self, scenario: Scenario) -> None:
        """Refuse what does not fit the concepts that every scenario has."""
        units = [code for vocabulary, code in self._rows if vocabulary == "UCUM"]
        taken = {row["concept_id"] for row in self._rows.values()}
        for key, concept in scenario.concepts.items():
            if concept.id in taken:
                raise InputError(f"concepts.{key}: the id {concept.id} is taken. Leave it out.")
            if concept.lab and concept.lab.unit not in units:
                unit = concept.lab.unit
                raise InputError(f"concepts.{key}: unknown unit {unit!r}. {suggest(unit, units)}")

    def _add(self, **row: Any) -> Row:
        standard = row["vocabulary_id"] not in ("None", "ICD9CM", "ICD10CM")
        row["standard_concept"] = "C" if row["vocabulary_id"] == ATC else "S" if standard else None
        return self._rows.setdefault((row["vocabulary_id"], row["concept_code"]), row)

    def _node(self, key: str) -> int:
        """The id of a concept or of an ATC class, whose codes alone start with a capital."""
        return self.id(key, ATC if key[0].isupper() else LOCAL)

    def _place(self, key: str, concept: Concept) -> None:
        """Settle a concept's class and parents, and add the ATC classes above it."""
        inherited = self._classes.get(concept.parent, LOCAL)
        inherited = "Clinical Drug" if inherited == "Ingredient" else inherited
        self._classes[key] = concept.concept_class or ("Ingredient" if concept.atc else inherited)
        above: list[str] = []
        for length, level in ATC_CLASSES.items() if concept.atc else ():
            code = str(concept.atc)[:length]
            self._add(
                concept_id=None,
                concept_name=f"Drug class {code}",
                domain_id="Drug",
                vocabulary_id=ATC,
                concept_class_id=level,
                concept_code=code,
            )
            self._parents[code], above = above, [code]
        self._parents[key] = [concept.parent, *above] if concept.parent else above

    def _coding(self, key: str, concept: Concept, icd10: bool) -> tuple[Row, Row]:
        """The source and the standard concept of an event, in one of the two eras."""
        row: Row = {
            "concept_id": concept.id,
            "concept_name": concept.name,
            "domain_id": concept.domain.title(),
            "vocabulary_id": LOCAL,
            "concept_class_id": self._classes[key],
            "concept_code": key,
        }
        if icd10 and concept.icd10 and concept.icd10_domain:
            domain = concept.icd10_domain
            row.update(concept_id=None, domain_id=domain.title(), concept_code=f"{key}:{domain}")
        standard = self._add(**row)
        vocabulary, code = ("ICD10CM", concept.icd10) if icd10 else ("ICD9CM", concept.icd9)
        if code is None:
            return standard, standard
        row.update(concept_id=None, vocabulary_id=vocabulary, concept_code=code)
        return self._add(**row), standard

    def _ancestors(self) -> Iterator[Row]:
        @functools.cache
        def above(key: str) -> dict[str, set[int]]:
            """The lengths of the paths from a concept up to each of its ancestors."""
            paths = {key: {0}}
            for parent in self._parents.get(key, ()):
                for ancestor, lengths in above(parent).items():
                    paths.setdefault(ancestor, set()).update(length + 1 for length in lengths)
            return paths

        for (vocabulary, code), row in self._rows.items():
            for ancestor, lengths in above(code).items() if vocabulary in (LOCAL, ATC) else ():
                yield {
                    "ancestor_concept_id": self._node(ancestor),
                    "descendant_concept_id": row["concept_id"],
                    "min_levels_of_separation": min(lengths),
                    "max_levels_of_separation": max(lengths),
                }
