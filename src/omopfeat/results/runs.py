"""A run's results, as they are stored and read back."""

import json
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.findings import Finding
from omopfeat.results.store import Store, reading, records, writing
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse

TABLES = {
    "attrition": "attrition",
    "entries": "entry",
    "flags": "flag",
    "models": "model",
    "metrics": "metric",
    "differences": "difference",
    "curves": "curve",
    "predictions": "prediction",
    "importances": "importance",
}
"""Each DataFrame of a `Run`, and the table that holds it."""


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What a run found. docs/results-schema.md describes each table."""

    run_id: int
    study: Study
    provenance: dict[str, Any]
    findings: list[Finding]
    attrition: pd.DataFrame
    entries: pd.DataFrame
    flags: pd.DataFrame
    models: pd.DataFrame
    metrics: pd.DataFrame
    differences: pd.DataFrame
    curves: pd.DataFrame
    predictions: pd.DataFrame
    importances: pd.DataFrame
    model_file: bytes
    """The chosen model, as the contents of `model.omopfeat`."""

    @property
    def chosen(self) -> pd.Series:
        """The chosen model's row of `models`."""
        return self.models[self.models["chosen"]].iloc[0]

    def of_chosen(self, table: pd.DataFrame) -> pd.DataFrame:
        """The chosen model's rows of one of the tables."""
        key = ["method", "window", "variant"]
        return table[(table[key] == self.chosen[key]).all(axis="columns")]

    def __repr__(self) -> str:
        return f"<Run {self.run_id} of {self.study.name!r}, with {', '.join(TABLES)}>"


def check_writable(warehouse: Warehouse) -> None:
    """Fail now, and not after the training, if a run could not be stored."""
    with writing(warehouse) as store:
        store.add("run", pd.DataFrame({"run_id": pd.array([], "int64")}))


def heading(study: Study, provenance: dict[str, Any]) -> dict[str, Any]:
    """The columns that say what was run, when and on what data."""
    return provenance | {
        "name": study.name,
        "study": json.dumps(study.to_dict()),
        "created_at": pd.Timestamp(provenance["created_at"]),
    }


def from_heading(row: dict[str, Any]) -> tuple[Study, dict[str, Any]]:
    provenance = {name: row[name] for name in PROVENANCE}
    provenance["created_at"] = row["created_at"].isoformat()
    return Study.from_dict(json.loads(row["study"])), provenance


def finding_rows(findings: list[Finding]) -> pd.DataFrame:
    rows = pd.DataFrame(map(vars, findings), columns=[f.name for f in fields(Finding)])
    return rows.astype({"count": "Int64"})


def from_finding_rows(rows: pd.DataFrame) -> list[Finding]:
    return [Finding(**row) for row in records(rows)]


def store_run(warehouse: Warehouse, run: Run) -> int:
    """Store a run under a new id, in one transaction."""
    summary = heading(run.study, run.provenance) | {
        "seed": run.study.training.seed,
        "entries": len(run.entries),
        "cases": run.entries["label"].sum(),
    }
    with writing(warehouse) as store:
        run_id = store.next_id("run", "run_id")
        store.add("run", pd.DataFrame([summary]), run_id=run_id)
        store.add("model_file", pd.DataFrame({"content": [run.model_file]}), run_id=run_id)
        store.add_in_order("finding", finding_rows(run.findings), run_id=run_id)
        for name, table in TABLES.items():
            store.add_in_order(table, getattr(run, name), run_id=run_id)
    return run_id


def read_run(run_id: int, warehouse: Warehouse) -> Run:
    """A stored run, as `run` returned it."""
    with reading(warehouse) as store:
        if store is None or (found := store.read("run", run_id=run_id)).empty:
            raise InputError(f"There is no run {run_id}. `omopfeat runs` lists the stored ones.")
        return Run(
            run_id,
            *from_heading(records(found)[0]),
            from_finding_rows(store.read("finding", run_id=run_id)),
            **{name: _plain(store, table, run_id) for name, table in TABLES.items()},
            model_file=store.read("model_file", run_id=run_id)["content"].iloc[0],
        )


def runs(warehouse: Warehouse) -> pd.DataFrame:
    """One row for each stored run, oldest first."""
    with reading(warehouse) as store:
        return (
            pd.DataFrame(columns=["run_id"]) if store is None else store.fetch("results/runs.sql")
        )


PROVENANCE = (
    "created_at",
    "omopfeat_version",
    "cdm_source",
    "cdm_version",
    "cdm_release_date",
    "vocabulary_version",
)
NULLABLE = ("concept_id", "age", "matched_set", "cases_often", "controls_often")


def _plain(store: Store, table: str, run_id: int) -> pd.DataFrame:
    rows = store.read(table, run_id=run_id)
    whole = rows.select_dtypes("integer").columns.difference(NULLABLE)
    return rows.astype(dict.fromkeys(whole, "int64"))
