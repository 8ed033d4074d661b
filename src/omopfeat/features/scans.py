"""Reading the records of a table as features other than their own concepts."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from omopfeat.cdm.codesets import Matched
from omopfeat.study.domains import Domain
from omopfeat.study.windows import Window

FOREVER = 10_000_000
"""More days than lie between any two dates."""


@dataclass(frozen=True)
class Scan:
    """One table's part in a query, for `macros/scans.sql`.

    `links` leads from a `concept_id`, or from that and a `coding`, to each `feature`, a number
    from 1. Without links, every record is feature 1. The records in `without` are never read.
    """

    domain: Domain
    without: tuple[Matched, ...]
    links: pa.Table | None = None
    changeover: datetime.date | None = None

    @property
    def by_coding(self) -> bool:
        return self.links is not None and "coding" in self.links.column_names

    @property
    def spans_tables(self) -> bool:
        """Whether other tables' records can count towards the same features."""
        return self.links is None or self.by_coding

    @property
    def name(self) -> str:
        return f"{self.domain.name}_{'codings' if self.by_coding else 'concepts'}"

    @property
    def columns(self) -> list[str]:
        """All that a query may read beyond the person, concept and date."""
        exposure = ["drug_exposure_end_date", "days_supply"] if self.domain.name == "drug" else []
        return ["source_concept_id", "source_value", "value_as_number", *exposure]


def given_links(scans: Iterable[Scan]) -> dict[str, pa.Table]:
    return {scan.name: scan.links for scan in scans if scan.links is not None}


def given_windows(windows: Iterable[Window]) -> dict[str, pa.Table]:
    """`window_number` is a window's position."""
    first, last = np.clip(list(windows), -FOREVER, FOREVER).astype(np.int32).T
    number = np.arange(len(first), dtype=np.int32)
    return {"windows": pa.table({"window_number": number, "first_day": first, "last_day": last})}
