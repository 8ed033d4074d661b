"""Each entry's concepts, counted in the database with one scan of each table for all windows."""

import math
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from omopfeat.cdm import vocabulary
from omopfeat.cdm.codesets import Matched
from omopfeat.cdm.concepts import LEVELS
from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import Cdm
from omopfeat.features.assembly import Cells, Chunk
from omopfeat.features.matrix import COLUMN_TYPES, FeatureMatrix, complete, no_features
from omopfeat.features.packing import USUAL_BITS, WORD_BITS, Packing, Rows
from omopfeat.features.scans import Scan, given_links
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study.domains import Domain
from omopfeat.study.windows import Spans, Window
from omopfeat.warehouse import Cluster, Lookup, Query, concurrently
from omopfeat.warehouse.limits import limited

CHUNK_ENTRIES = 10_000
"""Enough to outweigh the cost of a query, and few enough to keep its hash table in cache."""
SMALLEST_CHUNK = CHUNK_ENTRIES
SMALLEST_INDEXED_CHUNK = 500
"""Only an index makes it worth splitting a small cohort among the workers."""
SCANNING_CHUNK_ENTRIES = 100_000
"""Where each chunk costs a scan of a whole table, only memory limits its size."""
LEVEL_NAMES = {flags[0]: name for name, flags in LEVELS.items()}

Given = Mapping[str, pa.Table]


@dataclass(frozen=True)
class Counting:
    """What to count."""

    domains: Sequence[Domain]
    """Those whose plain concepts are features."""
    windows: Mapping[str, Window]
    count: str
    excluded: Mapping[Domain, Matched]
    ranges: pd.DataFrame | None = None
    tables: Sequence[Domain] = ()
    """All of the study's domains, which roll-ups, the grid and divisors read."""
    rollups: Sequence[str] = ()
    grid: bool = False
    related: frozenset[int] | None = None
    """The concepts that the ontology filter keeps."""
    only: Mapping[str, Sequence[int]] | None = None
    """The plain concepts that a model takes from each domain."""
    wanted: Sequence[tuple[str, str]] | None = None
    """The domain and key of each of a model's features."""

    @property
    def spans(self) -> Spans:
        return Spans.of(self.windows.values())

    def concept_query(self, cdm: Cdm, domain: Domain, entries: Given, packing: Packing) -> Query:
        """features/counts.sql for a domain's own concepts."""
        with_ranges = domain.has_levels and self.ranges is not None
        given = dict(entries)
        needed = []
        if domain.has_levels:
            needed += ["value_as_number", "value_as_concept_id", "range_low", "range_high"]
        if with_ranges:
            needed += ["unit_concept_id", "unit_source_value"]
            given["ranges"] = pa.Table.from_pandas(self.ranges, preserve_index=False)
        if domain in self.excluded:
            needed += ["source_concept_id", "source_value", "value_as_number"]
        return self._query(
            cdm,
            given,
            packing,
            domain.has_levels,
            scans=(),
            domain=domain,
            events=cdm.events(domain, *needed),
            levels=LEVELS,
            excluded=self.excluded.get(domain),
            only=None if self.only is None else self.only[domain.name],
            with_ranges=with_ranges,
            # Entry by entry, the ranges would be read again for each.
            indexed=not with_ranges and _has_index(cdm, domain),
        )

    def linked_queries(
        self, cdm: Cdm, scans: Sequence[Scan], entries: Given, packing: Packing
    ) -> list[Query]:
        """features/counts.sql for the features that the scans link records to."""
        # Tables that share no feature are counted apart, which keeps the hash tables small.
        shared = [scan for scan in scans if scan.spans_tables]
        groups = [[scan] for scan in scans if not scan.spans_tables] + ([shared] if shared else [])
        # Not indexed: entry by entry, the links would be read again for each.
        return [
            self._query(
                cdm, {**entries, **given_links(group)}, packing, False, scans=group, indexed=False
            )
            for group in groups
        ]

    def _query(
        self, cdm: Cdm, given: Given, packing: Packing, has_levels: bool, **values: Any
    ) -> Query:
        columns = {
            "concept_id": "i8",
            **({"level": "i8"} if has_levels else {}),
            **(dict.fromkeys(packing.words, "f8") or {"total": "i4"}),
            **({"records": "i4"} if self.count == "days" else {}),
        }
        values |= {"packing": packing, "by_day": self.count == "days", "spans": self.spans}
        return cdm.query("features/counts.sql", given, columns=columns, **values)


