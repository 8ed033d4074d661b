"""A user's file of reference ranges, for measurements that were recorded without one."""

from dataclasses import dataclass
from pathlib import Path

from omopfeat.errors import InputError
from omopfeat.files.column import MISSING
from omopfeat.files.tables import Sheet, read_table

MAX_RANGES = 100_000
_TEST_ID, _TEST_CODE = ["concept_id", "measurement_concept_id"], ["code"]
_UNIT_ID, _UNIT_TEXT = ["unit_concept_id"], ["unit", "units"]
_LOW, _HIGH = ["low", "range_low"], ["high", "range_high"]


@dataclass(frozen=True)
class Range:
    """The normal range of a test in one unit. An int is a concept id, and a str is a code."""

    test: int | str
    unit: int | str | None  # None: the measurements that have no unit
    low: float | None
    high: float | None


def read_ranges(path: str | Path) -> list[Range]:
    """One range for each test and unit, in the file's order."""
    # Both bounds and the unit must have a column, or a misspelt header would read as blanks.
    sheet = read_table(path, [_TEST_ID + _TEST_CODE, _UNIT_ID + _UNIT_TEXT, _LOW, _HIGH])
    if not len(sheet):
        raise InputError(f"{path} has no ranges below its header. Add a row for each test.")
    if len(sheet) > MAX_RANGES:
        raise InputError(f"{path} has over {MAX_RANGES:,} ranges. Keep one per test and unit.")
    rows = zip(
        _ids_or_codes(sheet, _TEST_ID, _TEST_CODE),
        _ids_or_codes(sheet, _UNIT_ID, _UNIT_TEXT),
        sheet.numbers(_LOW, beside=[_HIGH]).to_pylist(),
        sheet.numbers(_HIGH, beside=[_LOW]).to_pylist(),
        strict=True,
    )
    found: dict[tuple[int | str, int | str | None], tuple[int, Range]] = {}
    for row, (test, unit, low, high) in enumerate(rows):
        where = sheet.where(row)
        if test is None:
            raise InputError(f"{where} names no test. Give its concept_id or its code.")
        if low is None and high is None:
            raise InputError(f"{where} has no bound. Give low, high or both, or remove the row.")
        if low is not None and high is not None and low > high:
            raise InputError(f"{where}: low ({low:g}) is above high ({high:g}). Correct them.")
        if low == high == 0:
            raise InputError(
                f"{where}: 0 to 0 counts as no range. Remove the row, or leave low blank if any "
                "value above 0 is high."
            )
        entry = Range(test, unit, low, high)
        first, earlier = found.setdefault((test, unit), (row, entry))
        if earlier != entry:
            raise InputError(
                f"{where} gives test {test} in {unit or 'no unit'} another range than "
                f"{sheet.where(first)}. Keep one range for each test and unit."
            )
    return [entry for _, entry in found.values()]


def _ids_or_codes(sheet: Sheet, ids: list[str], codes: list[str]) -> list[int | str | None]:
    """Each row's concept id, or else its text. Concept 0 is the CDM's way to say none."""
    blank = [None] * len(sheet)
    numbers = sheet.ids(ids).to_pylist() if sheet.has(ids) else blank
    texts = sheet.texts(codes).to_pylist() if sheet.has(codes) else blank
    return [
        number or (text if text and text.lower() not in MISSING else None)
        for number, text in zip(numbers, texts, strict=True)
    ]
