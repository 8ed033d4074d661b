"""Tables as people save them: cohorts, labels, ranges and verdicts."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.errors import InputError
from omopfeat.files import dates, numbers
from omopfeat.files.column import Column
from omopfeat.files.content import read_bytes
from omopfeat.files.delimited import read_delimited
from omopfeat.files.grid import MAX_BYTES, Grid, Required, absent, key, no_header
from omopfeat.files.parquet import read_parquet
from omopfeat.files.workbook import read_workbook

_MOST_COPIES = 10  # of one column, as a join of several tables leaves them

Names = str | Sequence[str]


def read_table(path: str | Path, required: Required, *, sheet: str | None = None) -> "Sheet":
    """Read a CSV, TSV, XLSX or Parquet file, whichever its content shows it to be.

    Each item of `required` lists the acceptable names of one column. The header is the first row
    that has them all.
    """
    path = Path(path)
    required = [_alternatives(names) for names in required]
    data = read_bytes(path, MAX_BYTES)
    if data.startswith(b"PK\x03\x04"):
        return Sheet(read_workbook(data, path, required, sheet))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{path} is an old XLS workbook, or has a password. Save it as XLSX with no password."
        )
    if data.startswith(b"PAR1"):
        return Sheet(read_parquet(data, path, required))
    return Sheet(read_delimited(data, path, required))


class Sheet:
    """A table whose columns are read by name. Of several names, the first present wins.

    Every column has one value for each row, and null for a blank cell.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._place = f"{grid.source}, {'line' if grid.delimiter else 'row'}"
        self.footers = grid.footers  # the closing rows that were taken as totals or remarks

    def __len__(self) -> int:
        return len(self._grid.lines)

    def where(self, row: int) -> str:
        """The file and line of a row, counted from 0, to start a message with."""
        return f"{self._place} {self._grid.lines[row]}"

    def has(self, names: Names) -> bool:
        return not absent(self._grid.header, [_alternatives(names)])

    def ids(self, names: Names) -> pa.Array:
        """int64. Ids that a spreadsheet has rounded are refused."""
        return numbers.to_ids(self._column(names))

    def record_numbers(self, names: Names) -> pa.Array:
        """Text that identifies someone. Numbers that a spreadsheet has rounded are refused."""
        return numbers.to_record_numbers(self._column(names))

    def dates(
        self, names: Names, order: dates.Order | None = None, setting: str = "cohort.date_order"
    ) -> pa.Array:
        """date32. `setting` is what the user must set if `order` is needed and None."""
        return dates.to_dates(self._column(names), order, setting, self._grid.workbook_epoch)

    def texts(self, names: Names) -> pa.Array:
        """Stripped text, with 1.0 as "1". NA is text like any other."""
        column = self._column(names)
        # macOS writes an accent as a character of its own.
        foreign = pc.if_else(pc.string_is_ascii(column.cells), None, column.cells)
        composed = column.with_cells(foreign).convert(partial(normalize, "NFC"), pa.string())
        return numbers.without_zero_fraction(pc.coalesce(composed, column.cells))

    def numbers(self, names: Names, *, beside: Sequence[Names] = ()) -> pa.Array:
        """float64. The columns `beside` help to tell what 1,500 means."""
        column = self._column(names).without_missing()

        @cache
        def decimal_marks(mark: str) -> set[str]:
            if mark == "." and self._grid.delimiter is None:
                return {"."}
            columns = [column, *(self._column(other) for other in beside if self.has(other))]
            marks = set().union(*map(numbers.decimal_marks_in, columns))
            return marks | {"."} if (mark, self._grid.delimiter) == (".", ",") else marks

        return numbers.to_numbers(column, decimal_marks)

    def _column(self, names: Names) -> Column:
        header = self._grid.header
        for name in _alternatives(names):
            positions = [i for i, found in enumerate(header) if key(found) == key(name)]
            if not positions:
                continue
            copies = map(self._grid.cells, positions)
            cells = next(copies)
            if len(positions) > _MOST_COPIES or not all(map(cells.equals, copies)):
                raise InputError(
                    f"{self._grid.source} has {len(positions)} columns called {name!r}. "
                    "Rename or remove all but one."
                )
            # ="00123" is how exports keep Excel from dropping zeros and rounding.
            if pc.any(pc.starts_with(cells, '="')).as_py():
                cells = pc.replace_substring_regex(cells, r'^="([^"]+)"$', r"\1")
            return Column(header[positions[0]].strip(), cells, self._place, self._grid.lines)
        # The header counts as found, so the message lists its names.
        raise no_header(self._grid.source, [_alternatives(names), header], [header])


def _alternatives(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
