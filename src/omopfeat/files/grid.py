"""Finding the table among a file's rows: its header, its data, and what is only decoration."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from omopfeat.errors import InputError
from omopfeat.files.content import MEGABYTE

MAX_BYTES = 250 * MEGABYTE  # of a file, and of the text that a packed one stands for
MAX_ROWS = 10_000_000
HEADER_WITHIN = 100  # rows from the top
_FOOTER_WITHIN = 50  # rows from the bottom

Required = Sequence[Sequence[str]]
Row = tuple[int, list[str]]  # the line on which a row starts, and its cells

_PADDING = " \t\r\n\x1a\u00a0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"
_THINGS = r"(rows?|records?|patients?|cases?|entries|count)"
_TOTAL = re.compile(
    rf"(?i)((grand |sub)?totals?( {_THINGS})?|sum|count|n ?[:=]) ?[:=]? ?[\d,.]*( {_THINGS})?"
    rf"|\(?[\d,.]+ {_THINGS}( affected| selected)?[.)]?"
)
_REMARK = re.compile(
    r"(?i)(#|\*+) .*|(generated|exported|printed|created) (on|at|by) .*|source: .*"
)
_PROSE = re.compile(r"[^\W\d]{2}(: | [^\W\d]{2}| \d{1,4}[-/.]\d\d?[-/.]| \d+ of )")


@dataclass(frozen=True)
class Grid:
    """A table of text, whatever the format it was saved in."""

    source: str  # the file, and the sheet if it has them
    header: list[str]
    cells: Callable[[int], pa.Array]  # by position in the header; stripped, null if blank
    lines: NDArray[np.int64]
    footers: list[str] = field(default_factory=list)
    delimiter: str | None = None  # None where numbers have a type of their own
    workbook_epoch: date | None = None


def key(name: str) -> str:
    """What the spellings of a header have in common."""
    name = name.strip()[:500]
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def absent(header: Sequence[str], required: Required) -> list[Sequence[str]]:
    """The required columns that a row does not name."""
    keys = set(map(key, set(header)))
    return [names for names in required if keys.isdisjoint(map(key, names))]


def find_header(rows: Iterable[Row], required: Required, seen: list[list[str]]) -> Row | None:
    """Consume rows up to the one that names every required column, noting others in `seen`."""
    for line, cells in islice(rows, HEADER_WITHIN):
        if any(map(str.strip, cells)):
            if not absent(cells, required):
                return line, cells
            seen.append(cells)
    return None


def no_header(source: str, required: Required, seen: list[list[str]]) -> InputError:
    """Say what the row that looks most like a header lacks."""
    best = min(seen, key=lambda row: len(absent(row, required)), default=[])
    missing = absent(best, required)
    wanted = ", nor ".join(" or ".join(map(repr, names)) for names in missing)
    # A row that names no column may be a patient's, which does not belong in a log.
    if len(missing) == len(required):
        found = f"No row among the first {HEADER_WITHIN} names any of them."
    else:
        found = f"Its header has {', '.join(repr(name[:40]) for name in best[:30] if name)}."
    return InputError(f"{source} has no column {wanted}. {found} Name the columns that way.")


def clean(cells: pa.Array) -> pa.Array:
    """Strip cells and make the blank ones null."""
    cells = pc.utf8_trim(cells, _PADDING)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def too_many_rows(source: str) -> InputError:
    return InputError(f"{source} has over {MAX_ROWS:,} rows. Put them in a database table instead.")


def too_much_text(source: str) -> InputError:
    return InputError(
        f"{source} holds over {MAX_BYTES // MEGABYTE} MB of text. Leave out what is not needed, "
        "or put it in a database table instead."
    )


def build(
    source: str,
    header: list[str],
    rows: Iterator[Row],
    *,
    delimiter: str | None = None,
    workbook_epoch: date | None = None,
) -> Grid:
    """The table that the rows below a header make. Rows may differ in length."""
    lines, table = _collect(source, rows)
    values = clean(table.values)
    offsets = table.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)

    def count(flags: pa.Array) -> NDArray[np.int32]:
        running = np.zeros(len(flags) + 1, np.int32)
        np.cumsum(flags.fill_null(False).to_numpy(zero_copy_only=False), out=running[1:])
        return np.asarray(np.diff(running[offsets]))

    def column(position: int, among: NDArray[np.intp]) -> pa.Array:
        return values.take(pa.array(starts[among] + position, mask=lengths[among] <= position))

    # Blank rows and rules of dashes say nothing, and paged reports repeat their header.
    filled = count(pc.not_equal(pc.ascii_ltrim(values, "-=+_` "), ""))
    names = clean(pa.array(header, pa.string())).drop_null()
    repeated = count(pc.is_in(values, names)) == len(names)
    kept = np.flatnonzero((filled > 0) & ~repeated)

    footers: list[str] = []
    for row in kept[::-1][:_FOOTER_WITHIN]:
        cells = values[offsets[row] : offsets[row + 1]].to_pylist()
        if not _is_footer(cells, header):
            break
        footers.insert(0, " ".join(filter(None, cells)))
    kept = kept[: len(kept) - len(footers)]

    if delimiter and (long := kept[lengths[kept] > len(header)]).size:
        # A delimiter at the end of every row is harmless. On some rows only, cells have shifted.
        spilled = column(len(header), long).is_valid().to_numpy(zero_copy_only=False)
        if spilled.any() or np.ptp(lengths[kept]):
            row = long[spilled.argmax()]
            raise InputError(
                f"{source}, line {lines[row]} has {lengths[row]} cells, but the header has "
                f"{len(header)}. Put double quotes around any value that contains {delimiter!r}."
            )
    return Grid(
        source, header, lambda i: column(i, kept), lines[kept], footers, delimiter, workbook_epoch
    )


def _collect(source: str, rows: Iterator[Row]) -> tuple[NDArray[np.int64], pa.LargeListArray]:
    """Move rows into Arrow a batch at a time, as Python's strings take ten times the memory."""
    lines, ends, chunks = [np.empty(0, np.int64)], [np.zeros(1, np.int64)], []
    total = 0
    while True:
        numbers: list[int] = []
        stops: list[int] = []
        flat: list[str] = []
        for line, cells in islice(rows, 10_000):
            flat += cells
            numbers.append(line)
            stops.append(len(flat))
        chunks.append(pa.array(flat, pa.string()))
        if not numbers:
            table = pa.LargeListArray.from_arrays(np.concatenate(ends), pa.concat_arrays(chunks))
            return np.concatenate(lines), table
        if (total := total + len(numbers)) > MAX_ROWS:
            raise too_many_rows(source)
        lines.append(np.array(numbers))
        ends.append(np.array(stops) + ends[-1][-1])


def _is_footer(cells: list[str | None], header: list[str]) -> bool:
    """A total, or a remark on its own at the left. Anything else is data, even if it is bad."""
    named = [position for position, name in enumerate(header) if name.strip()]
    if not any(cells[: named[0] + 1]):
        return False
    first, *others = (cell[:200] for cell in cells if cell)
    if 1 + len(others) >= len(named):  # as full as a row of data
        return not others and bool(_TOTAL.fullmatch(first))
    if _TOTAL.fullmatch(first):
        return all(re.fullmatch(r"-?[\d\s,.]+%?", cell) for cell in others)
    # A remark with commas falls into several cells, so there only its opening words can tell.
    return bool(_REMARK.match(first) or (not others and _PROSE.search(first)))
