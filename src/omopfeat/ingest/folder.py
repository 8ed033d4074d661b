"""Which files of a folder, or of a zip, hold which table."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from omopfeat.errors import InputError

ENDINGS = (
    *(f".{kind}{packing}" for kind in ("csv", "tsv", "txt") for packing in ("", ".gz")),
    ".parquet",
)
NUMBERED = re.compile(r"(\D+?)[-_ ]*(?:part[-_]?|\()?\d+\)?")


@dataclass
class Folder:
    """The files of each table, and the names of everything else that was there."""

    path: Path
    tables: dict[str, list[Path]] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)


def survey(path: Path, names: Collection[str], scratch: Path) -> Folder:
    """Find the tables called `names`. A zip is unpacked under `scratch`."""
    if not path.exists():
        raise InputError(f"There is no folder at {path}. Check the path.")
    place = path if path.is_dir() else _unpack(path, scratch)
    while True:
        found = _list(place, names)
        # Zips often wrap their files in a folder, and Synthea writes to output/csv.
        inner = [place / name for name in found.others if (place / name).is_dir()]
        inner = [folder for folder in inner if folder.name == "csv"] or inner
        if found.tables or len(inner) != 1 or inner[0].is_symlink():
            return Folder(path, found.tables, found.others)
        place = inner[0]


def _list(place: Path, names: Collection[str]) -> Folder:
    found = Folder(place)
    entries: dict[str, Path] = {}
    for entry in sorted(filter(_is_content, place.iterdir())):
        table = entry.name.lower().partition(".")[0]
        if (part := NUMBERED.fullmatch(table)) and part[1] in names and entry.is_file():
            raise InputError(
                f"{entry} looks like a part or a copy of the table {part[1]}. Move a table's "
                f"parts into a folder named {part[1]}, and a copy away."
            )
        if table not in names:
            found.others.append(entry.name)
            continue
        if table in entries:
            raise InputError(
                f"{entries[table]} and {entry.name} both hold the table {table}. Keep one, or if "
                f"they are parts of it, move them into a folder named {table}."
            )
        entries[table] = entry
        found.tables[table] = _parts(entry)
    return found


def _parts(entry: Path) -> list[Path]:
    if entry.is_dir():
        inner = sorted(filter(_is_content, entry.iterdir()))
        return [part for child in inner for part in _parts(child)]
    # Passing over such a file would lose rows without a word.
    if not entry.name.lower().endswith(ENDINGS):
        raise InputError(
            f"{entry} belongs to a table by its name or folder, but does not end in "
            f"{', '.join(ENDINGS)}. Convert it, or move it away."
        )
    return [entry]


def _is_content(entry: Path) -> bool:
    """Not the likes of .DS_Store, __MACOSX, Spark's _SUCCESS or Excel's lock files."""
    return not entry.name.startswith((".", "_", "~$"))


def _unpack(path: Path, scratch: Path) -> Path:
    place = Path(tempfile.mkdtemp(dir=scratch)) / path.name
    try:
        with zipfile.ZipFile(path) as archive:
            place.mkdir()
            archive.extractall(place)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is neither a folder nor a zip that can be read ({error}). "
            "Name the folder that holds the files."
        ) from None
    return place
