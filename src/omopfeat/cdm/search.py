"""Concepts and source values by name or code, with how often they are recorded."""

import re
from typing import Any

import pandas as pd

from omopfeat.cdm.hierarchies import given_concepts
from omopfeat.cdm.people import to_frame
from omopfeat.cdm.profile import Sample
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.findings import Finding

MOST_CONCEPTS = 50_000
LONGEST_TEXT = 500
COLUMNS = {
    "concept_id": "int64",
    "name": "str",
    "vocabulary_id": "str",
    "code": "str",
    "standard": "bool",
    "source_value": "str",
    "domain": "str",
    "people": "int64",
    "records": "int64",
}


def search(cdm: Cdm, text: str, sample: Sample) -> pd.DataFrame:
    """A row for each match, those that most of the sample's people have first.

    A row with a `source_value` stands for records that match by that value alone, and its
    `concept_id` is the one that they have.
    """
    text = text.strip()
    if not text.strip(". ") or len(text) > LONGEST_TEXT:
        raise InputError(f"Search for a name, a code or an id, of 1 to {LONGEST_TEXT} characters.")
    terms: dict[str, Any] = {"words": text.split(), "code": text.upper().replace(".", "")}
    as_id = int(text) if re.fullmatch(r"-?[0-9]{1,19}", text) else 0
    as_id = as_id if abs(as_id) < 2**63 else 0
    known = cdm.fetch("search/vocabulary.sql", concept_id=as_id, most=MOST_CONCEPTS, **terms)
    if len(known) == MOST_CONCEPTS:
        message = f"Only the first {MOST_CONCEPTS:,} matching concepts were counted. Add a word."
        cdm.note(Finding("warning", "codes", message))
    found = to_frame(known).drop_duplicates("concept_id").assign(source_value=None)
    if cdm.domains():
        ids = {*found["concept_id"], as_id} - {0}
        given = sample.given | given_concepts(ids)
        used = to_frame(cdm.fetch("search/usage.sql", given, sample=sample, **terms))
        described = found.drop(columns=["domain", "source_value"])
        unused = found[~found["concept_id"].isin(used["concept_id"][used["source_value"].isna()])]
        found = pd.concat([used.merge(described, how="left", on="concept_id"), unused])
    found = found.reindex(columns=list(COLUMNS))
    found = found.fillna({"people": 0, "records": 0, "standard": False}).astype(COLUMNS)
    order = ["people", "standard", "length", "concept_id", "source_value"]
    found = found.assign(length=found["name"].str.len())
    found = found.sort_values(order, ascending=[False, False, True, True, True], ignore_index=True)
    return found[list(COLUMNS)]
