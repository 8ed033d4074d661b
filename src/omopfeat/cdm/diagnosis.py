"""The checks of a CDM. Each notes what it finds, with what to do about it."""

from typing import Any

import pandas as pd

from omopfeat.cdm import profile, vocabulary
from omopfeat.cdm.codings import ICD_SOURCE_VALUE
from omopfeat.cdm.profile import Sample
from omopfeat.cdm.reader import Cdm
from omopfeat.findings import Finding
from omopfeat.study.domains import DOMAINS

MUCH_UNMAPPED = 0.05
MANY_ROWS = 5_000_000
FEW_RANGES = 0.5
TABLES = {
    "person": ("person_id", ""),
    "observation_period": ("person_id", "observed time and follow-up are unknown"),
    **{domain.table: ("person_id", "") for domain in DOMAINS.values()},
    "concept": ("concept_id", "features have no names, and codes match by source value alone"),
    "concept_ancestor": ("ancestor_concept_id", "a concept matches without its descendants"),
    "concept_relationship": ("concept_id_1", 'ICD codes cannot go through "Maps to"'),
}
"""The tables that omopfeat reads: the column it looks rows up by, and the cost of having none."""

ODD_PERIODS = {
    "without": "{count} people have no observation period. cohort.observed_before, observed_after "
    "and label.require_follow_up leave them out.",
    "orphaned": "{count} observation periods belong to no one in person. A cohort that is built "
    "on them leaves them out.",
    "reversed": "{count} observation periods lack a date or end before they start, and hold no "
    "index date. Have the ETL mend them.",
    "overlapping": "{count} observation periods overlap an earlier one, so observed time can be "
    "too short. Have the ETL merge them.",
    "future": "{count} observation periods end in the future. Unless dates are shifted on "
    "purpose, follow-up is overstated: have the ETL end them at the extract's date.",
}


def cdm_version(cdm: Cdm) -> str:
    """The version that `cdm_source` states, or else the one that the columns suggest."""
    if stated := vocabulary.versions(cdm)["cdm_version"]:
        return stated
    tables = filter(None, map(cdm.find, ("visit_occurrence", "procedure_occurrence")))
    columns = {column for table in tables for column in table.columns}
    is_newer = columns & {"admitted_from_concept_id", "procedure_end_date"}
    return f"not stated; the columns are those of {'5.4' if is_newer else '5.3 or earlier'}"


def table_sizes(cdm: Cdm, exactly: bool) -> pd.DataFrame:
    """`table`, `rows`, `estimated` and `status`. `cdm` must be a `ReadableCdm`."""
    rows: list[tuple[str, int | None, bool, str]] = []
    for name, (column, cost) in TABLES.items():
        table, whole = cdm.find(name), Cdm.find(cdm, name)
        if whole and column not in whole.columns:
            _warn(cdm, f"{whole} has no column {column}, so it is no OMOP table. Drop or mend it.")
            table = whole = None
        if whole and whole != table:
            hidden = "some columns of " if table else ""
            _warn(
                cdm,
                f"This role may not read {hidden}{whole}, which stops a job that needs it. "
                f"Ask your DBA for: {profile.grant(whole.schema)}",
            )
        if not table:
            rows.append((name, None, False, "no access" if whole else "missing"))
        else:
            count, estimated = profile.count_rows(cdm, table, exactly)
            slow = profile.lacks_index(cdm, name, column)
            rows.append(
                (name, count, estimated, "no index" if slow else "ok" if count else "empty")
            )
            if slow:
                _warn(
                    cdm,
                    f"No index serves {table}.{column}, so each job reads the whole table. Ask "
                    f"your DBA for: CREATE INDEX ON {table.name} ({table.columns[column].name}); "
                    "for a view or a column that is not an integer, index the value as BIGINT in "
                    "the table behind it.",
                )
            elif column == "person_id" and count > MANY_ROWS and profile.is_unsorted(cdm, name):
                _warn(
                    cdm,
                    f"{table} is not sorted by person_id, so every batch of people reads all of "
                    "it. `omopfeat load` sorts a table as it loads it.",
                )
        if cost and rows[-1][3] in ("missing", "empty"):
            fix = "Name its schema with --vocab-schema, or load it with `load --vocab`."
            fix = fix if name.startswith("concept") else "Have the ETL fill it."
            _warn(cdm, f"{name} is {rows[-1][3]}, so {cost}. {fix}")
    frame = pd.DataFrame(rows, columns=["table", "rows", "estimated", "status"])
    return frame.astype({"rows": "Int64"})


