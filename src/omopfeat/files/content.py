"""The bytes or the text of a user's file."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omopfeat.errors import InputError

if TYPE_CHECKING:
    from bs4 import UnicodeDammit

MEGABYTE = 1_000_000


def read_bytes(path: Path, limit: int) -> bytes:
    """The whole file, which may hold at most `limit` bytes."""
    too_large = InputError(
        f"{path} is larger than {limit // MEGABYTE} MB, the limit for this kind of file. "
        "Check that it is the right file, and leave out what is not needed."
    )
    try:
        if path.stat().st_size > limit:
            raise too_large
        with path.open("rb") as file:
            data = file.read(limit + 1)  # a pipe has no size
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise too_large
    if not data:
        raise InputError(f"{path} is empty. Save or export it again.")
    return data


def decode(data: bytes, path: Path) -> str:
    """The text of a file in Unicode or Windows-1252."""
    text = _decoded(data).unicode_markup
    if text is None or "\0" in text:
        raise InputError(
            f"{path} is not plain text: it holds NUL characters. Save it as UTF-8, uncompressed."
        )
    return text


def encoding_of(sample: bytes) -> str:
    """The encoding in which `decode` reads these bytes, for a file that is too large to hold."""
    return _decoded(sample).original_encoding or "utf-8"


def _decoded(data: bytes) -> "UnicodeDammit":
    from bs4 import UnicodeDammit

    # A fixed order, after any byte-order mark: statistical detectors misjudge the few accents
    # in a table of numbers, even in valid UTF-8.
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])


def read_toml(path: Path, limit: int) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(read_bytes(path, limit), path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
