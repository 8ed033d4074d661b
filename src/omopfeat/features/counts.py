"""Each entry's concepts, counted in the database with one scan of each table for all windows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from omopfeat.cdm import vocabulary
from omopfeat.cdm.codesets import Matched
from omopfeat.cdm.domains import LEVELS, Domain
from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import Cdm
from omopfeat.features import assembly
from omopfeat.features.matrix import COLUMN_TYPES, FeatureMatrix
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study.windows import Spans, Window
from omopfeat.warehouse import Lookup, Query, concurrently

CHUNK_ENTRIES = 5_000
"""Few enough that a chunk's hash tables and arrays stay in the processor's cache."""
SCANNING_CHUNK_ENTRIES = 100_000
"""Where each chunk costs a scan of a whole table, only memory limits its size."""
LEVEL_NAMES = {flags[0]: name for name, flags in LEVELS.items()}


@dataclass(frozen=True)
class Counting:
    """What to count. `only` limits each domain to some concepts."""

    domains: Sequence[Domain]
    windows: Mapping[str, Window]
    count: str
    excluded: Mapping[Domain, Matched]
    ranges: pd.DataFrame | None = None
    only: Mapping[str, Sequence[int]] | None = None

    @property
    def spans(self) -> Spans:
        return Spans.of(self.windows.values())

    def columns(self, domain: Domain) -> dict[str, str]:
        """The columns of a domain's query, with their widths."""
        level = {"level": "i8"} if domain.has_levels else {}
        days = {"days": "i4"} if self.count == "days" else {}
        return {"concept_id": "i8", **level, "span": "i4", **days, "records": "i4"}

    def query(self, cdm: Cdm, domain: Domain, entries: Mapping[str, pa.Table]) -> Query:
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
        return cdm.query(
            "features/counts.sql",
            given,
            domain=domain,
            events=cdm.events(domain, *needed),
            columns=self.columns(domain),
            spans=self.spans,
            levels=LEVELS,
            excluded=self.excluded.get(domain),
            only=None if self.only is None else self.only[domain.name],
            with_ranges=with_ranges,
            # Entry by entry, the ranges would be read again for each.
            indexed=cdm.lookup(domain) is Lookup.INDEX and not with_ranges,
        )


def count_concepts(cdm: Cdm, rows: pd.DataFrame, counting: Counting) -> dict[str, FeatureMatrix]:
    """A matrix for each window, with a column for every concept and level that occurs in it."""
    bounds = _chunk_bounds(cdm, counting.domains, len(rows))
    tallies: list[tuple[str, int, int]] = []

    def fetch(domain: Domain, entries: Mapping[str, pa.Table]) -> assembly.Counts:
        query = counting.query(cdm, domain, entries)
        counts = cdm.session.fetch_counts(query, counting.columns(domain))
        records = counts.pop("records")
        unmapped = counts["concept_id"] == 0
        tallies.append((domain.name, int(records[unmapped].sum()), int(records.sum())))
        # Concept 0 is no feature. As zeros, its counts fall out of the matrices.
        return counts | {"value": np.where(unmapped, 0, counts.get("days", records))}

    def count(chunk: tuple[int, int]) -> assembly.Chunk:
        entries = given_entries(rows.iloc[slice(*chunk)])
        sources = [fetch(domain, entries) for domain in counting.domains]
        summed = assembly.sum_spans(sources, chunk[1] - chunk[0], counting.spans)
        advance()
        return summed

    def finish(position: int) -> FeatureMatrix:
        parts = [chunk.matrices[position] for chunk in chunks]
        matrix, used = assembly.stack(parts, places, len(features))
        if counting.count == "present":
            matrix.data.fill(1)
        return FeatureMatrix(matrix, rows, columns[used].reset_index(drop=True))

    with step("Counting concepts", len(bounds)) as advance:
        chunks = concurrently(cdm.session, count, bounds)
        features, places = assembly.all_features(chunks)
        columns = _describe(cdm, counting.domains, features)
        matrices = concurrently(cdm.session, finish, range(len(counting.windows)))
    _report_unmapped(cdm, counting.domains, tallies)
    return dict(zip(counting.windows, matrices, strict=True))


def _chunk_bounds(cdm: Cdm, domains: Sequence[Domain], entries: int) -> list[tuple[int, int]]:
    scans = Lookup.SCAN in [cdm.lookup(domain) for domain in domains]
    rounds = entries / (SCANNING_CHUNK_ENTRIES if scans else CHUNK_ENTRIES) / cdm.session.workers
    chunks = min(math.ceil(rounds) * cdm.session.workers, math.ceil(entries / 500))
    return list(pairwise(entries * part // chunks for part in range(chunks + 1)))


def _describe(cdm: Cdm, domains: Sequence[Domain], features: NDArray[np.int64]) -> pd.DataFrame:
    source, concept, level = (pd.Series(column) for column in features.T)
    known = vocabulary.describe(cdm, np.unique(features[:, 1:]))["name"]
    key = concept.astype("str")
    level_key = level.map(LEVEL_NAMES).astype("str").fillna(level.astype("str")).mask(level == 0)
    level_name = level.map(LEVEL_NAMES).astype("str").fillna(level.map(known)).fillna(level_key)
    name = concept.map(known).astype("str").fillna(key)
    columns = {
        "domain": source.map(dict(enumerate(domain.name for domain in domains))),
        "key": key,
        "concept_id": concept,
        "level": level_key,
        "name": name.mask(level != 0, name + ": " + level_name.astype("str")),
    }
    return pd.DataFrame(columns).astype(COLUMN_TYPES)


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