def domain_counts(cdm: Cdm, sample: Sample) -> pd.DataFrame:
    """For each domain: `records` examined, the `unmapped` share of them, and their `basis`.

    For measurements, `with_range` is the share of numeric results with a range or a flag.
    """
    rows = []
    for domain in cdm.domains():
        found = profile.count_records(cdm, domain, sample)
        if not (records := found["records"]):
            continue
        unmapped = found["unmapped"] / records
        with_range = range_coverage(found) if domain.has_levels else None
        rows.append((domain.name, records, unmapped, with_range, found["basis"]))
        if unmapped > MUCH_UNMAPPED:
            _warn(
                cdm,
                f"{unmapped:.0%} of {domain.name} records have concept 0, and give no features. "
                "Have the ETL map them; code sets still find them by source value.",
            )
        if found["undated"]:
            _warn(
                cdm,
                f"{{count}} {domain.name} records of {found['basis']} have no date, and are in "
                "no window. Have the ETL date them.",
                found["undated"],
            )
        if with_range is not None and with_range < FEW_RANGES:
            _warn(
                cdm,
                f"{with_range:.0%} of numeric lab results have a reference range or a flag, so "
                "the rest are neither high nor low. In [features], set "
                'fallback_ranges = "percentile" or name a file of ranges.',
            )
    frame = pd.DataFrame(rows, columns=["domain", "records", "unmapped", "with_range", "basis"])
    return frame.astype({"with_range": float})


def range_coverage(counts: dict[str, Any]) -> float | None:
    return counts["ranged"] / counts["numbers"] if counts["numbers"] else None


def icd_coding(cdm: Cdm, sample: Sample) -> dict[str, Any]:
    """The ICD `vocabularies`, and the conditions that are ICD `by_concept` and `by_value`."""
    names = list(vocabulary.ICD_VOCABULARIES)
    loaded = cdm.fetch("check/icd_vocabularies.sql", vocabularies=names).to_pydict()
    found = profile.count_records(
        cdm,
        DOMAINS["condition"],
        sample,
        "check/icd_records.sql",
        vocabularies=names,
        shape=ICD_SOURCE_VALUE,
    )
    if found["by_value"]:
        message = (
            f"{{count}} conditions of {found['basis']} have an ICD code as their source value "
            "alone. icd9 and icd10 match them; if a V or E code could be of either, add [icd] with "
            "system or changeover."
        )
        cdm.note(Finding("note", "codes", message, found["by_value"]))
    elif not found["by_concept"]:
        route = 'go through "Maps to"' if loaded["concepts"] else "will find nothing"
        message = (
            f"No condition of {found['basis']} has an ICD code, so icd9 and icd10 {route}. Name "
            "codes with concepts or source; `omopfeat concepts` finds them."
        )
        cdm.note(Finding("note", "codes", message))
    return {"vocabularies": dict(zip(*loaded.values(), strict=True)), **found}


def odd_periods(cdm: Cdm, sample: Sample) -> dict[str, int]:
    """A count for each key of `ODD_PERIODS`; empty without the table."""
    if not cdm.find("observation_period"):
        return {}
    counts: dict[str, int] = cdm.fetch("check/periods.sql", step=sample.step).to_pylist()[0]
    for oddity, count in counts.items():
        if count:
            _warn(cdm, f"In {sample}: " * (sample.step > 1) + ODD_PERIODS[oddity], count)
    return counts


def _warn(cdm: Cdm, message: str, count: int | None = None) -> None:
    cdm.note(Finding("warning", "data", message, count))
