"""The files of one table as a typed SELECT, and the place of the fault when that fails."""

import csv
import glob
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from omopfeat.cdm import spec
from omopfeat.errors import InputError, OmopfeatError
from omopfeat.ingest import layout as layouts
from omopfeat.ingest.layout import Expected, Layout, UnreadableError
from omopfeat.ingest.spellings import RULES, day_rewrites
from omopfeat.ingest.workspace import Workspace
from omopfeat.warehouse import Query, Sql

KINDS = {arrow: kind for kind, arrow in spec.TYPES.items()}
_MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMP_MS", "TIMESTAMP_S")
# Parquet's types that need no check, which lets DuckDB skip row groups behind a view.
EXACT = {
    "integer": ("BIGINT", "INTEGER", "SMALLINT", "TINYINT"),
    "date": _MOMENTS,
    "datetime": _MOMENTS,
}
CODES = (
    "cause_source_value",
    "concept_code",
    "condition_source_value",
    "measurement_source_value",
    "observation_source_value",
    "procedure_source_value",
    "source_code",
)
FAULTS = {
    "integer": "is not an exact 64-bit whole number. Write it in plain digits; if a spreadsheet or "
    "a float has rounded it, export it again.",
    "float": "is not a number, or could be read as two. Write it like 1234.5, or leave it empty.",
    "date": "is not a date that can be read in one way only. Write it as YYYY-MM-DD, or say "
    "whether day or month comes first with --date-order dmy or mdy.",
    "text": "holds a NUL character, which PostgreSQL cannot store. Remove it.",
    "code": "is a code stored as a float, where 250.0 and 250.00 are the same. Export it as text.",
}


@dataclass(frozen=True)
class Part:
    path: Path
    layout: Layout
    readable: Path
    """The file itself, or a UTF-8 copy without the title or mixed line ends DuckDB misreads."""

    @property
    def compression(self) -> str:
        return "gzip" if self.readable.suffix.lower() == ".gz" else "none"


