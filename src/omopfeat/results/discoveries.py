"""A discovery's results, as they are stored and read back."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from omopfeat.discovery.patwas import FIGURES, PATTERN_COLUMNS
from omopfeat.discovery.prediction import SUMMARY_COLUMNS
from omopfeat.errors import InputError
from omopfeat.features.matrix import COLUMN_TYPES
from omopfeat.findings import Finding
from omopfeat.results.runs import finding_rows, from_finding_rows, from_heading, heading
from omopfeat.results.store import reading, records, writing
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse

TABLES = {
    "attrition": {"step": "int64", "reason": "str", "removed": "int64", "remaining": "int64"},
    "patterns": PATTERN_COLUMNS,
    "codes": COLUMN_TYPES | FIGURES,
    "prediction": SUMMARY_COLUMNS,
}
"""Each DataFrame of a `Discovered`, and the types of its columns."""
COUNTS = ("people", "cases", "notes", "tests")


@dataclass(frozen=True, eq=False, repr=False)
class Discovered:
    """What `discover` found. docs/discovery.md describes each table."""

    discovery_id: int
    study: Study
    provenance: dict[str, Any]
    findings: list[Finding]
    people: int
    cases: int | None
    """None for a numeric outcome."""
    notes: int
    tests: int
    """How many distinct tests of patterns were made."""
    attrition: pd.DataFrame
    patterns: pd.DataFrame
    codes: pd.DataFrame
    prediction: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Discovery {self.discovery_id} of {self.study.name!r}, with {', '.join(TABLES)}>"


def shaped(name: str, table: pd.DataFrame | None = None) -> pd.DataFrame:
    """A table with exactly the columns and types of one of `TABLES`, or an empty one."""
    table = pd.DataFrame() if table is None else table
    return table.reindex(columns=[*TABLES[name]]).astype(TABLES[name])


def _stored_name(name: str) -> str:
    return f"discovery_{name.removesuffix('s')}"


def store_discovery(warehouse: Warehouse, found: Discovered) -> int:
    """Store a discovery under a new id, in one transaction."""
    counts = {name: getattr(found, name) for name in COUNTS}
    row = pd.DataFrame([heading(found.study, found.provenance) | counts]).astype({"cases": "Int64"})
    tables = {name: getattr(found, name) for name in TABLES}
    with writing(warehouse) as store:
        number = store.next_id("discovery", "discovery_id")
        store.add("discovery", row, discovery_id=number)
        for name, table in (tables | {"findings": finding_rows(found.findings)}).items():
            store.add_in_order(_stored_name(name), table, discovery_id=number)
    return number


def read_discovery(discovery_id: int, warehouse: Warehouse) -> Discovered:
    """A stored discovery, as `discover` returned it."""
    with reading(warehouse) as store:
        if store is None or (row := store.read("discovery", discovery_id=discovery_id)).empty:
            raise InputError(
                f"There is no discovery {discovery_id}. The table omopfeat_discovery lists them."
            )
        tables = {
            name: store.read(_stored_name(name), discovery_id=discovery_id)
            for name in (*TABLES, "findings")
        }
    [summary] = records(row)
    return Discovered(
        discovery_id,
        *from_heading(summary),
        from_finding_rows(tables.pop("findings")),
        *(summary[name] for name in COUNTS),
        **{name: shaped(name, table) for name, table in tables.items()},
    )
