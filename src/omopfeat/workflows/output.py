"""The folder that a job writes its files to."""

import os
from pathlib import Path

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.files.private import private_file


def output_folder(out: str | os.PathLike[str] | None) -> Path | None:
    """Make the folder before the work starts, so that a wrong path costs no time."""
    if out is None:
        return None
    folder = Path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Check --out."
        ) from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write to the folder {folder}. Choose another --out.")
    return folder


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table in which a spreadsheet will take no text for a formula."""
    texts = table.select_dtypes("str")
    safe = table.assign(**{name: _as_text(column) for name, column in texts.items()})
    with private_file(path) as draft:
        safe.to_csv(draft, index=False, lineterminator="\n")


def _as_text(column: pd.Series) -> pd.Series:
    return column.mask(column.str.startswith(tuple("=+-@\t\r")), "'" + column)
