"""Look-ups in the vocabulary tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.cdm.reader import Cdm
from omopfeat.findings import Finding
from omopfeat.study.codes import Concept, IcdSystem

ICD_VOCABULARIES: dict[str, IcdSystem] = {
    "ICD9CM": "icd9",
    "ICD10": "icd10",
    "ICD10CM": "icd10",
    "ICD10CN": "icd10",
    "ICD10GM": "icd10",
    "CIM10": "icd10",
    "KCD7": "icd10",
}


@dataclass(frozen=True)
class IcdConcept:
    concept_id: int
    system: IcdSystem
    code: str
    """In upper case, without its dot."""
    name: str
    maps_to: int | None


def icd_concepts(cdm: Cdm, categories: Iterable[str]) -> list[IcdConcept]:
    """The ICD concepts of both systems that start with these three characters."""
    if not (categories := sorted(categories)):
        return []
    vocabularies = list(ICD_VOCABULARIES)
    rows = cdm.fetch("codes/icd_concepts.sql", vocabularies=vocabularies, categories=categories)
    return [
        IcdConcept(
            row["concept_id"],
            ICD_VOCABULARIES[row["vocabulary_id"]],
            row["concept_code"].strip().upper().replace(".", ""),
            row["concept_name"] or "",
            row["maps_to"] or None,
        )
        for row in rows.to_pylist()
    ]


def expand(cdm: Cdm, items: Sequence[Concept]) -> set[int]:
    """The vocabulary's concepts that the items stand for."""
    if not items:
        return set()
    given = {
        "concept_id": pa.array([item.id for item in items], pa.int64()),
        "descendants": [item.descendants for item in items],
        "mapped": [item.mapped for item in items],
    }
    found = cdm.fetch("codes/concepts.sql", {"items": pa.table(given)})
    # Local concepts seldom have a hierarchy, and no download would bring them one.
    parents = [item.id for item in items if item.descendants and item.id < FIRST_LOCAL_CONCEPT]
    if parents and not any(found["in_hierarchy"].to_pylist()):
        message = (
            f"concept_ancestor has no row for concept {parents[0]} or any listed with it, so they "
            "match themselves alone. If they have descendants, load the whole vocabulary."
        )
        cdm.note(Finding("warning", "codes", message))
    return set(found["concept_id"].to_pylist()) - {0}


def by_code(cdm: Cdm, codes: Sequence[tuple[str, str]]) -> dict[int, str]:
    """The concepts that have these upper-case vocabularies and codes, each with its code."""
    if not codes:
        return {}
    vocabularies, values = zip(*codes, strict=True)
    given = pa.table({"vocabulary_id": vocabularies, "code": values})
    rows = cdm.fetch("codes/source_concepts.sql", {"codes": given}).to_pydict()
    return dict(zip(rows["concept_id"], rows["code"], strict=True))


def describe(cdm: Cdm, concept_ids: Iterable[int]) -> pd.DataFrame:
    """`name`, `vocabulary_id` and `concept_code`, indexed by those concepts that are known."""
    rows = _described(cdm, concept_ids).to_pandas()
    return rows.astype({"concept_id": "int64"}).set_index("concept_id")


def names(cdm: Cdm, concept_ids: NDArray[np.int64]) -> pa.ChunkedArray:
    """Each concept's name, or null if it is unknown."""
    rows = _described(cdm, concept_ids)
    return rows["name"].cast(pa.string()).take(pc.index_in(concept_ids, rows["concept_id"]))


def _described(cdm: Cdm, concept_ids: Iterable[int]) -> pa.Table:
    given = {"concepts": pa.table({"concept_id": pa.array(concept_ids, pa.int64())})}
    return cdm.fetch("features/concept_names.sql", given)


def domains_of(cdm: Cdm, concept_ids: Iterable[int]) -> set[str]:
    """The lower-case domains of those concepts that are known."""
    given = pa.table({"concept_id": pa.array(concept_ids, pa.int64())})
    return set(cdm.fetch("codes/domains.sql", {"concepts": given})["domain"].to_pylist())


def versions(cdm: Cdm) -> dict[str, str | None]:
    """`cdm_source`, `cdm_version`, `cdm_release_date` and `vocabulary_version`."""
    row = cdm.fetch("catalog/versions.sql").to_pylist()[0]
    return {name: None if value is None else str(value) for name, value in row.items()}