def count_concepts(cdm: Cdm, rows: pd.DataFrame, counting: Counting) -> dict[str, FeatureMatrix]:
    """A matrix for each window, with a column for every concept and level that occurs in it."""
    tallies: list[tuple[str, int, int]] = []

    def queries(entries: Given, packing: Packing) -> list[Query]:
        return [
            counting.concept_query(cdm, domain, entries, packing) for domain in counting.domains
        ]

    def tally(sources: Sequence[Rows]) -> None:
        for domain, source in zip(counting.domains, sources, strict=True):
            records = source.get("records", source["total"])
            unmapped = records[source["concept_id"] == 0]
            tallies.append((domain.name, int(unmapped.sum()), int(records.sum())))

    bounds = chunk_bounds(cdm, counting.domains, len(rows))
    with step("Counting concepts", len(bounds)) as advance:
        cells = _count(cdm, rows, counting, bounds, queries, advance, tally)
        columns = _describe(cdm, counting.domains, cells.features)
        matrices = _matrices(cdm, rows, counting, cells, columns)
    _report_unmapped(cdm, counting.domains, tallies)
    return matrices


def count_linked(
    cdm: Cdm,
    rows: pd.DataFrame,
    counting: Counting,
    scans: Sequence[Scan],
    features: pd.DataFrame,
    title: str,
) -> dict[str, FeatureMatrix]:
    """The same for the `features` that the scans link records to, indexed by their numbers."""
    if not scans:
        return dict.fromkeys(counting.windows, no_features(rows))
    queries = partial(counting.linked_queries, cdm, scans)
    bounds = chunk_bounds(cdm, [scan.domain for scan in scans], len(rows))
    with step(title, len(bounds)) as advance:
        cells = _count(cdm, rows, counting, bounds, queries, advance)
        return _matrices(cdm, rows, counting, cells, features.loc[cells.features[:, 1]])


def _count(
    cdm: Cdm,
    rows: pd.DataFrame,
    counting: Counting,
    bounds: Sequence[tuple[int, int]],
    queries: Callable[[Given, Packing], list[Query]],
    advance: Callable[[], None],
    tally: Callable[[Sequence[Rows]], None] = lambda _: None,
) -> Cells:
    def count(chunk: tuple[int, int]) -> Chunk:
        entries = given_entries(rows.iloc[slice(*chunk)])["entries"]
        first_tries = queries({"entries": entries}, usual)

        def fetch(number: int) -> Rows:
            found = session.fetch_counts(first_tries[number])
            if not len(large := usual.overflowing(found)):
                return usual.unpack(found)
            again = queries({"entries": entries.take(large)}, wide)[number]
            recounted = wide.unpack(session.fetch_counts(again))
            fits = ~np.isin(found["entry"], large)
            found = usual.unpack({name: column[fits] for name, column in found.items()})
            return {name: np.concatenate([found[name], recounted[name]]) for name in found}

        # A lone chunk leaves the other workers free for its queries.
        each = partial(concurrently, session) if len(bounds) == 1 else map
        sources = list(each(fetch, range(len(first_tries))))
        tally(sources)
        advance()
        return Chunk.of(sources, len(entries), usual)

    session = cdm.session
    usual, wide = (Packing.of(counting.spans, bits) for bits in (USUAL_BITS, WORD_BITS))
    # Each worker runs its own query, so DuckDB's threads add only overhead on the cores they fill.
    spare_cores = max((os.cpu_count() or 1) - session.workers, 0)
    is_busy = len(bounds) > session.workers > 1
    with limited(session, None, 1 + spare_cores) if is_busy else nullcontext():
        return Cells(concurrently(session, count, bounds))