class Source:
    """A table's files, of which there may be none."""

    def __init__(self, paths: list[Path], expected: Expected, workspace: Workspace) -> None:
        self.expected = expected
        self._workspace = workspace
        self.parts = [part for path in paths if (part := self._part(path))]
        present = dict.fromkeys(name for part in self.parts for name in part.layout.columns)
        self.extra = [name for name in present if name and name not in expected.fields.names]

    def select(self, columns: pa.Schema) -> Sql:
        """A SELECT of `columns`, null where a file lacks one. It fails on a bad value."""
        alike: dict[tuple[Layout, str], list[Part]] = {}
        for part in self.parts:
            alike.setdefault((part.layout, part.compression), []).append(part)
        groups = [self._values(parts, columns) for parts in alike.values()]
        kinds = [{"name": field.name, "kind": KINDS[field.type]} for field in columns]
        return self._workspace.sql(Query("load/read.sql", {"groups": groups, "columns": kinds}))

    def refuse(self, column: str, suspects: Sql, problem: str) -> None:
        """Raise an error naming the first row whose `column` is among the `suspects`, if any is."""
        for part in self.parts:
            if found := self._first(part, {"column": column, "suspects": suspects}):
                raise InputError(f"{_place(part, found)}: {found['value']!r} {problem}")

    def explain(self) -> None:
        """Look for what made the SELECT fail, and raise an error that names its place."""
        for part in self.parts:
            try:
                found = self._first(part, {"column": None, "suspects": None})
            except OmopfeatError as error:
                if part.layout.delimiter is None:
                    raise _damaged(part.path) from error
                for _ in layouts.records(part.path, part.layout):
                    pass
                raise UnreadableError(
                    f"{part.path} cannot be read as a table. See that no row is over "
                    f"{layouts.MAX_ROW_BYTES // 10**6} MB. ({str(error).splitlines()[0]})"
                ) from None
            if found:
                value = (found["value"] or "").strip()[:60]
                problem = FAULTS[found["kind"].removesuffix("time")]
                problem = f"{value!r} {problem}" if value else "it is empty, and needs a value."
                raise InputError(f"{_place(part, found)}: {problem}") from None

    def _first(self, part: Part, values: dict[str, Any]) -> dict[str, Any] | None:
        extra = [pa.field(name, pa.string()) for name in self.extra]
        group = self._values([part], pa.schema([*self.expected.fields, *extra]))
        query = Query("load/first_fault.sql", {"group": group, **values})
        return next(iter(self._workspace.session.fetch(query).to_pylist()), None)

    def _values(self, parts: list[Part], columns: pa.Schema) -> dict[str, Any]:
        """What the macros in `load/cells.sql` need to know of files with one layout."""
        layout = parts[0].layout
        positions = {name: position for position, name in enumerate(layout.columns)}
        described = []
        for field in columns:
            kind = "code" if field.name in CODES else KINDS[field.type]
            twin = f"{field.name}time" if kind == "date" else None
            position = positions.get(field.name, positions.get(twin or field.name))
            stored = "VARCHAR"
            if layout.stored and position is not None:
                stored = layout.stored[position][1]
            described.append(
                {
                    "name": field.name,
                    "kind": kind,
                    "position": position,
                    "stored": stored,
                    "exact": stored in EXACT.get(kind, ()),
                    "filled": field.name in self.expected.filled,
                    "flag": field.name in layouts.FLAGS,
                    "trimmed": self.expected.trimmed or layout.padded,
                }
            )
        return {
            "paths": [glob.escape(str(part.readable.absolute())) for part in parts],
            "layout": layout,
            "compression": parts[0].compression,
            "columns": described,
            "rules": RULES,
            "day_rewrites": day_rewrites(self._workspace.date_order or layout.date_order),
            "max_row_bytes": layouts.MAX_ROW_BYTES,
        }

    def _part(self, path: Path) -> Part | None:
        if path.suffix.lower() == ".parquet":
            return Part(path, self._parquet_layout(path), path)
        layout = layouts.text_layout(path, self.expected, self._workspace.thorough)
        if layout is None:
            return None
        if layout.regular and not self._workspace.thorough:
            return Part(path, layout, path)
        copy = Path(tempfile.mkdtemp(dir=self._workspace.folder)) / "rows.csv"
        delimiter = layout.delimiter or ","
        with copy.open("w", encoding="utf-8", newline="") as file:
            rows = (row for _, row in layouts.records(path, layout))
            if layout.quoted:
                csv.writer(file, delimiter=delimiter).writerows(chain([layout.columns], rows))
            else:
                file.writelines(delimiter.join(row) + "\n" for row in chain([layout.columns], rows))
        return Part(path, layout, copy)

    def _parquet_layout(self, path: Path) -> Layout:
        query = Query("load/parquet_columns.sql", {"path": glob.escape(str(path.absolute()))})
        try:
            found = self._workspace.session.fetch(query).to_pylist()
        except OmopfeatError as error:
            raise _damaged(path) from error
        layout = Layout(
            columns=tuple(self.expected.name(row["name"]) for row in found),
            stored=tuple((row["name"], row["type"]) for row in found),
        )
        layouts.check_columns(path, layout, self.expected)
        return layout


@contextmanager
def explained(*sources: Source) -> Iterator[None]:
    """If reading fails, name the file, line and column. Only then is the time spent to look."""
    try:
        yield
    except (OmopfeatError, duckdb.Error, pa.ArrowException, OSError):
        for source in sources:
            source.explain()
        raise


def _place(part: Part, found: dict[str, Any]) -> str:
    if part.layout.delimiter is None:
        return f"{part.path}, row {found['row']}, column {found['name']}"
    with closing(layouts.records(part.path, part.layout)) as rows:
        line, _ = next(islice(rows, found["row"] - 1, None))
    return f"{part.path}, line {line}, column {found['name']}"


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not a Parquet file. Copy or export it again.")
