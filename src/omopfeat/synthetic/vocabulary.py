"""A scenario's concepts, and the vocabulary tables that describe them."""

import csv
import itertools
import math
import zlib
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from omopfeat.errors import InputError
from omopfeat.resources import folder
from omopfeat.study.section import suggest
from omopfeat.synthetic.scenario import Concept, Lab, Pool, Scenario

LOCAL = "Synthetic"
FIRST_LOCAL_ID = 2_000_000_001
VALID = {"valid_start_date": date(1970, 1, 1), "valid_end_date": date(2099, 12, 31)}
REVERSE = {"Maps to": "Mapped from", "Is a": "Subsumes"}

Row = dict[str, Any]


class Vocabulary:
    """Concepts by position, with arrays that turn positions into what an event row holds.

    `domains`, `ids`, `source_ids` and `source_values` go by coding: the position before the
    change to ICD-10, and the position plus `len(concepts)` after it.
    """

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.concepts = dict(scenario.concepts)
        codes = _spare_icd_codes(scenario)
        for name, pool in scenario.pools.items():
            self.concepts |= _members(name, pool, codes)
        self.position = {key: position for position, key in enumerate(self.concepts)}

        self._rows: dict[tuple[str, str], Row] = {}
        with (folder("synthetic_data") / "standard_concepts.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                self._add(**{**row, "concept_id": int(row["concept_id"])})
        self._check(scenario)
        codings = [
            self._coding(key, concept, icd10)
            for icd10 in (False, True)
            for key, concept in self.concepts.items()
        ]
        # Local ids mean nothing beyond their site, so each seed deals them out differently.
        local = [row for row in self._rows.values() if row["concept_id"] is None]
        for row, offset in zip(local, rng.permutation(len(local)).tolist(), strict=True):
            row["concept_id"] = FIRST_LOCAL_ID + offset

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
                *((row["concept_id"],) * 2 for row in rows if row["standard_concept"]),
            ],
            "Is a": [
                (self.id(key), self.id(concept.parent))
                for key, concept in self.concepts.items()
                if concept.parent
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
                for name in dict.fromkeys((concept.name, *concept.synonyms))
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
        row["standard_concept"] = "S" if standard else None
        return self._rows.setdefault((row["vocabulary_id"], row["concept_code"]), row)

    def _coding(self, key: str, concept: Concept, icd10: bool) -> tuple[Row, Row]:
        """The source and the standard concept of an event, in one of the two eras."""
        row: Row = {
            "concept_id": concept.id,
            "concept_name": concept.name,
            "domain_id": concept.domain.title(),
            "vocabulary_id": LOCAL,
            "concept_class_id": LOCAL,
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
        for (vocabulary, code), row in self._rows.items():
            above = code if vocabulary == LOCAL else None
            levels = 0
            while above is not None:
                yield {
                    "ancestor_concept_id": self.id(above),
                    "descendant_concept_id": row["concept_id"],
                    "min_levels_of_separation": levels,
                    "max_levels_of_separation": levels,
                }
                above = self.concepts[above].parent if above in self.concepts else None
                levels += 1


def _members(name: str, pool: Pool, codes: Iterator[tuple[str, str]]) -> dict[str, Concept]:
    """A pool's own concept, and after it the members below it."""
    title = f"Synthetic {name.replace('_', ' ')}"
    members = {name: Concept(name=title, domain=pool.domain)}
    for number in range(1, pool.size + 1):
        key = f"{name}-{number}"
        details: Row = {}
        if pool.domain == "condition":
            details["icd9"], details["icd10"] = next(codes)
        if pool.domain == "measurement":
            median = 5 + zlib.crc32(key.encode()) % 200
            bounds = (round(median / math.exp(0.4), 1), round(median * math.exp(0.4), 1))
            details["lab"] = Lab(unit="mg/dL", median=median, spread=0.25, range=bounds)
        members[key] = Concept(name=f"{title} {number}", domain=pool.domain, parent=name, **details)
    return members


def _spare_icd_codes(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Pairs of ICD-shaped codes, outside neoplasms and the categories that the scenario names."""
    named = {(code or "")[:3] for c in scenario.concepts.values() for code in (c.icd9, c.icd10)}

    def codes(categories: list[str]) -> Iterator[str]:
        spare = [category for category in categories if category not in named]
        return itertools.cycle(f"{category}.{k:02}" for k in range(100) for category in spare)

    icd9 = [str(number) for number in range(240, 740)]
    icd10 = [f"{letter}{number:02}" for number in range(100) for letter in "EFGHIJKLMN"]
    return zip(codes(icd9), codes(icd10), strict=True)
