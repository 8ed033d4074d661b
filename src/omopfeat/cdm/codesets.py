"""From a study's code sets to the records that they name.

The database lists the distinct ways in which candidate records are coded, and Python decides which
of those belong. Later queries then recognise the chosen codings, in every table.
"""

import datetime
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from omopfeat.cdm import vocabulary
from omopfeat.cdm.codings import ICD_SOURCE_VALUE, CodeList, Coding, IcdReader, Route
from omopfeat.cdm.people import given_people
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.codes import ICD_SYSTEMS, CodeSet
from omopfeat.study.domains import DOMAINS, Domain
from omopfeat.warehouse import concurrently


@dataclass(frozen=True)
class Matched:
    """What the `is_matched` macro needs to recognise records of one table."""

    concept_ids: list[int]
    codings: list[str]
    changeover: datetime.date | None


@dataclass(frozen=True)
class ResolvedCodes:
    """The records of a code set."""

    routes: dict[Coding, Route]
    known_concepts: frozenset[int]
    """The concepts of the vocabulary that the set names."""
    changeover: datetime.date | None


def matches(sets: Iterable[ResolvedCodes]) -> dict[Domain, Matched]:
    """The records of any of the sets, for each table that has some."""
    sets = list(sets)
    codings = defaultdict(list)
    for resolved in sets:
        for coding in resolved.routes:
            codings[coding.domain].append(coding)
    return {
        domain: Matched(
            sorted({coding.concept_id for coding in codings[name]}),
            sorted({coding.key for coding in codings[name]}),
            sets[0].changeover,
        )
        for name, domain in DOMAINS.items()
        if name in codings
    }


def resolve(
    cdm: Cdm, study: Study, names: Iterable[str], people: NDArray[np.int64] | None = None
) -> dict[str, ResolvedCodes]:
    """Find the records of the named code sets, among those of `people` or in the whole CDM."""
    sets = {name: study.codes[name] for name in names}
    if not sets:
        return {}
    with step("Resolving code sets"):
        categories = {
            code.prefix[:3]
            for codes in sets.values()
            for side in (codes, codes.without)
            for code in (*side.icd9, *side.icd10)
        }
        icd = IcdReader(vocabulary.icd_concepts(cdm, categories), study.icd)
        rules = {name: _Rule(cdm, name, codes, icd) for name, codes in sets.items()}
        _require_hidden_tables(cdm, rules.values())
        codings = _codings(cdm, study, list(rules.values()), people)
        routes = {name: rule.apply(codings) for name, rule in rules.items()}

        unsure = [rule for rule in rules.values() if rule.needs_icd_check(routes[rule.name])]
        if unsure and not has_icd_codes(cdm):
            routes |= {rule.name: rule.apply(codings, through_maps=True) for rule in unsure}
        for name, rule in rules.items():
            is_unknown = not routes[name] and not rule.known_concepts
            if is_unknown and (
                people is None or not rule.apply(_codings(cdm, study, [rule], None))
            ):
                raise InputError(
                    f"The code set {name!r} resolves to nothing: neither the vocabulary nor "
                    "any record has its codes. Look them up with `omopfeat concepts`."
                )
            scope = "the CDM" if people is None else "the cohort's people"
            _report(cdm, rule, routes[name], scope)
            _report_lookalikes(cdm, rule, [c for c in codings if c not in routes[name]], scope)
    changeover = study.icd.changeover
    return {n: ResolvedCodes(routes[n], rules[n].known_concepts, changeover) for n in rules}


class _Rule:
    """A code set's codes less its exceptions."""

    def __init__(self, cdm: Cdm, name: str, codes: CodeSet, icd: IcdReader) -> None:
        self.name = name
        self.icd = icd
        self.included = CodeList(cdm, codes, icd)
        self.excluded = CodeList(cdm, codes.without, icd)
        # An exception takes no standard concept away from a kept code that also maps to it.
        dropped = self.excluded.mapped_icd()
        self.mapped = {c.maps_to for c in self.included.mapped_icd() - dropped if c.maps_to}
        self.mapped_out = {c.maps_to for c in dropped if c.maps_to} - self.mapped
        self.known_concepts = frozenset(
            self.included.known_concepts
            | set(self.included.source_concepts)
            | {concept.concept_id for concept in self.included.icd_concepts}
        )

    def needs_icd_check(self, routes: Mapping[Coding, Route]) -> bool:
        """Whether "Maps to" could apply, as no record was seen to have an ICD code."""
        seen = any(self.icd.read(coding)[1] for coding in routes)
        return bool(self.mapped or self.mapped_out) and not seen

    def apply(self, codings: Sequence[Coding], through_maps: bool = False) -> dict[Coding, Route]:
        routes = {}
        for coding in codings:
            route, as_icd10 = (self._route(coding, icd9) for icd9 in (True, False))
            # ICD-10-CM's V codes have seven characters, so a short dotted one that an ICD-9 code
            # names is taken to be that code.
            is_icd9_v = route and coding.source_value.startswith("V") and "." in coding.source_value
            if bool(route) != bool(as_icd10) and not is_icd9_v:
                raise InputError(
                    f"The code set {self.name!r} matches the source value {coding.source_value!r}, "
                    "which can be ICD-9 or ICD-10, and nothing in its records says which. Add "
                    '[icd] to the study, with system = "icd9", system = "icd10" or '
                    "changeover = 2015-10-01; or load a vocabulary that has the ICD concepts."
                )
            if through_maps and coding.concept_id in self.mapped_out:
                continue
            if through_maps and not route and coding.concept_id in self.mapped:
                route = None if self.excluded.route(coding, True) else Route.MAPS_TO
            if route:
                routes[coding] = route
        return routes

    def resembles(self, coding: Coding) -> bool:
        """Whether records without an ICD code still look like one that is listed."""
        has_code = coding.source_vocabulary in vocabulary.ICD_VOCABULARIES
        if has_code or self.icd.read(coding)[1] or self.excluded.route(coding, True):
            return False
        bare = replace(coding, source_vocabulary=None)
        is_dotted_icd = "." in coding.source_value and self.icd.read(bare)[1]
        return bool(is_dotted_icd and self._route(bare, True)) or coding.concept_id in self.mapped

    def _route(self, coding: Coding, icd9_if_undecided: bool) -> Route | None:
        route = self.included.route(coding, icd9_if_undecided)
        return None if route and self.excluded.route(coding, icd9_if_undecided) else route


