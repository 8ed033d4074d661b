"""Whether records that are coded in a given way belong to a list of codes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from omopfeat.cdm import vocabulary
from omopfeat.cdm.reader import Cdm
from omopfeat.cdm.vocabulary import IcdConcept
from omopfeat.study.codes import ICD_SHAPES, ICD_SYSTEMS, Codes, Icd, IcdSystem

AFTER_CODE = "\\s|[:|;*+\u2020!]|, |-[^0-9]|-$"
"""What can follow an ICD code: its name, a dagger or an asterisk, or the dash of C79.-"""
ICD_SOURCE_VALUE = f"^({'|'.join(ICD_SHAPES.values())})({AFTER_CODE}|$)"
"""A source value that starts with an ICD code of either system."""
NOT_DIAGNOSES = frozenset(
    ("ATC", "CPT4", "CVX", "HCPCS", "ICD10PCS", "ICD9Proc", "LOINC", "OPCS4", "OPS", "RxNorm")
)
"""Standard vocabularies that no diagnosis code maps to."""


class Route(StrEnum):
    CONCEPT = "concept"
    SOURCE_CONCEPT = "source concept"
    SOURCE_VALUE = "source value"
    MAPS_TO = '"Maps to"'


@dataclass(frozen=True)
class Coding:
    """Records of one table that are coded alike. `key` is the text of the `coding` macro."""

    domain: str
    key: str
    records: int
    concept_id: int
    source_concept_id: int
    has_number: bool
    after_changeover: bool
    source_value: str
    vocabulary: str | None
    source_vocabulary: str | None
    names: str

    @property
    def source_resolves(self) -> bool:
        return self.source_vocabulary is not None

    @classmethod
    def from_row(cls, domain: str, row: dict[str, Any]) -> "Coding":
        concept, source_concept, has_number, after, value = row["coding"].split("|", 4)
        names = "\n".join(filter(None, (value, row["name"], row["source_name"])))
        return cls(
            domain,
            row["coding"],
            row["records"],
            int(concept),
            int(source_concept),
            has_number == "1",
            after == "1",
            value.strip().upper(),
            row["vocabulary"],
            row["source_vocabulary"],
            names,
        )


class IcdReader:
    """Reads a coding as an ICD code."""

    def __init__(self, concepts: Iterable[IcdConcept], site: Icd) -> None:
        self.concepts = list(concepts)
        self._site = site
        self._by_id = {concept.concept_id: concept for concept in self.concepts}
        self._targets: dict[tuple[IcdSystem, str], set[int | None]] = defaultdict(set)
        for concept in self.concepts:
            self._targets[concept.system, concept.code].add(concept.maps_to)

    def read(self, coding: Coding) -> tuple[str, list[IcdSystem]]:
        """The code, and the systems that it may belong to: none, one, or both if undecided."""
        if coding.source_resolves:
            concept = self._by_id.get(coding.source_concept_id)
            return (concept.code, [concept.system]) if concept else ("", [])
        written, *name = re.split(AFTER_CODE, coding.source_value)
        code = written.replace(".", "")
        shaped = [system for system in ICD_SYSTEMS if re.fullmatch(ICD_SHAPES[system], written)]
        confirmed = [s for s in shaped if coding.concept_id in self._targets.get((s, code), ())]
        if not confirmed and not _can_be_diagnosis(coding, written, has_name=bool(name)):
            return code, []
        systems = confirmed or shaped
        if len(systems) < 2:
            return code, systems
        if self._site.system:
            return code, [self._site.system]
        if self._site.changeover:
            return code, ["icd10" if coding.after_changeover else "icd9"]
        return code, systems


def _can_be_diagnosis(coding: Coding, written: str, has_name: bool) -> bool:
    """Outside conditions, lab, CPT, HCPCS, ATC and RxNorm codes can look like undotted ICD."""
    if coding.domain == "condition":
        return True
    if coding.domain == "visit":
        return False
    if "." in written:
        # Some sites keep a result or a dose here: "196.5", "250.5 mg".
        is_result = coding.has_number and coding.vocabulary in NOT_DIAGNOSES
        return not (is_result or (has_name and coding.domain == "drug"))
    if coding.vocabulary in NOT_DIAGNOSES or coding.has_number or has_name:
        return False
    if coding.domain == "procedure":
        return written.startswith(("V", "Z"))
    return coding.domain in ("measurement", "observation")


class CodeList:
    """One side of a code set, the codes or their exceptions, looked up in the vocabulary."""

    def __init__(self, cdm: Cdm, codes: Codes, icd: IcdReader) -> None:
        self.codes = codes
        self._icd = icd
        self.known_concepts = vocabulary.expand(cdm, codes.concepts)
        self.concepts = self.known_concepts | {concept.id for concept in codes.concepts}
        sources = [
            (name.strip().upper(), code.strip().upper())
            for name, listed in codes.source.items()
            for code in listed
        ]
        self.source_concepts = vocabulary.by_code(cdm, sources)
        self.source_values = {code for _, code in sources}
        self.icd_concepts = [c for c in icd.concepts if self._has(c.system, c.code, names=None)]

    def mapped_icd(self) -> set[IcdConcept]:
        """The listed ICD concepts, where their own names have to decide `name_contains`."""
        return {c for c in self.icd_concepts if self._has(c.system, c.code, c.name)}

    def route(self, coding: Coding, icd9_if_undecided: bool) -> Route | None:
        """How the list names this coding, if it does."""
        if coding.concept_id in self.concepts:
            return Route.CONCEPT
        source = coding.source_concept_id
        if source in self.concepts or source in self.source_concepts:
            return Route.SOURCE_CONCEPT
        code, systems = self._icd.read(coding)
        if systems and self._has(systems[0 if icd9_if_undecided else -1], code, coding.names):
            return Route.SOURCE_CONCEPT if coding.source_resolves else Route.SOURCE_VALUE
        if not coding.source_resolves and coding.source_value in self.source_values:
            return Route.SOURCE_VALUE
        return None

    def _has(self, system: IcdSystem, code: str, names: str | None) -> bool:
        return any(
            code.startswith(listed.prefix)
            and (names is None or (listed.name_contains or "").casefold() in names.casefold())
            for listed in self.codes.icd(system)
        )
