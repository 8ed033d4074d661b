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
FETCH_ROWS = 50_000


def unnest(table: pa.Table, parameters: list[Any]) -> Sql:
    """A relation with the rows of `table`, whose columns are added to `parameters` as arrays."""
    arrays = []
    for column in table.columns:
        if pa.types.is_integer(column.type) or pa.types.is_date(column.type):
            # Ten times as fast as psycopg's adapter, and these types need no escaping.
            items = column.cast(pa.string()).fill_null("NULL").to_pylist()
            parameters.append("{" + ",".join(items) + "}")
        else:
            parameters.append(column.to_pylist())
        arrays.append(f"CAST(${len(parameters)} AS {SQL_TYPES[column.type]}[])")
    names = ", ".join(map(identifier, table.column_names))
    return Sql(f"(SELECT * FROM unnest({', '.join(arrays)}) AS given ({names}))")


def to_arrow(cursor: psycopg.RawCursor[tuple[Any, ...]]) -> pa.Table:
    """A cursor's rows. Only one batch of them exists as Python objects at a time."""
    columns = cursor.description or []
    known = {psycopg.postgres.types[name].oid: kind for name, kind in ARROW_TYPES.items()}
    types = [known.get(column.type_code) for column in columns]
    names = [column.name for column in columns]
    batches = [pa.table([pa.array([], kind) for kind in types], names)]
    while rows := cursor.fetchmany(FETCH_ROWS):
        values = zip(*rows, strict=True)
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
