"""Tables on their way to and from PostgreSQL."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
from numpy.typing import NDArray

from omopfeat.warehouse.templates import Sql, identifier

ARROW_TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float8": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "text": pa.string(),
    "bytea": pa.binary(),
}
SQL_TYPES = {arrow: name for name, arrow in ARROW_TYPES.items()} | {pa.large_string(): "text"}
FETCH_ROWS = 5_000
DAYS_TO_2000 = 10_957  # from Arrow's first day to PostgreSQL's


class _BinaryArray(bytes):
    """An array in PostgreSQL's binary format. The query's cast gives it its type."""


class _BinaryArrayDumper(psycopg.adapt.Dumper):
    format = psycopg.pq.Format.BINARY

    def dump(self, obj: _BinaryArray) -> bytes:
        return obj


psycopg.adapters.register_dumper(_BinaryArray, _BinaryArrayDumper)


def unnest(table: pa.Table, parameters: list[Any]) -> Sql:
    """A relation with the rows of `table`, whose columns are added to `parameters` as arrays."""
    arrays = []
    for column in table.columns:
        is_whole = pa.types.is_integer(column.type) or pa.types.is_date(column.type)
        parameters.append(
            _binary(column) if is_whole and not column.null_count else column.to_pylist()
        )
        arrays.append(f"CAST(${len(parameters)} AS {SQL_TYPES[column.type]}[])")
    names = ", ".join(map(identifier, table.column_names))
    return Sql(f"(SELECT * FROM unnest({', '.join(arrays)}) AS given ({names}))")


def _binary(column: pa.ChunkedArray) -> _BinaryArray:
    """Ids or dates, at a fraction of what psycopg's adapter or text would cost either side."""
    size = column.type.byte_width
    items = np.empty(len(column), [("size", ">i4"), ("value", f">i{size}")])
    items["size"] = size
    is_date = pa.types.is_date(column.type)
    items["value"] = column.to_numpy().astype(np.int64) - (DAYS_TO_2000 if is_date else 0)
    # One dimension, no nulls, the items' type, their number, and the first subscript.
    header = [1, 0, psycopg.postgres.types[SQL_TYPES[column.type]].oid, len(column), 1]
    return _BinaryArray(np.array(header, ">i4").tobytes() + items.tobytes())


def to_arrow(cursor: psycopg.RawCursor[tuple[Any, ...]]) -> pa.Table:
    """A cursor's rows. Only one batch of them exists as Python objects at a time."""
    columns = cursor.description or []
    known = {psycopg.postgres.types[name].oid: kind for name, kind in ARROW_TYPES.items()}
    types = [known.get(column.type_code) for column in columns]
    names = [column.name for column in columns]
    batches = [pa.table([pa.array([], kind) for kind in types], names)]
    while rows := cursor.fetchmany(FETCH_ROWS):
        values = ([row[n] for row in rows] for n in range(len(names)))
        batches.append(pa.table(list(map(pa.array, values, types)), names))
    return pa.concat_tables(batches, promote_options="permissive")


def unpack_counts(
    rows: list[tuple[Any, ...]], columns: Mapping[str, str]
) -> dict[str, NDArray[Any]]:
    """Spread the packed value of each entry, as `db.per_entry` returns it, into columns."""
    record = np.dtype([(name, f">{kind}") for name, kind in columns.items()])
    packed = np.frombuffer(b"".join(row[1] for row in rows), record)
    lengths = [len(row[1]) // record.itemsize for row in rows]
    entry = np.repeat(np.array([row[0] for row in rows], np.int32), lengths)
    return {"entry": entry} | {name: packed[name].astype(kind) for name, kind in columns.items()}
