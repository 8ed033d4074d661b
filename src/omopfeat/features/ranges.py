"""Reference ranges for the measurements that were recorded without one."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from omopfeat.cdm.people import among
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.features.learned import Learned
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study.domains import DOMAINS
from omopfeat.study.features import Features

KEY = ["concept_id", "unit_concept_id", "unit"]
TYPES = dict(zip(KEY, ("int64", "int64", "str"), strict=True)) | {"low": float, "high": float}


def fallback_ranges(cdm: Cdm, settings: Features, learned: Learned) -> pd.DataFrame | None:
    """One range for each test and unit; percentiles are those of the people to learn from.

    Where `unit_concept_id` is 0, `unit` is the unit's text in lower case, or empty for none.
    """
    if settings.fallback_ranges is None:
        return None
    if settings.fallback_ranges == "percentile":
        with step("Finding lab percentiles"):
            values = {"domain": DOMAINS["measurement"], "fewest_people": learned.fewest_people}
            found = among(cdm, learned.people)("features/percentiles.sql", **values)
        ranges = found.to_pandas().astype(TYPES)
        # Engines interpolate differently in the last bit, which could move a value across a bound.
        for bound in ("low", "high"):
            ranges[bound] = [float(f"{value:.14g}") for value in ranges[bound]]
    else:
        ranges = _from_file(cdm, settings.fallback_ranges)
    return ranges.astype(TYPES).sort_values(KEY, ignore_index=True)


def _from_file(cdm: Cdm, path: Path) -> pd.DataFrame:
    from omopfeat.files.ranges import read_ranges

    listed = read_ranges(path)
    names = {name for each in listed for name in (each.test, each.unit) if name}
    found = cdm.fetch(
        "features/range_concepts.sql",
        codes=sorted(name.lower() for name in names if isinstance(name, str)),
        concept_ids=sorted(name for name in names if isinstance(name, int)),
    )
    ids: dict[tuple[str, str], set[int]] = defaultdict(set)
    unit_codes = {}
    for row in found.to_pylist():
        ids[row["domain_id"], row["code"]].add(row["maps_to"] or row["concept_id"])
        if row["domain_id"] == "Unit":
            unit_codes[row["concept_id"]] = row["code"]

    def tests(test: int | str) -> set[int]:
        return {test} if isinstance(test, int) else ids["Measurement", test.lower()]

    def units(unit: int | str | None) -> list[tuple[int, str]]:
        """A unit both as a concept and as text, since a record may have either alone."""
        if not unit:
            return [(0, "")]
        if isinstance(unit, str):
            return [(0, unit.lower()), *((concept, "") for concept in ids["Unit", unit.lower()])]
        return [(unit, ""), *([(0, unit_codes[unit])] if unit_codes.get(unit) else [])]

    rows = {(t, *u, r.low, r.high) for r in listed for t in tests(r.test) for u in units(r.unit)}
    ranges = pd.DataFrame(list(rows), columns=list(TYPES))
    if unknown := sorted({str(each.test) for each in listed if not tests(each.test)}):
        message = f"{path.name}: no measurement concept has the code {', '.join(unknown[:10])}."
        if ranges.empty:
            raise InputError(f"{message} Name the tests by concept_id instead.")
        cdm.note(Finding("warning", "data", message))
    if len(clashes := ranges[ranges.duplicated(KEY)]):
        raise InputError(
            f"{path} gives concept {clashes['concept_id'].min()} two ranges in one unit. Keep one."
        )
    return ranges
