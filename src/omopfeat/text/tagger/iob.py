"""Annotated sentences from IOB files: a token and its tag on each line, a blank line between."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from omopfeat.errors import InputError
from omopfeat.files.content import MEGABYTE, decode, read_bytes

MAX_BYTES = 200 * MEGABYTE
MAX_TYPES = 50
_TAG = re.compile(r"[Oo]|(?P<role>[BIESLUbieslu])(?:[-_\u2010-\u2015](?P<type>\S.*))?")
_SEPARATORS = ("\t", ";", ",", "|")
_TAG_COLUMN = re.compile("(?i)(ner_)?tags?|labels?|iob|bio|ner|entity")
_LINES_TO_JUDGE, _MOST_HEADING_LINES = 1000, 5


class Entity(NamedTuple):
    """The tokens from `start` up to but not including `end`."""

    start: int
    end: int
    type: str


class Sentence(NamedTuple):
    tokens: tuple[str, ...]
    entities: tuple[Entity, ...]


def read_iob(path: Path | str) -> list[Sentence]:
    """Read IOB1, IOB2, BIOES or BILOU. Tokens come from the first column that is not of tags."""
    path = Path(path)
    lines = re.split("\r\n|\r|\n", decode(read_bytes(path, MAX_BYTES), path))
    sentences: list[list[tuple[str, str]]] = [[]]
    for token, tag in _rows(lines, path):
        if token:
            sentences[-1].append((token, tag))
        elif sentences[-1]:
            sentences.append([])
    sentences = [rows for rows in sentences if rows]
    if len(sentences) > 10 and all(len(rows) == 1 for rows in sentences):
        raise InputError(
            f"{path} has a blank line after every token, so its sentences cannot be told apart. "
            "Keep blank lines only between sentences."
        )
    tokens = [token for rows in sentences for token, _ in rows]
    like_ids = sum(token.isdigit() or token == before for before, token in pairwise(tokens))
    if like_ids > max(1, 0.6 * len(tokens)):
        raise InputError(
            f"The first column of {path} holds numbers or ids. Put the tokens first, and a blank "
            "line between sentences."
        )
    result = [Sentence(tuple(t for t, _ in rows), _entities(rows)) for rows in sentences]
    types: dict[str, str] = {}
    for name in entity_types(result):
        if (other := types.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"{path} has the types {other[:60]!r} and {name[:60]!r}. Spell each one way."
            )
    return result


def _rows(lines: list[str], path: Path) -> Iterator[tuple[str, str]]:
    """Each token and its tag, and empty ones for a break between sentences."""
    separator, column = _layout(lines)
    headings, width = 0, 0
    for number, line in enumerate(lines, 1):
        cells = _cells(line, separator)
        token, tag = (cells[n] if n < len(cells) else "" for n in (int(column == 0), column))
        if not cells or token == "-DOCSTART-":
            yield "", ""
        # Where spaces part the columns, one more cell means that they have slipped.
        elif token and _TAG.fullmatch(tag) and (separator or width in (0, len(cells))):
            width = len(cells)
            yield token, tag
        elif line.startswith(("# ", "##")) and (len(cells) != 2 or cells[0] != "#"):
            continue
        elif not width and headings < _MOST_HEADING_LINES and _is_heading(cells, tag):
            headings += 1
        else:
            raise InputError(
                f"{path}, line {number:,}: {line[:60]!r} is not a token and its tag. Give each "
                f"token a line, with O, B-TYPE or I-TYPE in column {column + 1}."
            )
    if not width:
        raise InputError(
            f"{path} has no tagged tokens. Put one token on each line, and then its tag: O, "
            "B-TYPE or I-TYPE."
        )


def _is_heading(cells: list[str], tag: str) -> bool:
    """Whether a line before the first token is a title or a header, and not a mistyped tag."""
    return len(cells) != 2 or bool(_TAG_COLUMN.fullmatch(tag))


def _layout(lines: list[str]) -> tuple[str | None, int]:
    """The separator, or None for spaces, and the last column that mostly holds tags."""
    votes: Counter[tuple[str | None, int]] = Counter()
    for line in lines[:_LINES_TO_JUDGE]:
        for separator in (*_SEPARATORS, None):
            if len(cells := _cells(line, separator)) > 1:
                votes.update((separator, n) for n, cell in enumerate(cells) if _TAG.fullmatch(cell))
    if not votes:
        return None, 1
    [((separator, _), most)] = votes.most_common(1)
    return separator, max(
        n for (s, n), count in votes.items() if s == separator and 2 * count > most
    )


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    cells = line.split(separator)
    if line.count('"') > 1 and len(line) < csv.field_size_limit():  # a lone quote is a token
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    elif line.startswith(2 * separator) and line.strip(separator + " ") and separator != "\t":
        cells = [separator, *cells[2:]]  # the token is the separator, and nobody quoted it
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _entities(rows: list[tuple[str, str]]) -> tuple[Entity, ...]:
    entities: list[Entity] = []
    is_open = False
    for position, (_, tag) in enumerate(rows):
        role, name = tag[0].upper(), tag[2:] or "Entity"
        if role in "IEL" and is_open and entities[-1].type == name:
            entities[-1] = entities[-1]._replace(end=position + 1)
        elif role != "O":  # in IOB1 an entity starts with I
            entities.append(Entity(position, position + 1, name))
        is_open = role in "BI"
    return tuple(entities)


def entity_types(sentences: Iterable[Sentence]) -> list[str]:
    return sorted({entity.type for sentence in sentences for entity in sentence.entities})


def retype(sentences: Iterable[Sentence], types: Mapping[str, str]) -> list[Sentence]:
    """Keep only the entities whose type is a key, and rename them. Equal names merge types."""
    return [
        Sentence(tokens, tuple(e._replace(type=types[e.type]) for e in found if e.type in types))
        for tokens, found in sentences
    ]
