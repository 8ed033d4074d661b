"""Local concepts, whose ids mean something else in each database.

A model file lists the vocabulary and code of every local concept that it mentions: as a feature,
an answer, a range's test or unit, or in a code set. Before scoring, each id is exchanged for the
one that the database at hand gives to that vocabulary and code.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import pandas as pd

from omopfeat.cdm import vocabulary
from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.cdm.reader import Cdm
from omopfeat.study import Study
from omopfeat.study.codes import Codes

Code = tuple[str, str]
Exchange = Mapping[int, int | None]
"""From a model's local ids to this database's. None where it has no such concept."""
Side = TypeVar("Side", bound=Codes)

RANGE_CONCEPTS = ("concept_id", "unit_concept_id")
NOWHERE = -(2**63)
"""Stands for a concept that this database lacks, so that its id matches no other by chance."""


def mentioned(columns: pd.DataFrame, ranges: pd.DataFrame | None, study: Study) -> list[int]:
    ids = {*columns["concept_id"].dropna(), *_answers(columns).values()}
    if ranges is not None:
        ids.update(*(ranges[name] for name in RANGE_CONCEPTS))
    for codes in study.codes.values():
        ids.update(concept.id for concept in (*codes.concepts, *codes.without.concepts))
    return sorted(int(i) for i in ids if not 0 <= i < FIRST_LOCAL_CONCEPT)


def portable_codes(cdm: Cdm, ids: Iterable[int]) -> dict[int, Code]:
    """The vocabulary and code of those concepts that have both, and share them with no other."""
    codes = _codes(cdm, ids)
    holders = _sole_holders(cdm, codes.values())
    return {concept: code for concept, code in codes.items() if code in holders}


def exchange(cdm: Cdm, ids: list[int], saved: Mapping[int, Code], at_home: bool) -> Exchange:
    """A code must name one concept on both sides. Only at home can the id itself decide."""
    holders = _sole_holders(cdm, saved.values())
    here = _codes(cdm, ids) if at_home and ids else {}

    def match(concept: int) -> int | None:
        code = saved.get(concept)
        if at_home and code in (None, here.get(concept)):
            return concept
        return holders.get(code) if code else None

    return {concept: match(concept) for concept in ids}


def _codes(cdm: Cdm, ids: Iterable[int]) -> dict[int, Code]:
    known = vocabulary.describe(cdm, list(ids))[["vocabulary_id", "concept_code"]].dropna()
    codes = {int(i): (name.strip(), code.strip()) for i, name, code in known.itertuples()}
    return {i: code for i, code in sorted(codes.items()) if all(code)}


def _sole_holders(cdm: Cdm, codes: Iterable[Code]) -> dict[Code, int]:
    """The look-up ignores case, and codes such as UCUM's do not."""
    alike = vocabulary.by_code(cdm, [(name.upper(), code.upper()) for name, code in codes])
    found = _codes(cdm, alike) if alike else {}
    holders = Counter(found.values())
    return {code: concept for concept, code in found.items() if holders[code] == 1}


def in_columns(columns: pd.DataFrame, ids: Exchange) -> pd.DataFrame:
    concepts = _exchanged(columns["concept_id"], ids)
    # A key that is made from a concept has its id between colons, as in "ancestor:2000000001".
    keys = [
        ":".join(str(new) if part == str(old) else part for part in key.split(":"))
        for key, old, new in zip(columns["key"], columns["concept_id"], concepts, strict=True)
    ]
    levels = {
        level: str(ids[answer] or NOWHERE)
        for level, answer in _answers(columns).items()
        if answer in ids
    }
    return columns.assign(
        concept_id=concepts,
        key=pd.array(keys, "str"),
        level=columns["level"].map(levels).astype("str").fillna(columns["level"]),
    )


def in_ranges(ranges: pd.DataFrame | None, ids: Exchange) -> pd.DataFrame | None:
    if ranges is None:
        return None
    ranges = ranges.assign(**{name: _exchanged(ranges[name], ids) for name in RANGE_CONCEPTS})
    ranges = ranges[(ranges[list(RANGE_CONCEPTS)] != NOWHERE).all(axis="columns")]
    # Two ranges for one test and unit would count each of its records twice.
    return ranges.drop_duplicates([*RANGE_CONCEPTS, "unit"])


def in_study(study: Study, ids: Exchange) -> Study:
    """The study with this database's ids. A code set can be left with no codes."""

    def exchanged(side: Side, **others: Any) -> Side:
        concepts = tuple(
            concept.model_copy(update={"id": new})
            for concept in side.concepts
            if (new := ids.get(concept.id, concept.id))
        )
        return side.model_copy(update={"concepts": concepts, **others})

    sets = {name: exchanged(s, without=exchanged(s.without)) for name, s in study.codes.items()}
    return study.model_copy(update={"codes": sets})


def _answers(columns: pd.DataFrame) -> dict[str, int]:
    """The levels that are a concept's id."""
    levels = columns["level"].dropna()
    return {level: int(level) for level in levels[levels.str.fullmatch(r"-?[0-9]{1,19}")]}


def _exchanged(concepts: pd.Series, ids: Exchange) -> pd.Series:
    values = [(ids[i] or NOWHERE) if i in ids else i for i in concepts.tolist()]
    return pd.Series(values, concepts.index, concepts.dtype)
