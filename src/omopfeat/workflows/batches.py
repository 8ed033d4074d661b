"""Working through a population a part at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from omopfeat.cdm.reader import Cdm
from omopfeat.findings import Finding
from omopfeat.progress import step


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
