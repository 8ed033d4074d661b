"""How one file spells its table: the header, the delimiter, and its dates, numbers and nulls.

Types never come from the file. Its first rows only settle spellings that could be read two ways.
"""

import codecs
import csv
import gzip
import zlib
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa

from omopfeat.errors import InputError
from omopfeat.files.column import Column
from omopfeat.files.content import encoding_of
from omopfeat.files.dates import Order
from omopfeat.files.numbers import decimal_marks_in, refuse_zeroed
from omopfeat.ingest.spellings import order_in

MAX_ROW_BYTES = 16_000_000
MAX_TITLE_LINES = 20
SAMPLE_ROWS = 2_000
FLAGS = ("standard_concept", "invalid_reason")


class UnreadableError(InputError):
    """A file is not as its first rows promised, as when line ends change part-way."""


@dataclass(frozen=True)
class Expected:
    """The columns of a table. Those in `filled` need a value in every row."""

    fields: pa.Schema
    required: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    filled: tuple[str, ...] = ()
    trimmed: bool = False
    is_vocabulary: bool = False

    def name(self, heading: str) -> str:
        name = "_".join(heading.lower().split()).strip('"')
        return self.aliases.get(name, name)


@dataclass(frozen=True)
class Layout:
    """Files with equal layouts can be read together. A Parquet file has no delimiter."""

    columns: tuple[str, ...]
    delimiter: str | None = None
    stored: tuple[tuple[str, str], ...] = ()
    """Parquet's own name and type of each column."""
    encoding: str = "utf-8"
    quoted: bool = True
    padded: bool = False
    """Whether a space follows each delimiter, and so is no part of a value."""
    header_line: int = 1
    regular: bool = True
    """Whether it is UTF-8, the header comes first and all lines end alike, as DuckDB needs."""
    nulls: tuple[str, ...] = ("\\N",)
    date_order: Order | None = None
    decimal_comma: bool = False


def text_layout(path: Path, expected: Expected, thorough: bool) -> Layout | None:
    """The layout of a CSV or TSV file, or None if it holds nothing at all."""
    encoding = _encoding(path, None if thorough else SAMPLE_ROWS)
    with _opened(path, encoding) as file:
        top = [file.readline(MAX_ROW_BYTES) for _ in range(MAX_TITLE_LINES)]
        endings = {line[len(line.rstrip("\r\n")) :] for line in (*top, *islice(file, SAMPLE_ROWS))}
    if not "".join(top).strip(' \t\r\n"'):
        return None
    known = set(expected.fields.names)
    candidates = [
        (
            number,
            delimiter,
            tuple(map(expected.name, next(csv.reader([line], delimiter=delimiter)))),
        )
        for number, line in enumerate((line[:100_000] for line in top), 1)
        for delimiter in ",\t;|"
        if line.strip()
    ]
    number, delimiter, columns = max(candidates, key=lambda found: len(known & set(found[2])))
    # Athena neither quotes nor escapes, and its names do begin with quotes.
    bare = expected.is_vocabulary and delimiter == "\t" and '"' not in top[number - 1]
    layout = Layout(
        columns,
        delimiter,
        encoding=encoding,
        quoted=not bare,
        padded=top[number - 1].count(f"{delimiter} ") == len(columns) - 1 > 0,
        header_line=number,
        regular=encoding == "utf-8" and number == 1 and len(endings - {""}) < 2,
    )
    check_columns(path, layout, expected)
    with closing(records(path, layout)) as rows:
        sample = dict(islice(rows, SAMPLE_ROWS))
    if sample and "person_id" in columns:
        ids = pa.array([row[columns.index("person_id")].strip() for row in sample.values()])
        refuse_zeroed(Column("person_id", ids, f"{path}, line", np.array(list(sample))), ids)
    return _with_spellings(layout, expected, list(sample.values()))


