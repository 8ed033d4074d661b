"""APHRODITE's divisors of counts, which make long and short records comparable."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import Cdm
from omopfeat.features.counts import Counting, count_concepts, count_linked
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.features.scans import Scan, given_windows
from omopfeat.findings import Finding

DAYS_A_YEAR = 365.25
SHORTEST_FOLLOW_UP = 30
"""One event in one observed day would otherwise stand for 365 a year."""

Divisors = dict[str, NDArray[np.float64]]


def divisors(
    cdm: Cdm, rows: pd.DataFrame, counting: Counting, by: str, plain: Mapping[str, FeatureMatrix]
) -> Divisors:
    """Each entry's divisor in each window, which does not depend on the features that are kept.

    `plain` has the counts of concepts that `counting` gave, if any.
    """
    if by == "follow_up":
        return _years_observed(cdm, rows, counting)
    if by == "record_days":
        scans = [
            Scan(domain, tuple(filter(None, [counting.excluded.get(domain)])))
            for domain in counting.tables
        ]
        by_day, one = replace(counting, count="days"), pd.DataFrame(index=[1])
        plain = count_linked(cdm, rows, by_day, scans, one, "Counting days with records")
    elif not plain or counting.only is not None:
        plain = count_concepts(cdm, rows, replace(counting, domains=counting.tables, only=None))
    return {name: np.maximum(each.X @ np.ones(each.X.shape[1]), 1) for name, each in plain.items()}


def divide(matrix: FeatureMatrix, divisor: NDArray[np.float64]) -> None:
    """Divide each row in place."""
    matrix.X.data /= np.repeat(divisor.astype(np.float32), np.diff(matrix.X.indptr))


def _years_observed(cdm: Cdm, rows: pd.DataFrame, counting: Counting) -> Divisors:
    cdm.require("observation_period", 'features.normalise = "follow_up"')
    given = given_entries(rows) | given_windows(counting.windows.values())
    entry, window, days = (c.to_numpy() for c in cdm.fetch("features/follow_up.sql", given).columns)
    observed = np.zeros((len(counting.windows), len(rows)))
    observed[window, entry] = days
    years = {}
    for own, (name, (first, last)) in zip(observed, counting.windows.items(), strict=True):
        least = min(SHORTEST_FOLLOW_UP, last - first + 1)
        if short := int((own < least).sum()):
            message = (
                f"{{count}} entries were observed for under {least} days of the window {name!r}. "
                f"Their counts are divided as if by {least} days."
            )
            cdm.note(Finding("warning", "data", message, short))
        years[name] = np.maximum(own, least) / DAYS_A_YEAR
    return years
