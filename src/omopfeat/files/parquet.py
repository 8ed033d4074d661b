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
            return grid.clean(_text(values))
        except _DAMAGE as error:
            raise InputError(
                f"{source} cannot be read ({error!s:.200}). "
                "Export it again as numbers, dates or text."
            ) from None

    return grid.Grid(str(path), header, cells, np.arange(1, rows + 1))


def _column(data: bytes, file: Any, position: int, source: str) -> pa.Array:
    """One column, measured as it is read. Asking Arrow for a damaged chunk's size aborts Python."""
    import pyarrow.parquet as pq

    field = file.schema_arrow.field(position)
    if pa.types.is_nested(field.type):
        raise ValueError(f"its type is {field.type}")
    width = sum(max(leaf.length, 0) for leaf in file.schema if leaf.path == field.name)
    if width * file.metadata.num_rows > grid.MAX_BYTES:
        raise grid.too_much_text(source)
    copy = file.schema_arrow.names[:position].count(field.name)  # namesakes are read together

    def read(file: Any, rows: int) -> pa.Array:
        parts, size = [], 0
        for batch in file.iter_batches(rows, columns=[field.name]):
            part = batch.column(copy)
            part.validate(full=True)  # the reader does not check that text is UTF-8
            is_coded = pa.types.is_dictionary(part.type)
            if (size := size + (_decoded_size(part) if is_coded else part.nbytes)) > grid.MAX_BYTES:
                raise grid.too_much_text(source)
            parts.append(part.dictionary_decode() if is_coded else part)
        return pa.concat_arrays(parts or [pa.array([], pa.string())])

    try:
        # As a dictionary, a long text is not repeated for each row before it is measured.
        return read(pq.ParquetFile(pa.BufferReader(data), read_dictionary=[field.name]), 2**20)
    except OSError:  # Arrow makes no dictionary of delta-encoded text
        return read(file, 1000)


def _decoded_size(values: pa.DictionaryArray) -> int:
    return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0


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
