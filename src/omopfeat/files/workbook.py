"""Excel workbooks."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from omopfeat.errors import InputError
from omopfeat.files.content import MEGABYTE
from omopfeat.files.grid import Grid, Required, Row, build, find_header, no_header
from omopfeat.files.numbers import EXACT_DIGITS

MAX_UNPACKED_BYTES = 1000 * MEGABYTE
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
# openpyxl has no error of its own for damage. XML parsers raise kinds of SyntaxError.
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    RuntimeError,
    zlib.error,
    LookupError,
    OSError,
    SyntaxError,
    TypeError,
    ValueError,
)


def read_workbook(data: bytes, path: Path, required: Required, sheet: str | None) -> Grid:
    """The named sheet, or else the only visible one that has the required columns."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES // MEGABYTE} MB. "
                    "Save the sheet as CSV."
                )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it drops
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
            return _table(book, path, required, sheet)
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not an Excel workbook ({error}). Save it as XLSX or CSV."
        ) from None


def _table(book: Any, path: Path, required: Required, name: str | None) -> Grid:
    if name is None:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    else:
        wanted = name.strip().casefold()
        sheets = [sheet for sheet in book.worksheets if sheet.title.strip().casefold() == wanted]
        if not sheets:
            raise InputError(f"{path} has no sheet {name!r}. Choose from {book.sheetnames}.")
    seen: list[list[str]] = []
    tables = []
    for sheet in sheets:
        rows = _rows(sheet)
        if header := find_header(rows, required, seen):
            tables.append((sheet.title, header[1], _fill_merged(sheet, rows)))
    if not tables:
        raise no_header(str(path), required, seen)
    if len(tables) > 1:
        raise InputError(
            f"{path} has the columns in several sheets: {[title for title, *_ in tables]}. "
            "Name the sheet to read, or save it as a file of its own."
        )
    title, names, rows = tables[0]
    width = max(position for position, text in enumerate(names, 1) if text.strip())
    rows = ((number, cells[:width]) for number, cells in rows)  # notes beside the table
    return build(f"{path}, sheet {title!r}", names[:width], rows, workbook_epoch=book.epoch.date())


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record too small a size, which would cut rows off
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, ["" if cell.value is None else _text(cell) for cell in cells]


def _fill_merged(sheet: Any, rows: Iterator[Row]) -> Iterator[Row]:
    """A cell merged over several rows, such as one unit for three tests, holds for them all."""
    merged = _merged_rows(sheet)
    running: dict[int, tuple[int, str]] = {}  # by position: the last row, and the text
    for number, cells in rows:
        for position, last in merged.get(number, ()):
            if position < len(cells):
                running[position] = last, cells[position]
        running = {position: cell for position, cell in running.items() if cell[0] >= number}
        if running and any(cells):
            for position, (_, text) in running.items():
                cells += [""] * (position + 1 - len(cells))
                cells[position] = text
        yield number, cells


def _merged_rows(sheet: Any) -> dict[int, set[tuple[int, int]]]:
    """For each row, the position and the last row of the merged cells that start in it."""
    from openpyxl.utils import column_index_from_string

    # openpyxl lists merged cells only for a workbook that it holds whole in memory.
    merged: dict[int, set[tuple[int, int]]] = {}
    with sheet._get_source() as xml:
        window = b""
        while block := xml.read(MEGABYTE):
            window = window[-100:] + block
            for letters, first, last in _MERGED.findall(window):
                position = column_index_from_string(letters.decode()) - 1
                merged.setdefault(int(first), set()).add((position, int(last)))
    return merged


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date):
        return value.isoformat()[:10]
    if not isinstance(value, int | float):
        return str(value)
    if abs(value) >= 10**EXACT_DIGITS:
        return f"{value:.{EXACT_DIGITS - 1}E}"  # so that it is known as rounded
    if value != int(value):
        return repr(value)
    # A record number's leading zeros often exist only in its cell's format, such as 00000000.
    zeros = cell.number_format if re.fullmatch("0+", cell.number_format or "") else ""
    return str(int(value)).zfill(len(zeros))
