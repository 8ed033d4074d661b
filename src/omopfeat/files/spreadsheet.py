"""Writing a table that people will open in a spreadsheet, fill in and save."""

import csv
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.files.private import private_file

TEXT_MARK = "'"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
# Where the list separator is the semicolon, Excel starts a new cell at each one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@])')
_WHOLE = re.compile(r"-?[0-9]+")
_WIDEST = 45


def check_destination(path: Path, replace: bool) -> None:
    """Refuse a place that cannot take a sheet, or that may hold someone's work."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(
            f"{path} is neither a .csv nor an .xlsx file. Give it one of those endings."
        )
    if path.exists() and not replace:
        raise InputError(
            f"{path} exists, and may hold verdicts. Choose another name, or --replace."
        )
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Make it, or choose another place.")


def write_sheet(
    table: pd.DataFrame,
    path: Path,
    exact: Collection[str] = (),
    choices: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write an owner-only CSV or XLSX file in which no cell is a formula.

    A spreadsheet will not round or trim the columns in `exact`: in a CSV file their cells start
    with `TEXT_MARK`. In a workbook, the columns in `choices` offer those in a list.
    """
    header = list(table.columns)
    rows = [
        [_cell(value, name in exact) for name, value in zip(header, row, strict=True)]
        for row in table.astype(object).itertuples(index=False)
    ]
    with private_file(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(draft, header, rows, choices or {})
            return
        # Without the byte order mark, Excel would not read the file as UTF-8.
        with draft.open("w", encoding="utf-8-sig", newline="") as file:
            marked = [name in exact for name in header]
            csv.writer(file).writerows([header, *(map(_inert, row, marked) for row in rows)])


def _cell(value: object, exact: bool) -> str | float | None:
    if pd.isna(value):
        return None
    if isinstance(value, int | float) and not exact:
        return value
    return _CONTROL.sub(" ", f"{value:%Y-%m-%d}" if isinstance(value, pd.Timestamp) else str(value))


def _inert(value: str | float | None, marked: bool) -> str | float | None:
    if not isinstance(value, str) or not value:
        return value
    if marked:
        value = TEXT_MARK + value
    return value if _WHOLE.fullmatch(value) else _FORMULA.sub(rf"\1{TEXT_MARK}", value)


def _write_workbook(
    path: Path,
    header: list[str],
    rows: list[list[str | float | None]],
    choices: Mapping[str, Sequence[str]],
) -> None:
    import openpyxl
    from openpyxl.styles import Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.Workbook()
    sheet = book.active
    for row in (header, *rows):
        sheet.append(row)
    for name, (title, *cells) in zip(header, sheet.columns, strict=True):
        title.font, letter = Font(bold=True), title.column_letter
        for cell in cells:
            if not isinstance(cell.value, int | float):
                cell.number_format = "@"  # so that it stays text when it is edited
            if isinstance(cell.value, str):
                cell.data_type = "s"  # openpyxl takes text that starts with = for a formula
        longest = max(len(str(cell.value or "")) for cell in (title, *cells))
        sheet.column_dimensions[letter].width = min(longest + 4, _WIDEST)
        if name in choices:
            listed = DataValidation("list", f'"{",".join(choices[name])}"', allow_blank=True)
            listed.add(f"{letter}2:{letter}{len(rows) + 1}")
            sheet.add_data_validation(listed)
    sheet.freeze_panes, sheet.auto_filter.ref = "B2", sheet.dimensions
    book.save(path)
