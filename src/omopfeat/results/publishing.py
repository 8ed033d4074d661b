"""Replacing a published cohort, in one transaction."""

import datetime
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

import pandas as pd

from omopfeat.errors import InputError, LockError, PublicationRefusedError
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.results import guards, history
from omopfeat.results.cohort_table import CohortTable
from omopfeat.results.destinations import Destinations
from omopfeat.results.history import Record
from omopfeat.results.store import Store, writing
from omopfeat.warehouse import Session, Warehouse

WAIT_SECONDS = 120
IDLE_SECONDS = 600
KEEP = 10
MOST_KEPT = 100_000


@dataclass(frozen=True)
class Target:
    """Where a cohort goes, and on what terms. `cohort_table` and `keep` default to last time's."""

    cohort_id: int
    cohort_table: str | None = None
    keep: int | None = None
    limits: guards.Limits = field(default_factory=guards.Limits)
    force: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        if not -(2**63) <= self.cohort_id < 2**63:
            raise InputError(f"--cohort-id is {self.cohort_id}, and must fit in a BIGINT.")
        if self.keep is not None and not 1 <= self.keep <= MOST_KEPT:
            raise InputError(f"--keep is {self.keep}, and must be from 1 to {MOST_KEPT:,}.")


@dataclass(frozen=True, eq=False)
class Candidate:
    """A cohort that is ready to be published. `about` has its columns of `omopfeat_publication`."""

    about: Record
    cohort: pd.DataFrame
    scores: pd.DataFrame
    drift: pd.DataFrame | None = None
    objections: tuple[str, ...] = ()
    unobserved: int = 0
    """How many flagged entries lie in no observation period."""

    def digest(self) -> str:
        digest = hashlib.sha256(repr(sorted(self.about.items())).encode())
        for table in (self.cohort, self.scores, self.drift):
            if table is not None:
                digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False, repr=False)
class Publication:
    """What a job did. `status` is published, unchanged, rolled_back or dry_run.

    `record` is the row of the history. `changes` has each `subject_id` that enters or leaves.
    `objections` are what --force overrode, or what would refuse the cohort of a dry run.
    """

    cohort_id: int
    status: str
    record: Record
    cohort: pd.DataFrame
    changes: pd.DataFrame
    objections: tuple[str, ...] = ()
    scores: pd.DataFrame | None = None
    drift: pd.DataFrame | None = None
    attrition: pd.DataFrame | None = None
    findings: tuple[Finding, ...] = ()

    def __repr__(self) -> str:
        return f"<Cohort {self.cohort_id} of {self.record['people']:,} people: {self.status}>"


class Slot:
    """One cohort id as a transaction finds it. It refuses rows that omopfeat did not write."""

    def __init__(
        self, store: Store | None, target: Target, warehouse: Warehouse, spark: Session | None
    ) -> None:
        self.target = target
        self.records = history.publications(store, target.cohort_id)
        self.last = self.records[-1] if self.records else None
        self.version: int = self.last["version"] if self.last else 0
        self.keep: int = target.keep or (self.last["keep"] if self.last else KEEP)
        self.members = history.kept(store, "cohort_history", target.cohort_id, self.last)
        self.tables: list[CohortTable] = []
        self.shared: str | None = None
        self.is_intact = True
        """Whether every table still has the last publication's rows. ATLAS deletes some."""
        if store is None:
            return
        before = self.last["cohort_table"] if self.last else None
        places = Destinations(store, warehouse, spark)
        self.tables = places.own(target.cohort_id)
        shared = places.shared(target.cohort_id, target.cohort_table, before, not target.dry_run)
        intact = [table.check_own(self.members) for table in self.tables]
        if shared:
            self.shared = str(shared)
            if not target.dry_run:  # another results schema may have its eye on the same id
                _lock(store, self.shared, target.cohort_id)
            intact.append(shared.check_own(self.members[: None if self.shared == before else 0]))
            self.tables.append(shared)
        self.is_intact = all(intact) and self.shared == before

    def next(self, about: Record, cohort: pd.DataFrame, status: str) -> Publication:
        """What it would be to put this cohort here."""
        old, new = (
            pd.Index(rows["subject_id"].unique(), "int64") for rows in (self.members, cohort)
        )
        moves = {"enters": new.difference(old), "leaves": old.difference(new)}
        changes = [pd.DataFrame({"subject_id": ids, "change": move}) for move, ids in moves.items()]
        record = about | {
            "version": self.version + 1,
            "published_at": pd.Timestamp.now(datetime.UTC).tz_localize(None).floor("s"),
            "people": len(new),
            "entered": len(moves["enters"]),
            "exited": len(moves["leaves"]),
            "cohort_table": self.shared,
            "keep": self.keep,
        }
        status = "dry_run" if self.target.dry_run else status
        return Publication(
            self.target.cohort_id, status, record, cohort, pd.concat(changes, ignore_index=True)
        )

    def put(self, store: Store, record: Record) -> None:
        """Make the rows that are kept under the record's `rows_version` the published ones."""
        cohort_id = self.target.cohort_id
        known = {name: value for name, value in record.items() if value is not None}
        store.add("publication", pd.DataFrame([known]), cohort_definition_id=cohort_id)
        history.prune(store, cohort_id, [*self.records, record], self.keep)
        # Last, since a write to Spark cannot be taken back.
        for table in self.tables:
            table.replace(record["rows_version"])

    def leave(self, store: Store, last: Record, publication: Publication) -> Publication:
        """Keep the cohort that is there. Only a new retention setting changes anything."""
        cohort_id = self.target.cohort_id
        if self.keep != last["keep"]:
            store.execute(
                "publish/set_keep.sql", cohort_id=cohort_id, version=self.version, keep=self.keep
            )
            history.prune(store, cohort_id, self.records, self.keep)
        return replace(publication, status="unchanged", record=last | {"keep": self.keep})


