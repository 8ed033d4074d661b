"""Dates from the text of cells. A whole column shares one order of day and month."""

import re
from datetime import date, timedelta
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.files.column import CellError, Column

Order = Literal["dmy", "mdy"]
EXCEL_EPOCH = date(1899, 12, 30)

# `load` runs the public patterns in RE2, which has no lookaround or backreference.
# A time of day with its zone, wherever it stands. The date is taken as written.
TIME = (
    r"(?i)(T|,? +(at )?|:)\d{1,2}:\d\d(:\d\d([.,:]\d+)?)?( ?[ap]\.?m\.?)?"
    r"( ?(Z|UTC|[A-Z]{1,3}T))?( ?[+-]\d\d(:?\d\d)?)?"
    r"| \d\d\.\d\d\.\d\d\.\d+( [ap]m)?$"  # Oracle's
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_YEAR_FIRST = re.compile(r"(\d{4})([-/. ]) ?(\d\d?)\2 ?(\d\d?)\.?")
_COMPACT = re.compile(r"(19\d\d|2[0-2]\d\d)(\d\d)(\d\d)(?:t?\d{6}z?|\d{4}|\.0)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?")
_GAP = r"[-/., ]"
_DAY, _NAME, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"(?P<y>\d{4}|\d\d)"
NAMED = (
    re.compile(rf"{_DAY}(?: of )?{_GAP}*{_NAME}{_GAP}*{_YEAR}"),
    re.compile(rf"{_NAME}{_GAP}*{_DAY}{_GAP}+{_YEAR}"),
    re.compile(rf"(?P<y>\d{{4}}){_GAP}*{_NAME}{_GAP}*{_DAY}"),
)
_SERIAL = re.compile(r"(\d{5})(?:[.,]\d+)?")
# 1970 to 2099. Smaller counts of days are more likely SAS's, Stata's or R's, with other epochs.
_SERIALS = range(25_569, 73_051)
_NOT_A_DATE = "is not a date. Write it as YYYY-MM-DD, or leave the cell blank."


def to_dates(
    column: Column, order: Order | None, setting: str, workbook_epoch: date | None
) -> pa.Array:
    """Dates. With no `order`, the column's own values must settle it."""
    column = column.without_missing()
    column = column.with_cells(pc.replace_substring_regex(column.cells, TIME, ""))
    year_last = {text: match for text in column.distinct() if (match := _YEAR_LAST.fullmatch(text))}
    chosen = order or _infer_order(column, year_last, setting)

    def parse(text: str) -> date:
        if text not in year_last:
            return _unambiguous(text, workbook_epoch or EXCEL_EPOCH)
        readings = _readings(year_last[text])
        if chosen in readings:
            return readings[chosen]
        if readings.keys() - {"ymd"}:
            raise CellError(
                f'does not fit {setting} = "{chosen}". Correct the cell or the setting.'
            )
        _full_year(year_last[text][4])
        raise CellError(_NOT_A_DATE)

    dates = column.convert(parse, pa.date32())
    if workbook_epoch and year_last:
        _refuse_half_converted(column, dates, list(year_last))
    return dates


def _infer_order(column: Column, year_last: dict[str, re.Match[str]], setting: str) -> Order:
    readings = {text: _readings(match) for text, match in year_last.items()}
    # Cells that are no dates at all get their own message later.
    readings = {text: found for text, found in readings.items() if found.keys() - {"ymd"}}
    against = {
        order: next((text for text, found in readings.items() if order not in found), "")
        for order in ("dmy", "mdy", "ymd")
    }
    if against["dmy"] and against["mdy"]:
        raise column.error(
            against["mdy"],
            f"has the day first, but {against['dmy']!r} on line {column.line_of(against['dmy'])} "
            "has the month first. Write the dates in one way, best as YYYY-MM-DD.",
        )
    possible = [order for order, text in against.items() if not text]
    for text, found in readings.items():
        if len(dates := sorted({found[order] for order in possible})) > 1:
            raise column.error(
                text,
                f"could be {' or '.join(f'{day.day} {day:%B %Y}' for day in dates)}, and no other "
                f'date in the column tells which. Set {setting} to "dmy" (day first) or "mdy" '
                "(month first), or write the dates as YYYY-MM-DD.",
            )
    return "mdy" if against["dmy"] else "dmy"


def _readings(match: re.Match[str]) -> dict[str, date]:
    """The date under each order that gives one."""
    first, mark, second, last = match.groups()
    orders = {"dmy": (last, second, first), "mdy": (last, first, second)}
    if len(first) == len(last) == 2 and mark != ".":
        orders["ymd"] = (first, second, last)
    found = {}
    for order, parts in orders.items():
        try:
            found[order] = _date(*parts)
        except CellError:
            continue
    return found


def _unambiguous(text: str, epoch: date) -> date:
    text = WEEKDAY.sub("", " ".join(text.lower().split()))
    if match := _YEAR_FIRST.fullmatch(text):
        return _date(match[1], match[3], match[4])
    if match := _COMPACT.fullmatch(text):
        return _date(match[1], match[2], match[3])
    if (match := _SERIAL.fullmatch(text)) and int(match[1]) in _SERIALS:
        return epoch + timedelta(int(match[1]))
    for pattern in NAMED:
        if (match := pattern.fullmatch(text)) and match["m"] in _MONTHS:
            return _date(match["y"], _MONTHS[match["m"]], match["d"])
    raise CellError(_NOT_A_DATE)


def _date(year: str, month: str | int, day: str) -> date:
    try:
        found = date(_full_year(year), int(month), int(day))
    except ValueError:
        raise CellError(_NOT_A_DATE) from None
    if not 1900 <= found.year < 3000:
        raise CellError("is a placeholder or a slip. Correct the year, or leave the cell blank.")
    return found


def _full_year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 4:
        return year
    if year >= 70:
        return 1900 + year
    if 2000 + year <= date.today().year:
        return 2000 + year
    raise CellError(f"could be in 19{digits} or 20{digits}. Write years with four digits.")


def _refuse_half_converted(column: Column, dates: pa.Array, year_last: list[str]) -> None:
    """Given dates in a foreign order, Excel swaps those it can and leaves the rest as text."""
    as_text = pc.is_in(column.cells, pa.array(year_last))
    converted = pc.unique(dates.filter(column.matching(r"^\d{4}-"))).to_pylist()
    if (
        pc.min(pc.day(dates.filter(as_text))).as_py() > 12
        and all(day.day <= 12 for day in converted)
        and any(day.day != day.month for day in converted)
    ):
        raise column.error(
            column.cells.filter(as_text)[0].as_py(),
            "is text, like every date here after the 12th of a month, while the others are date "
            "cells. The spreadsheet has probably swapped day and month in those. Import the "
            "dates again from their source, or if they are right, make every cell a date cell.",
        )
