"""Scoring on a cluster's executors. One probability for each entry comes back, and no counts."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import pandas as pd
import pyarrow as pa

from omopfeat.cdm.reader import Cdm
from omopfeat.errors import OmopfeatError
from omopfeat.features.aligned import entries_having
from omopfeat.features.cells import cell_matrix, cell_queries
from omopfeat.features.plan import Plan
from omopfeat.findings import Finding
from omopfeat.models.fitted import FittedModel
from omopfeat.study import Study
from omopfeat.warehouse import Cluster, Query
from omopfeat.workflows.batches import in_batches

VERSION = version("omopfeat")
FEWEST_ENTRIES = 50_000
"""Fewer are scored sooner by the client than Python starts on the executors."""
JOB_ENTRIES = 1_000_000
"""The client holds and sends this many entries at a time. Each job reads the tables once."""
BATCH_ENTRIES = 10_000
SCORED = pa.schema(
    {"batch": pa.int64(), "probabilities": pa.list_(pa.float64()), "having": pa.list_(pa.int64())}
)


def can_score(cdm: Cdm, study: Study, entries: int) -> bool:
    """Notes are read by the client, and a total needs the counts of every concept there."""
    needs_client = study.reads_notes or study.features.normalise == "total"
    if not isinstance(cdm.session, Cluster) or entries < FEWEST_ENTRIES or needs_client:
        return False
    if fault := _fault(cdm.session):
        message = (
            "The counts were fetched and scored on this machine, because the executors "
            f"{fault}. To score there, give them Python {platform.python_version()} and "
            f"omopfeat {VERSION}."
        )
        cdm.note(Finding("warning", "model", message))
    return not fault


def scored(
    cdm: Cdm, study: Study, rows: pd.DataFrame, plan: Plan, model: FittedModel, owner: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each batch in order: its probabilities, and how many entries have each `owner`."""
    assert isinstance(cdm.session, Cluster)

    def work(cells: pa.Table) -> pa.Table:
        X = cell_matrix(cells, len(model.columns))
        found = [cells["batch"][0].as_py(), model.predict(X), entries_having(X, owner)]
        return pa.table([[each] for each in found], schema=SCORED)

    for entries in in_batches(cdm, rows, JOB_ENTRIES, "Scoring on the executors"):
        queries = cell_queries(cdm, study, entries, plan, model.columns, BATCH_ENTRIES)
        batches = cdm.session.on_executors(queries, "batch", work, SCORED).sort_by("batch")
        for probabilities, having in zip(batches["probabilities"], batches["having"], strict=True):
            yield probabilities.values.to_numpy(), having.values.to_numpy()


def _fault(cluster: Cluster) -> str | None:
    """What keeps the executors from giving the client's answers."""

    def work(_: pa.Table) -> pa.Table:
        # It is sent whole, and so runs where omopfeat is missing.
        return pa.table({"version": [version("omopfeat")]})

    query, result = Query("features/one_batch.sql"), pa.schema({"version": pa.string()})
    try:
        found = cluster.on_executors([query], "batch", work, result)["version"][0].as_py()
    except OmopfeatError:
        return "cannot run omopfeat"
    return None if found == VERSION else f"have omopfeat {found}"
