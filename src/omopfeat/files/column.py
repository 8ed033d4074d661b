"""One column of a user's table, as text that remembers where it came from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from omopfeat.errors import InputError

# How R, pandas, SAS, databases, Excel and people write "no value".
MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", ".", "-", "\u2013")


class CellError(Exception):
    """What is wrong with a cell and how to mend it, as the end of a sentence about its value."""


@dataclass(frozen=True)
class Column:
    """Stripped text, null where the cell is blank."""

    name: str
    cells: pa.Array
    place: str  # what precedes a line number in a message: "cohort.csv, line"
    lines: NDArray[np.int64]

    def with_cells(self, cells: pa.Array) -> Self:
        return replace(self, cells=cells)

    def without_missing(self) -> Self:
        """The same column with NA, NULL and the like as null."""
        missing = pc.is_in(pc.ascii_lower(self.cells), pa.array(MISSING))
        return self.with_cells(pc.if_else(missing, None, self.cells))

    def matching(self, pattern: str) -> pa.Array:
        return pc.match_substring_regex(self.cells, pattern).fill_null(False)

    def distinct(self) -> list[str]:
        """The values, in order of first appearance."""
        return list(pc.unique(self.cells).drop_null().to_pylist())

    def convert(self, parse: Callable[[str], Any], to: pa.DataType) -> pa.Array:
        """Apply `parse` once to each distinct value; it raises CellError for a bad one."""
        encoded = self.cells.dictionary_encode()
        values = []
        for text in encoded.dictionary.to_pylist():
            try:
                values.append(parse(text))
            except CellError as problem:
                raise self.error(text, str(problem)) from None
        return pa.array(values, to).take(encoded.indices)

    def line_of(self, text: str) -> int:
        return int(self.lines[pc.index(self.cells, text).as_py()])

    def error(self, text: str, problem: str) -> InputError:
        """An error about the first cell that holds `text`."""
        shown = text if len(text) <= 60 else text[:60] + "..."
        return InputError(
            f"{self.place} {self.line_of(text)}, column {self.name!r}: {shown!r} {problem}"
        )
