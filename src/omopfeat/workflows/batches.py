"""Working through a population a part at a time, in bounded memory."""

import datetime
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from omopfeat.cdm.reader import Cdm, open_cdm
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.warehouse import Warehouse
from omopfeat.warehouse.limits import limited

DUCKDB_MEGABYTES = 150  # for each thread


def in_batches(cdm: Cdm, rows: pd.DataFrame, size: int, title: str) -> Iterator[pd.DataFrame]:
    """What the work on each batch finds is told once, at the end, with the counts added up."""
    starts = range(0, len(rows), size)
    counts: Counter[Finding] = Counter()
    with step(title, len(starts)) as advance:
        for start in starts:
            known = len(cdm.findings)
            yield rows.iloc[start : start + size]
            for finding in cdm.findings[known:]:
                counts[replace(finding, count=None)] += finding.count or 0
            del cdm.findings[known:]
            advance()
    for finding, count in counts.items():
        cdm.note(replace(finding, count=count or None))


@contextmanager
def open_for_scoring(warehouse: Warehouse, as_of: datetime.date | None = None) -> Iterator[Cdm]:
    """`open_cdm`, with a bound on DuckDB, which otherwise keeps all that it reads."""
    with open_cdm(warehouse, as_of) as cdm:
        threads = max(cdm.session.workers, 4)
        with limited(cdm.session, DUCKDB_MEGABYTES * threads, threads):
            yield cdm
