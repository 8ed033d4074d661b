"""Parquet files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.errors import InputError
from omopfeat.files import grid
from omopfeat.files.numbers import EXACT_DIGITS


def read_parquet(data: bytes, path: Path, required: grid.Required) -> grid.Grid:
    """Columns are read on demand, and as text, so that every format meets the same checks."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        header = file.schema_arrow.names
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is a damaged Parquet file ({error}). Export it again.") from None
    if grid.absent(header, required):
        raise grid.no_header(str(path), required, [header])
    if file.metadata.num_rows > grid.MAX_ROWS:
        raise grid.too_many_rows(str(path))

    def cells(position: int) -> pa.Array:
        try:
            values = file.read([header[position]]).column(0).combine_chunks()
            values.validate(full=True)  # the reader does not check that text is UTF-8
            return grid.clean(_text(values))
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"{path}, column {header[position]!r} cannot be read ({error}). "
                "Export it again as numbers, dates or text."
            ) from None

    return grid.Grid(str(path), header, cells, np.arange(1, file.metadata.num_rows + 1))


def _text(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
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