@contextmanager
def opened(warehouse: Warehouse, target: Target) -> Iterator[tuple[Store | None, Slot]]:
    """A transaction that has the cohort id to itself, or only reads if this is a dry run."""
    is_mistyped = history.is_unmade(warehouse) and warehouse.results is warehouse.database
    database = warehouse.database
    with database.writing() if database.engine == "spark" else nullcontext() as spark:
        if target.dry_run or is_mistyped:  # reading says that the file is missing, and makes none
            with history.reading_if_any(warehouse) as store:
                yield store, Slot(store, target, warehouse, spark)
            return
        with writing(warehouse) as store:
            store.execute(
                "publish/time_limits.sql", wait_seconds=WAIT_SECONDS, idle_seconds=IDLE_SECONDS
            )
            _lock(store, f"{store.schema}.omopfeat_cohort", target.cohort_id)
            yield store, Slot(store, target, warehouse, spark)


def _lock(store: Store, table: str, cohort_id: int) -> None:
    store.execute("results/lock.sql", name=f"omopfeat {table} {cohort_id}")


def version_in_force(warehouse: Warehouse, target: Target) -> int:
    """The version that a job sets out to replace. What would stop it at the end stops it here."""
    with opened(warehouse, target) as (_, slot):
        return slot.version


def publish(warehouse: Warehouse, target: Target, candidate: Candidate, over: int) -> Publication:
    """Put a cohort in place of version `over`, which was in force before its data was read."""
    about = candidate.about | {"digest": candidate.digest()}
    with step("Publishing"), opened(warehouse, target) as (store, slot):
        last = slot.last
        about["rows_version"] = slot.version + 1
        result = slot.next(about, candidate.cohort, "published")
        result = replace(result, scores=candidate.scores, drift=candidate.drift)
        is_same = last is not None and last["digest"] == about["digest"]
        objections = () if is_same else tuple(_objections(store, slot, candidate, result.record))
        result = replace(result, objections=objections)
        if store is None or target.dry_run:
            return result
        if last and is_same and slot.is_intact:
            return slot.leave(store, last, result)
        if slot.version != over:
            raise LockError(
                f"Another job published version {slot.version} of cohort {target.cohort_id} while "
                "this one was reading, perhaps from newer data. Nothing was changed; run it again."
            )
        if objections and not target.force:
            raise PublicationRefusedError(
                f"Cohort {target.cohort_id} was left as it is. {' '.join(objections)} Check that "
                "the CDM is fully loaded. --dry-run shows the changes, and --force publishes them."
            )
        record = result.record | {"overridden": " ".join(objections) or None}
        key = {"cohort_definition_id": target.cohort_id, "rows_version": record["rows_version"]}
        parts = (candidate.cohort, candidate.scores, candidate.drift)
        for table, rows in zip(history.KEPT_TABLES, parts, strict=True):
            if rows is not None:
                store.add(table, rows, **key)
        slot.put(store, record)
        return replace(result, record=record)


def _objections(store: Store | None, slot: Slot, new: Candidate, record: Record) -> Iterator[str]:
    last, limits = slot.last, slot.target.limits
    yield from guards.cohort_objections(record, last, limits)
    yield from new.objections
    yield from guards.period_objections(new.unobserved, new.cohort, slot.members, limits)
    if last and new.drift is not None and last["model_digest"] == record["model_digest"]:
        before = history.kept(store, "drift", slot.target.cohort_id, last)
        yield from guards.thinning_objections(new.drift, before, last["entries"], limits)
