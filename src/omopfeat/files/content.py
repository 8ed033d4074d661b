"""The bytes or the text of a user's file."""

from pathlib import Path

from omopfeat.errors import InputError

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
    from charset_normalizer import from_bytes

    # Among all code pages, the few accents in a table of numbers would be a matter of luck.
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=10)
    best = match.best()
    if best is None or "\0" in str(best):
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return str(best)
