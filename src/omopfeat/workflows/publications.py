"""`publications` and `rollback`: the history of published cohorts, and going back in it."""

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.results import history
from omopfeat.results.history import Record
from omopfeat.results.publishing import Publication, Target, opened
from omopfeat.results.store import reading
from omopfeat.warehouse import Warehouse

KEY = ["cohort_definition_id", "version"]


def publications(warehouse: Warehouse, cohort_id: int | None = None) -> pd.DataFrame:
    """One row for each publication that is kept, oldest first. `current` marks those in force."""
    with reading(warehouse) as store:
        rows = pd.DataFrame(columns=KEY) if store is None else history.table(store)
    if cohort_id is not None:
        rows = rows[rows["cohort_definition_id"].isin([cohort_id])]
    rows = rows.sort_values(KEY, ignore_index=True)
    return rows.assign(current=~rows.duplicated("cohort_definition_id", keep="last"))


def rollback(
    warehouse: Warehouse, cohort_id: int, to: int | None = None, *, dry_run: bool = False
) -> Publication:
    """Publish an earlier version again, as a new one. By default, go one step further back."""
    target = Target(cohort_id, dry_run=dry_run or history.is_unmade(warehouse))
    with opened(warehouse, target) as (store, slot):
        if store is None or slot.last is None:
            raise InputError(f"Cohort {cohort_id} was never published. Check --cohort-id.")
        earlier = _earlier(slot.records, cohort_id, to)
        cohort = history.kept(store, "cohort_history", cohort_id, earlier)
        about = earlier | {"action": "rollback", "overridden": None}
        cohort = cohort.sort_values(history.PERIOD, ignore_index=True)
        result = slot.next(about, cohort, "rolled_back")
        if dry_run:
            return result
        if earlier["rows_version"] == slot.last["rows_version"] and slot.is_intact:
            return slot.leave(store, slot.last, result)
        slot.put(store, result.record)
        return result


def _earlier(records: list[Record], cohort_id: int, to: int | None) -> Record:
    if to is None:
        # Counting from the rows in force makes a second rollback go on, and not undo the first.
        found = [record for record in records if record["version"] < records[-1]["rows_version"]]
    else:
        found = [record for record in records if record["version"] == to]
    if not found:
        wanted = "earlier version" if to is None else f"version {to}"
        raise InputError(
            f"Cohort {cohort_id} has no {wanted} in its history, which holds versions "
            f"{records[0]['version']} to {records[-1]['version']}. Choose one with --to."
        )
    return found[-1]