def _matrices(
    cdm: Cdm, rows: pd.DataFrame, counting: Counting, cells: Cells, columns: pd.DataFrame
) -> dict[str, FeatureMatrix]:
    def finish(window: int) -> FeatureMatrix:
        matrix, used = cells.matrix(window)
        if counting.count == "present":
            matrix.data.fill(1)
        return FeatureMatrix(matrix, rows, columns[used].reset_index(drop=True))

    matrices = concurrently(cdm.session, finish, range(len(counting.windows)))
    return dict(zip(counting.windows, matrices, strict=True))


def chunk_bounds(cdm: Cdm, domains: Sequence[Domain], entries: int) -> list[tuple[int, int]]:
    workers, smallest = cdm.session.workers, SMALLEST_CHUNK
    if any(_has_index(cdm, domain) for domain in domains):
        smallest = min(smallest, SMALLEST_INDEXED_CHUNK)
    size = CHUNK_ENTRIES
    if isinstance(cdm.session, Cluster) or (entries > size and is_scanned(cdm, domains)):
        size = SCANNING_CHUNK_ENTRIES
        if cdm.session.engine != "postgres":  # one query fills the cores
            workers = 1
    chunks = min(math.ceil(entries / size / workers) * workers, math.ceil(entries / smallest))
    return list(pairwise(entries * part // chunks for part in range(chunks + 1)))


def is_scanned(cdm: Cdm, domains: Sequence[Domain]) -> bool:
    """Whether each chunk of entries costs a scan of some whole table."""
    return Lookup.SCAN in map(cdm.lookup, domains)


def _has_index(cdm: Cdm, domain: Domain) -> bool:
    # No other engine uses one, so the others are spared the question.
    return cdm.session.engine == "postgres" and cdm.lookup(domain) is Lookup.INDEX


def _describe(cdm: Cdm, domains: Sequence[Domain], features: NDArray[np.int64]) -> pd.DataFrame:
    source, concept, level = features.T
    ids, place = np.unique(features[:, 1:], return_inverse=True)
    keys = pa.array(ids).cast(pa.string())
    names = pc.coalesce(vocabulary.names(cdm, ids), keys)
    at_concept, at_level = place.T
    flag = pa.array(LEVEL_NAMES.values()).take(pc.index_in(level, pa.array(LEVEL_NAMES.keys())))
    at_level = pa.array(at_level, mask=level == 0)
    level_name = pc.coalesce(flag, names.take(at_level))
    columns = {
        "domain": pa.array([domain.name for domain in domains]).take(source),
        "key": keys.take(at_concept),
        "concept_id": concept,
        "level": pc.coalesce(flag, keys.take(at_level)),
        "name": pc.binary_join_element_wise(
            names.take(at_concept), level_name, ": ", null_handling="skip"
        ),
    }
    return complete(pd.DataFrame({n: pd.array(columns[n], t) for n, t in COLUMN_TYPES.items()}))


def _report_unmapped(
    cdm: Cdm, domains: Sequence[Domain], tallies: Sequence[tuple[str, int, int]]
) -> None:
    unmapped: Counter[str] = Counter()
    records: Counter[str] = Counter()
    for name, without_concept, total in tallies:
        unmapped[name] += without_concept
        records[name] += total
    for name in (domain.name for domain in domains if unmapped[domain.name]):
        share = unmapped[name] / records[name]
        message = (
            f"{share:.1%} of the {name} records in the windows are unmapped (concept 0), "
            "and are no features."
        )
        cdm.note(Finding("warning" if share >= 0.2 else "note", "data", message))
