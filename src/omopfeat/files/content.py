"""The bytes or the text of a user's file."""

import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omopfeat.errors import InputError

if TYPE_CHECKING:
    from bs4 import UnicodeDammit

MEGABYTE = 1_000_000
MAX_DEPTH = 32
_LONGEST_MESSAGE = 800
_VALUES = ' Text goes in "quotes", lists in [brackets], and true, false and inf in lower case.'
# tomllib takes time and memory by the square of the parts in a key such as a.b.c.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"\.(?:{_KEY_PART}\.){{{MAX_DEPTH}}}")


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
    text = decode(read_bytes(path, limit), path)
    if _DEEP_KEY.search(text):
        raise too_deep(str(path))
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep(str(path)) from None
    except tomllib.TOMLDecodeError as error:
        # The line itself is not quoted, since a cohort's SQL can hold ids or a password.
        fix = _VALUES if str(error).startswith("Invalid value") else ""
        raise InputError(f"{path} is not valid TOML: {shortened(str(error))}.{fix}") from None
    except ValueError:
        raise too_many_digits(str(path)) from None


def check_nesting(document: Any, source: str) -> None:
    """Refuse parsed TOML or JSON that Python could not even show in a message."""
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(node, int) and node.bit_length() > 1000 for node in level):
            raise too_many_digits(source)
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    if level:
        raise too_deep(source)


def too_deep(source: str) -> InputError:
    return InputError(
        f"{source} is nested too deeply, by over {MAX_DEPTH} levels. Check that it is the right "
        "file, and that its brackets close."
    )


def too_many_digits(source: str) -> InputError:
    return InputError(f"{source} holds a number with hundreds of digits. Correct it.")


def shortened(message: str) -> str:
    """A message that may quote any amount of a file, with its cause and its fix but no middle."""
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= 2 * half else f"{message[:half]} ... {message[-half:]}"
