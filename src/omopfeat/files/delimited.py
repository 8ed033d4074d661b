"""CSV and TSV files."""

import csv
import io
import re
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path

from omopfeat.errors import InputError
from omopfeat.files.content import decode
from omopfeat.files.grid import HEADER_WITHIN, Grid, Required, Row, build, find_header, no_header

_HEADER_LENGTH = 100_000  # characters


def read_delimited(data: bytes, path: Path, required: Required) -> Grid:
    """The delimiter is the one that yields a header with the required columns."""
    data = decode(data, path).encode()  # a StringIO would take four bytes a character
    declared = re.match(rb'"?sep=([\t !#-~])', data, re.IGNORECASE)
    seen: list[list[str]] = []
    found = []
    head = [line[:_HEADER_LENGTH] for line in islice(_lines(data), HEADER_WITHIN)]
    for delimiter in declared[1].decode() if declared else ",;\t|":
        # Each line gets a fresh start, so that a stray quote in a title hides nothing.
        top = ((n + 1, _split(head[n:], delimiter)) for n in range(len(head)))
        if header := find_header(top, required, seen):
            found.append((delimiter, *header))
    if not found:
        raise no_header(str(path), required, seen)
    delimiter, line, _ = max(found, key=lambda candidate: len(candidate[2]))
    rows = _rows(data, path, delimiter, first=line)
    return build(str(path), next(rows)[1], rows, delimiter=delimiter)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=None)


def _split(lines: list[str], delimiter: str) -> list[str]:
    """The first row of some lines. A header whose names are wrapped takes several."""
    lines = lines[: bisect([*accumulate(map(len, lines))], _HEADER_LENGTH)]
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _rows(data: bytes, path: Path, delimiter: str, first: int) -> Iterator[Row]:
    lines = _lines(data)
    for _ in range(first - 1):
        next(lines)
    # Without `strict`, a quote that is never closed would swallow the rest of the file.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            following = first + reader.line_num
            if following > line + 1 and _swallows_rows(cells, delimiter):
                raise csv.Error("it runs on into the rows below")
            yield line, cells
            line = following
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quoted value is not closed properly, or is too long "
            f'({error}). Close the quote, and write a quote inside a value as "".'
        ) from None


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Two stray quotes, such as ditto marks, make one cell of all that lies between them."""
    for position, cell in enumerate(cells):
        if "\n" in cell and position:
            head, *middle, tail = cell.split("\n")
            if (
                head.count(delimiter) == len(cells) - 1 - position
                and tail.count(delimiter) == position
                and all(line.count(delimiter) == len(cells) - 1 for line in middle)
                and re.match(rf"[\w-]*\d{re.escape(delimiter)}", tail)
            ):
                return True
    return False