def check_columns(path: Path, layout: Layout, expected: Expected) -> None:
    named = [name for name in layout.columns if name]
    if twice := next((name for name in named if named.count(name) > 1), None):
        raise InputError(f"{path} has two columns for {twice}. Remove one.")
    for name in expected.required:
        if name not in named and f"{name}time" not in named:
            raise InputError(
                f"{path} has no column {name}. Add it, and see that the file begins with a header "
                "that names its columns."
            )
    for folder in path.parents:
        name, is_partition, _ = folder.name.lower().partition("=")
        if is_partition and name in expected.fields.names and name not in named:
            raise InputError(
                f"{path} keeps {name} only in the name of its folder. Export the table with that "
                "column inside the files."
            )


def records(path: Path, layout: Layout) -> Generator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line it begins on. A malformed one is refused."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    with _opened(path, layout.encoding) as file:
        reader = csv.reader(
            islice(file, layout.header_line, None),
            delimiter=layout.delimiter or ",",
            quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
            skipinitialspace=layout.padded,
            strict=True,
        )
        line = layout.header_line + 1
        try:
            for row in reader:
                if "".join(row).strip():
                    if len(row) != len(layout.columns):
                        raise _ragged(path, line, len(row), layout.columns)
                    yield line, row
                line = layout.header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path}, line {line}: a quoted value is not closed properly, or the row is over "
                f"{MAX_ROW_BYTES // 10**6} MB ({error}). Close the quote, and write a quote "
                'inside a value as "".'
            ) from None


def _ragged(path: Path, line: int, width: int, columns: tuple[str, ...]) -> InputError:
    where = f"column {columns[width]}" if width < len(columns) else f"after column {columns[-1]}"
    return InputError(
        f"{path}, line {line}, {where}: the header has {len(columns)} columns and the "
        f"row has {width}. Complete the row, and quote any value that holds the delimiter or a "
        "line break."
    )


def _encoding(path: Path, lines: int | None) -> str:
    """The encoding of the first line that is not ASCII. Latin-1 hands over its bytes unchanged."""
    with _opened(path, "latin-1") as file:
        pieces = islice(iter(lambda: file.readline(MAX_ROW_BYTES), ""), lines)
        sample = next((line for line in pieces if not line.isascii()), "").encode("latin-1")
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"  # a line of its bytes can end in half a character
    return encoding_of(sample) if sample else "utf-8"


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        codec = "utf-8-sig" if encoding == "utf-8" else encoding
        with opener(path, "rt", encoding=codec, newline="") as file:
            yield file
    except UnicodeDecodeError:
        with opener(path, "rt", encoding=encoding, errors="replace") as file:
            line = next((n for n, text in enumerate(file, 1) if "\ufffd" in text), 1)
        raise UnreadableError(
            f"{path}, line {line}: the text is not {encoding.upper()}, as the lines above it are. "
            "Save all of the file as UTF-8."
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def _with_spellings(layout: Layout, expected: Expected, rows: list[list[str]]) -> Layout:
    kinds = {field.name: field.type for field in expected.fields}
    typed: set[str] = set()
    numbers: set[str] = set()
    dates: set[str] = set()
    for name, cells in zip(layout.columns, zip(*rows, strict=True), strict=False):
        kind = kinds.get(name, pa.string())
        if kind != pa.string() or name in FLAGS:
            typed.update(cells)
        if kind == pa.float64():
            numbers.update(cell.strip() for cell in cells)
        if pa.types.is_temporal(kind):
            dates.update(cell.strip() for cell in cells)
    marks = decimal_marks_in(Column("", pa.array(numbers, pa.string()), "", np.empty(0, np.int64)))
    return replace(
        layout,
        # NA is sodium too, so it is a null in text only where the file's numbers use it as one.
        nulls=("\\N", *(word for word in ("NA", "NULL", "null") if word in typed)),
        date_order=order_in(dates),
        decimal_comma="," in marks,
    )
