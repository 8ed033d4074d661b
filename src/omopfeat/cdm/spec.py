"""The tables, columns and types of the OMOP CDM, as omopfeat writes them.

Real data breaks the specification's limits, so integers have 64 bits, text is unbounded and
nothing is constrained.
"""

import tomllib
from pathlib import Path

import pyarrow as pa

TYPES = {
    "integer": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "text": pa.string(),
}


def fields(columns: str) -> pa.Schema:
    """Read column names in the notation of `spec.toml`."""
    by_ending = {"id": "integer", "date": "date", "datetime": "datetime"}
    return pa.schema(
        (name, TYPES[kind or by_ending.get(name.rpartition("_")[2], "text")])
        for name, _, kind in (column.partition(":") for column in columns.split())
    )


TABLES: dict[str, pa.Schema] = {
    table: fields(columns)
    for table, columns in tomllib.loads(
        Path(__file__).with_suffix(".toml").read_text("utf-8")
    ).items()
}

VOCABULARY_TABLES = (
    "concept",
    "concept_ancestor",
    "concept_class",
    "concept_relationship",
    "concept_synonym",
    "domain",
    "drug_strength",
    "relationship",
    "source_to_concept_map",
    "vocabulary",
)

RENAMED = {
    "admitting_source_concept_id": "admitted_from_concept_id",
    "admitting_source_value": "admitted_from_source_value",
    "discharge_to_concept_id": "discharged_to_concept_id",
    "discharge_to_source_value": "discharged_to_source_value",
    "visit_detail_parent_id": "parent_visit_detail_id",
}
"""Columns of CDM 5.0 to 5.3, and their names in 5.4."""