def _require_hidden_tables(cdm: Cdm, rules: Iterable[_Rule]) -> None:
    """Stop if a set names concepts whose own table the role may not read."""
    if not (hidden := cdm.hidden_domains()):
        return
    for rule in rules:
        named = vocabulary.domains_of(cdm, rule.known_concepts | rule.mapped)
        if domain := next((domain for domain in hidden if domain.name in named), None):
            raise InputError(
                f"The code set {rule.name!r} has {domain.name} concepts, and this role may not "
                f"read {cdm.schema}.{domain.table}. Ask your DBA for SELECT on it."
            )


def _codings(
    cdm: Cdm, study: Study, rules: Sequence[_Rule], people: NDArray[np.int64] | None
) -> list[Coding]:
    """One scan of each table, for the candidates of all the rules."""
    lists = [rule.included for rule in rules]
    concept_ids = (rule.known_concepts | rule.mapped | rule.included.concepts for rule in rules)
    values = {
        "concept_ids": sorted(set().union(*concept_ids)),
        "categories": sorted(
            {code.prefix[:3] for side in lists for code in (*side.codes.icd9, *side.codes.icd10)}
        ),
        "source_values": sorted({value for side in lists for value in side.source_values}),
        "changeover": study.icd.changeover,
        # Few rows are candidates, so on every engine they are best joined to the people.
        "way": "everyone" if people is None else "join",
    }
    given = {} if people is None else given_people(people)

    def scan(domain: Domain) -> list[Coding]:
        rows = cdm.fetch("codes/codings.sql", given, domain=domain, **values)
        return [Coding.from_row(domain.name, row) for row in rows.sort_by("coding").to_pylist()]

    return [coding for found in concurrently(cdm.session, scan, cdm.domains()) for coding in found]


def has_icd_codes(cdm: Cdm) -> bool:
    """Whether any record has an ICD code, as its source concept or its source value."""
    return any(
        cdm.fetch(
            "codes/any_icd.sql",
            domain=domain,
            vocabularies=list(vocabulary.ICD_VOCABULARIES),
            shape=ICD_SOURCE_VALUE if domain.name == "condition" else None,
        )
        for domain in cdm.domains()
    )


def _report(cdm: Cdm, rule: _Rule, routes: Mapping[Coding, Route], scope: str) -> None:
    found: Counter[tuple[str, Route]] = Counter()
    for coding, route in routes.items():
        found[coding.domain, route] += coding.records
    for (domain, route), records in sorted(found.items()):
        message = f"Code set {rule.name!r}: {{count}} {domain} records of {scope}, by {route}."
        cdm.note(Finding("note", "codes", message, records))
    if not routes:
        message = f"Code set {rule.name!r} matches no record of {scope}."
        cdm.note(Finding("warning", "codes", message))
    elif unknown := _unknown_codes(rule, routes):
        message = (
            f"Code set {rule.name!r}: neither the vocabulary nor a record of {scope} has "
            f"{', '.join(unknown[:10])}{' and others' if unknown[10:] else ''}."
        )
        cdm.note(Finding("warning", "codes", message))


def _report_lookalikes(cdm: Cdm, rule: _Rule, unmatched: Iterable[Coding], scope: str) -> None:
    """Where a site codes partly in ICD and partly otherwise, an ICD query misses the rest."""
    if not (alike := list(filter(rule.resembles, unmatched))):
        return
    concepts = sorted({coding.concept_id or coding.source_concept_id for coding in alike})
    message = (
        f"Code set {rule.name!r} leaves out {{count}} records of {scope} that are not coded in "
        "ICD, but have the source value or the standard concept of one of its ICD codes. If they "
        f"belong, add concepts = {concepts[:10]}{' and others' if concepts[10:] else ''}."
    )
    cdm.note(Finding("warning", "codes", message, sum(coding.records for coding in alike)))


def _unknown_codes(rule: _Rule, codings: Iterable[Coding]) -> list[str]:
    """The listed codes that found nothing, which may be mistyped."""
    side, codings = rule.included, list(codings)
    icd = {(concept.system, concept.code) for concept in side.icd_concepts}
    icd |= {(s, code) for code, systems in map(rule.icd.read, codings) for s in systems}
    ids = {i for coding in codings for i in (coding.concept_id, coding.source_concept_id)}
    values = {coding.source_value for coding in codings} | set(side.source_concepts.values())
    return [
        *(
            f"{system} {listed.code}"
            for system in ICD_SYSTEMS
            for listed in side.codes.icd(system)
            if not any(s == system and code.startswith(listed.prefix) for s, code in icd)
        ),
        *(f"concept {i}" for i in sorted(side.concepts - side.known_concepts - ids)),
        *(f"source code {code}" for code in sorted(side.source_values - values)),
    ]
