"""Parquet files."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.errors import InputError
from omopfeat.files import grid
from omopfeat.files.numbers import EXACT_DIGITS

_DAMAGE = (pa.ArrowException, OSError, ValueError, LookupError)


def read_parquet(data: bytes, path: Path, required: grid.Required) -> grid.Grid:
    """Columns are read on demand, and as text, so that every format meets the same checks."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        header = file.schema_arrow.names
    except _DAMAGE as error:
        raise InputError(
            f"{path} is a damaged Parquet file ({error!s:.200}). Export it again."
        ) from None
    if grid.absent(header, required):
        raise grid.no_header(str(path), required, [header])
    if (rows := file.metadata.num_rows) > grid.MAX_ROWS:
        raise grid.too_many_rows(str(path))

    def cells(position: int) -> pa.Array:
        source = f"{path}, column {header[position][:60]!r}"
        try:
            values = _column(data, file, position, source)
            if len(values) != rows:
                raise ValueError(f"it has {len(values):,} of the file's {rows:,} rows")
            values.validate(full=True)  # the reader does not check that text is UTF-8
            return grid.clean(_text(values))
        except _DAMAGE as error:
            raise InputError(
                f"{source} cannot be read ({error!s:.200}). "
                "Export it again as numbers, dates or text."
            ) from None

    return grid.Grid(str(path), header, cells, np.arange(1, rows + 1))


def _column(data: bytes, file: Any, position: int, source: str) -> pa.Array:
    """One column, measured before it is unpacked and before its values are repeated."""
    import pyarrow.parquet as pq

    field = file.schema_arrow.field(position)
    if pa.types.is_nested(field.type):
        raise ValueError(f"its type is {field.type}")
    # Columns of one name are read together.
    leaves = [n for n in range(len(file.schema)) if file.schema.column(n).path == field.name]
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [group.column(n) for group in groups for n in leaves]
    widths = sum(max(file.schema.column(n).length, 0) for n in leaves)
    sizes = sum(chunk.total_uncompressed_size for chunk in chunks)
    if max(sizes, widths * file.metadata.num_rows) > grid.MAX_BYTES:
        raise grid.too_much_text(source)
    if any("DICTIONARY" in encoding for chunk in chunks for encoding in chunk.encodings):
        file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=[field.name])
    table = file.read([field.name])
    column = table.column(file.schema_arrow.names[:position].count(field.name))
    if pa.types.is_dictionary(column.type):
        lengths = (pc.binary_length(part.dictionary).take(part.indices) for part in column.chunks)
        if sum(pc.sum(each).as_py() or 0 for each in lengths) > grid.MAX_BYTES:
            raise grid.too_much_text(source)
        column = column.cast(column.type.value_type)
    return column.combine_chunks()


def _text(values: pa.Array) -> pa.Array:
    if pa.types.is_decimal(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    if not pa.types.is_floating(values.type):
        return values.cast(pa.string())
    values = pc.if_else(pc.is_nan(values), None, values)
    whole = pc.equal(pc.floor(values), values)
    small = pc.less(pc.abs(values), 1.0 * (10**EXACT_DIGITS if values.type == "double" else 2**24))
    digits = pc.if_else(pc.and_(whole, small), values, None).cast(pa.int64()).cast(pa.string())
    # Scientific notation marks the floats that are too large to have kept an id's digits.
    large = pc.if_else(small, None, values).dictionary_encode()
    rounded = pa.array([f"{n:.16E}" for n in large.dictionary.to_pylist()], pa.string())
    return pc.coalesce(digits, rounded.take(large.indices), values.cast(pa.string()))
