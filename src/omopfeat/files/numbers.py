"""Ids, record numbers and measurements from the text of cells."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.files.column import CellError, Column

EXACT_DIGITS = 15  # all that a spreadsheet keeps of a number

_ROUNDED = (
    "The digits are lost: export the ids again from their source, and either do not open the "
    "file in a spreadsheet or import this column as text."
)
_SCIENTIFIC = r"^[+-]?\d([.,]\d+)?[eE]\+\d+$|^[+-]?\d[.,]\d+[eE]\d+$"
_LONG_FLOAT = r"^[+-]?\d{16,}[.,]0+$"
# `load` runs the public patterns in RE2, which has no lookaround or backreference.
# R writes 100000 as 1e+05. A rounded id has more digits than this, or a capital E.
ROUND_NUMBER = r"^\d(\.\d\d?)?e\+(0[5-9]|1[0-4])$"
GROUP_MARKS = " \u00a0\u202f\u2009'\u2019"
SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{GROUP_MARKS}]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def to_ids(column: Column) -> pa.Array:
    """Signed 64-bit integers, exactly as written."""
    column = _unrounded(column)
    plain = column.matching(r"^-?\d{1,18}$|^-?[1-8]\d{18}$")
    rest = column.with_cells(pc.if_else(plain, None, column.cells))
    # In a column of whole numbers, 1.234 shows that the point groups thousands.
    grouping = {
        mark
        for mark in ".,"
        if pc.any(rest.matching(rf"^-?\d{{1,3}}[{mark}]\d{{3}}([{mark}]\d{{3}})+$")).as_py()
        or pc.any(rest.matching(rf"^-?\d{{1,3}}[{mark}]([1-9]\d\d|0[1-9]\d|00[1-9])$")).as_py()
    }

    def parse(text: str) -> int:
        whole = {n for n in _readings(text).values() if n == n.to_integral_value()}
        if not whole or "e" in text.lower():
            raise CellError("is not a whole number. Correct the cell, or remove the row.")
        if len(whole) > 1 and text[-4] not in grouping:
            raise CellError("can be read in two ways. Write ids as plain digits.")
        if not -(2**63) <= (number := int(max(whole, key=abs))) < 2**63:
            raise CellError("does not fit in a 64-bit id. Check that this is the right column.")
        return number

    ids = pc.coalesce(
        pc.if_else(plain, column.cells, None).cast(pa.int64()), rest.convert(parse, pa.int64())
    )
    refuse_zeroed(column, ids.cast(pa.string()))
    return ids


def to_record_numbers(column: Column) -> pa.Array:
    """Identifiers that are text, and keep their letters and leading zeros."""
    column = _unrounded(column)
    refuse_zeroed(column, column.cells)
    return column.cells


def without_zero_fraction(cells: pa.Array) -> pa.Array:
    """Whole numbers that passed through a float: 1.0 and 1E+00 as 1."""
    if not pc.any(pc.or_(pc.ends_with(cells, ".0"), pc.ends_with(cells, "+00"))).as_py():
        return cells
    return pc.replace_substring_regex(cells, r"^(-?(?:0|[1-9]\d*))(\.0|(\.0+)?[eE]\+00)$", r"\1")


def to_numbers(column: Column, decimal_marks: Callable[[str], set[str]]) -> pa.Array:
    """Floats. `decimal_marks` gets the mark in the likes of 1,500, and says what the file uses."""

    def parse(text: str) -> float:
        readings = _readings(text)
        if not readings or not all(map(math.isfinite, readings.values())):
            raise CellError("is not a number. Write the number alone, or leave the cell blank.")
        if len(set(readings.values())) == 1:
            return float(next(iter(readings.values())))
        if "e" in text.lower() and "." in text:
            return float(readings["."])
        if len(marks := decimal_marks("." if "." in text else ",")) == 1:
            return float(readings[min(marks)])
        small, large = sorted(readings.values(), key=abs)
        raise CellError(f"is either {large} or a fraction. Write {large}, or add a zero: {small}0.")

    return column.convert(parse, pa.float64())


def decimal_marks_in(column: Column) -> set[str]:
    """The marks that some cell uses in a way that cannot be grouping thousands."""
    return {
        mark
        for mark in ".,"
        if pc.any(
            column.matching(rf"^-?(\d+[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+)$")
        ).as_py()
    }


def _readings(text: str) -> dict[str, Decimal]:
    """The value under each decimal mark that makes `text` a number."""
    text = text.replace("\u2212", "-")
    return {
        mark: Decimal(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
        for mark, spelling in SPELLINGS.items()
        if len(text) < 100 and spelling.fullmatch(text)
    }


def _unrounded(column: Column) -> Column:
    if pc.all(pc.ascii_is_decimal(pc.replace_substring(column.cells, "-", ""))).as_py():
        return column  # the usual case, spared the patterns
    column = column.without_missing()

    def spell_out(text: str) -> str:
        if not re.match(ROUND_NUMBER, text):
            raise CellError(f"is an id that has been rounded. {_ROUNDED}")
        return str(int(Decimal(text)))

    suspect = column.matching(f"{_SCIENTIFIC}|{_LONG_FLOAT}")
    mended = column.with_cells(pc.if_else(suspect, column.cells, None)).convert(
        spell_out, pa.string()
    )
    return column.with_cells(without_zero_fraction(pc.coalesce(mended, column.cells)))


def refuse_zeroed(column: Column, digits: pa.Array) -> None:
    """Refuse long ids that all end in zeros, once there are too many zeros to be chance."""
    long = pc.match_substring_regex(digits, rf"^-?[1-9]\d{{{EXACT_DIGITS},}}$")
    ids = pc.ascii_ltrim(digits.filter(long), "-")
    tails = pc.utf8_slice_codeunits(ids, EXACT_DIGITS)
    if not len(ids) or pc.any(pc.match_substring_regex(tails, "[1-9]")).as_py():
        return
    if sum(len(text) - EXACT_DIGITS for text in pc.unique(ids)[:3].to_pylist()) >= 3:
        raise column.error(
            column.cells.filter(long)[0].as_py(),
            f"has only zeros after its {EXACT_DIGITS}th digit, like every long id here, so a "
            f"spreadsheet has rounded them. {_ROUNDED}",
        )
