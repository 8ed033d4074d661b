"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from omopfeat.errors import InputError
from omopfeat.files import grid
from omopfeat.files.content import MEGABYTE, shortened
from omopfeat.files.grid import Grid, Required, Row, build, find_header, no_header
from omopfeat.files.numbers import EXACT_DIGITS

MAX_UNPACKED_BYTES = 1000 * MEGABYTE
MAX_CELLS = 50_000_000  # about as many as that much XML can spell out
MAX_SHEETS = 1000
_LAST_ROW = 1_048_576
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def read_workbook(data: bytes, path: Path, required: Required, sheet: str | None) -> Grid:
    """The named sheet, or else the only visible one that has the required columns."""
    import openpyxl
    from openpyxl.reader.excel import ExcelReader

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES // MEGABYTE} MB. "
                    "Save the sheet as CSV."
                )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it drops
            index = ExcelReader(io.BytesIO(data), keep_links=False)
            index.read_manifest()
            index.read_workbook()
            if len(index.parser.sheets) > MAX_SHEETS:
                raise InputError(f"{path} has over {MAX_SHEETS:,} sheets. Save one as CSV.")
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
            return _table(book, path, required, sheet)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error of its own for damage
        raise InputError(
            f"{path} is damaged, or is not an Excel workbook ({error!s:.200}). "
            "Save it as XLSX or CSV."
        ) from None


def _table(book: Any, path: Path, required: Required, name: str | None) -> Grid:
    if name is None:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    else:
        wanted = name.strip().casefold()
        sheets = [sheet for sheet in book.worksheets if sheet.title.strip().casefold() == wanted]
        if not sheets:
            raise InputError(
                shortened(f"{path} has no sheet {name!r}. Choose from {book.sheetnames}.")
            )
    seen: list[list[str]] = []
    tables = []
    budget = _Budget(path)
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs record too small a size, which would cut rows off
        if header := find_header(budget.spend(_rows(sheet)), required, seen):
            tables.append((sheet, *header))
    if not tables:
        raise no_header(str(path), required, seen)
    if len(tables) > 1:
        titles = [sheet.title[:40] for sheet, *_ in tables[:10]]
        raise InputError(
            f"{path} has the columns in several sheets: {titles}. "
            "Name the sheet to read, or save it as a file of its own."
        )
    sheet, line, names = tables[0]
    # Notes beside the table are not read, however far to the right they stand.
    width = max(position for position, text in enumerate(names, 1) if text.strip())
    rows = budget.spend(_fill_merged(sheet, _rows(sheet, line + 1, width)))
    source = f"{path}, sheet {sheet.title[:40]!r}"
    return build(source, names[:width], rows, workbook_epoch=book.epoch.date())


class _Budget:
    """A few bytes of a workbook can stand for a row of blank cells, or for any of its texts."""

    def __init__(self, path: Path) -> None:
        self.path, self.cells, self.characters = path, MAX_CELLS, grid.MAX_BYTES

    def spend(self, rows: Iterator[Row]) -> Iterator[Row]:
        for number, cells in rows:
            self.cells -= len(cells)
            self.characters -= sum(map(len, filter(None, cells)))
            if self.cells < 0:
                raise InputError(
                    f"{self.path} has over {MAX_CELLS:,} cells, blank ones included. Delete the "
                    "columns and rows that are not needed, or save the sheet as CSV."
                )
            if self.characters < 0:
                raise grid.too_much_text(str(self.path))
            yield number, cells


def _rows(sheet: Any, first: int = 1, width: int | None = None) -> Iterator[Row]:
    for number, cells in enumerate(sheet.iter_rows(min_row=first), first):
        if number > _LAST_ROW:
            raise ValueError(f"a sheet ends at row {_LAST_ROW:,}")
        if cells:
            yield number, ["" if cell.value is None else _text(cell) for cell in cells[:width]]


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
    zeros = cell.number_format if re.fullmatch("0{1,100}", cell.number_format or "") else ""
    return str(int(value)).zfill(len(zeros))
