"""Writing files that hold patient-level data."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from omopfeat.errors import InputError


@contextmanager
def private_file(path: str | Path) -> Iterator[Path]:
    """Yield an owner-only sibling of `path` to write, which replaces `path` once it is whole.

    The sibling has the same suffix, as some writers choose their format by it.
    """
    path = Path(path)
    try:
        handle, name = tempfile.mkstemp(path.suffix, f".{path.stem[:40]}.", path.parent)
    except OSError as error:
        raise _unwritable(path, error) from None
    os.close(handle)
    draft = Path(name)
    try:
        yield draft
        try:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())  # or a power cut could leave an empty file under the name
            draft.chmod(0o600)  # a writer may have made the file anew
            draft.replace(path)
        except OSError as error:
            raise _unwritable(path, error) from None
    finally:
        draft.unlink(missing_ok=True)


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror}. Choose another place for it.")
