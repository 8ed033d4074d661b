"""Concept sets as ATLAS and WebAPI export them."""

import json
import re
import reprlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omopfeat.errors import InputError
from omopfeat.files.content import (
    MEGABYTE,
    check_nesting,
    decode,
    read_bytes,
    too_deep,
    too_many_digits,
)

MAX_BYTES = 100 * MEGABYTE
_FLAGS = ("isExcluded", "includeDescendants", "includeMapped")
_FIX = "In ATLAS, open the concept set and copy all of Export > Concept Set Expression JSON."


@dataclass(frozen=True)
class Item:
    """One line of a concept set."""

    concept_id: int
    excluded: bool
    descendants: bool
    mapped: bool


def read_concept_set(path: str | Path) -> list[Item]:
    """The items of a concept set, in the file's order. An absent flag is false."""
    path = Path(path)
    document = _parse(decode(read_bytes(path, MAX_BYTES), path), path)
    if isinstance(document, dict) and "items" not in document and "expression" in document:
        document = document["expression"]
        if isinstance(document, str):  # WebAPI gives some expressions as JSON inside a string
            document = _parse(document, path)
    if isinstance(document, dict) and "conceptsets" in document:
        raise InputError(f"{path} is a cohort definition, not a concept set. {_FIX}")
    items = document.get("items") if isinstance(document, dict) else None
    if not isinstance(items, list) or not items:
        raise InputError(f'{path} has no concepts in a list called "items". {_FIX}')
    return [_item(item, f"{path}, item {n}") for n, item in enumerate(items, 1)]


def _parse(text: str, path: Path) -> Any:
    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            earlier = found.setdefault(_key(key), value)
            if earlier is not value and earlier != value:
                raise InputError(f"{path} gives {key[:60]!r} two values in one object. Keep one.")
        return found

    try:
        document = json.loads(text, object_pairs_hook=fields)
    except json.JSONDecodeError as error:
        where = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{where}: not valid JSON ({error.msg}). {_FIX}") from None
    except RecursionError:
        raise too_deep(str(path)) from None
    except ValueError:
        raise too_many_digits(str(path)) from None
    check_nesting(document, str(path))
    return document


def _key(name: str) -> str:
    """OHDSI's tools write both CONCEPT_ID and conceptId."""
    return name.strip().replace("_", "").lower()


def _item(item: Any, where: str) -> Item:
    concept = item.get("concept") if isinstance(item, dict) else None
    value = concept.get("conceptid") if isinstance(concept, dict) else None
    if value is None:
        raise InputError(f"{where} has no concept.CONCEPT_ID. {_FIX}")
    digits = re.fullmatch(r"(-?[0-9]{1,19})|([0-9]{1,15})\.0", str(value).strip())
    if not digits or not -(2**63) <= (concept_id := int(digits[1] or digits[2])) < 2**63:
        raise InputError(f"{where}: CONCEPT_ID {reprlib.repr(value)} is not a concept id. {_FIX}")
    _refuse_misspelt_flags(item, where)
    return Item(concept_id, *(_flag(item, name, where) for name in _FLAGS))


def _refuse_misspelt_flags(item: dict[str, Any], where: str) -> None:
    """A misspelt flag would count as absent, and so turn an exclusion into an inclusion."""
    for key in sorted(item.keys() - {"concept", *map(_key, _FLAGS)}):
        if re.search("xclu|desc[ae]nd|decend|map", key):
            raise InputError(f"{where}: {key[:60]!r} is not a flag. Use {', '.join(_FLAGS)}.")


def _flag(item: dict[str, Any], name: str, where: str) -> bool:
    value = item.get(_key(name))
    spelling = str(value).strip().lower()
    if spelling not in ("true", "1", "false", "0", "none"):
        raise InputError(f"{where}: {name} is {reprlib.repr(value)}. Write true or false.")
    return spelling in ("true", "1")
