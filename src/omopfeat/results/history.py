"""The publications that a results schema holds, and the rows that each of them keeps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from omopfeat.results.store import Store, reading, records
from omopfeat.warehouse import Warehouse

Record = dict[str, Any]
"""A row of `omopfeat_publication`, with None for null."""

PERIOD = ["subject_id", "cohort_start_date", "cohort_end_date"]
KEPT_TABLES = ("cohort_history", "score_history", "drift")


def is_unmade(warehouse: Warehouse) -> bool:
    """Whether the results go to a file that does not exist. Writing would make it."""
    path = getattr(warehouse.results, "path", None)
    return path is not None and not path.exists()


@contextmanager
def reading_if_any(warehouse: Warehouse) -> Iterator[Store | None]:
    """`reading`, which also takes a results file that is yet to be made for an empty one."""
    if is_unmade(warehouse) and warehouse.results is not warehouse.database:
        yield None
        return
    with reading(warehouse) as store:
        yield store


def table(store: Store, **where: object) -> pd.DataFrame:
    """Rows of `omopfeat_publication`. A baseline has no run, which must not make floats of ids."""
    return store.read("publication", **where).astype({"run_id": "Int64"})


def publications(store: Store | None, cohort_id: int) -> list[Record]:
    """A cohort's publications, oldest first. The last is the one in force."""
    if store is None:
        return []
    return records(table(store, cohort_definition_id=cohort_id).sort_values("version"))


def kept(store: Store | None, name: str, cohort_id: int, record: Record | None) -> pd.DataFrame:
    """A publication's rows of one of `KEPT_TABLES`. Without a publication, an empty cohort."""
    if store is None or record is None:
        types = dict(zip(PERIOD, ("Int64", "datetime64[s]", "datetime64[s]"), strict=True))
        return pd.DataFrame(columns=PERIOD).astype(types)
    return store.read(name, cohort_definition_id=cohort_id, rows_version=record["rows_version"])


def prune(store: Store, cohort_id: int, history: list[Record], keep: int) -> None:
    """Forget all but the last `keep` publications, and the rows that none of those points at."""
    if len(history) <= keep:
        return
    places = {"publication": "version"} | dict.fromkeys(KEPT_TABLES, "rows_version")
    for name, column in places.items():
        versions = [record[column] for record in history[-keep:]]
        store.execute(
            "publish/forget.sql", table=name, cohort_id=cohort_id, column=column, kept=versions
        )
