"""What lies above a concept in `concept_ancestor`: any ancestor, ingredients and ATC classes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import pandas as pd
import pyarrow as pa

from omopfeat.cdm.codesets import has_icd_codes
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError

Hierarchy = Literal["icd", "atc", "ingredient", "ancestor"]
_MISSING: dict[Hierarchy, str] = {
    "icd": "no record has an ICD source concept or source value",
    "atc": "concept_ancestor puts nothing below a concept of the vocabulary ATC",
    "ingredient": "concept_ancestor puts nothing below a concept of the class Ingredient",
    "ancestor": "concept_ancestor is missing or empty",
}


def require(cdm: Cdm, hierarchy: Hierarchy, purpose: str) -> None:
    """Refuse a database that lacks a hierarchy altogether."""
    if hierarchy == "icd":
        found, fix = has_icd_codes(cdm), "Use a CDM that keeps its source codes"
    else:
        found = bool(cdm.fetch("features/any_ancestor.sql", hierarchy=hierarchy))
        fix = "Check --vocab-schema, load a vocabulary that has the hierarchy"
    if not found:
        raise InputError(
            f"{purpose} needs a hierarchy that this database lacks: {_MISSING[hierarchy]}. "
            f"{fix}, or do without it."
        )


def given_concepts(concept_ids: Iterable[int]) -> dict[str, pa.Table]:
    return {"concepts": pa.table({"concept_id": pa.array(sorted(concept_ids), pa.int64())})}


def ancestors(
    cdm: Cdm, concept_ids: Iterable[int], hierarchy: Hierarchy, depth: int | None = None
) -> pd.DataFrame:
    """Each distinct pair of `concept_id` and `ancestor_id`. A concept is its own ancestor."""
    given = given_concepts(concept_ids)
    rows = cdm.fetch("features/ancestors.sql", given, hierarchy=hierarchy, depth=depth)
    return rows.to_pandas().astype("int64")


def atc_codes(cdm: Cdm, concept_ids: Iterable[int]) -> tuple[dict[int, set[str]], dict[str, str]]:
    """The most specific ATC codes of each concept that has any, and the names of all codes."""
    known = cdm.fetch("features/atc_concepts.sql").sort_by([("concept_id", "descending")])
    ids, codes, names = known.to_pydict().values()
    code_of = dict(zip(ids, codes, strict=True))
    above = defaultdict(set)
    for concept, ancestor in ancestors(cdm, concept_ids, "atc").to_numpy().tolist():
        if ancestor in code_of:
            above[concept].add(code_of[ancestor])
    specific = {
        concept: found - {code[:length] for code in found for length in range(len(code))}
        for concept, found in above.items()
    }
    return specific, {code: name or "" for code, name in zip(codes, names, strict=True)}
