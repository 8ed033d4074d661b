"""Write study-reference.md from the classes of omopfeat.study. Run it after changing a key."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from omopfeat.study import Study
from omopfeat.study.learners import SETTINGS
from omopfeat.study.section import Section

PAGE = Path(__file__).with_name("study-reference.md")
START = """\
# Study file reference

<!-- Written by generate_study_reference.py from the docstrings in src/omopfeat/study. -->

Every key of a [study file](study-file.md). A key with no default can be left out unless it is
required. A path is relative to the study file. A window is its first and last day from the index
date, such as `[-365, 0]` or `[-inf, inf]`. `NAME` is a name of your choice.
"""
WORDS = {"string": "text", "boolean": "true or false", "integer": "whole number"}


def meanings(section: type[Section]) -> dict[str, str]:
    """The docstring below each field. Pydantic could read them, at a cost to every import."""
    found = {}
    for owner in reversed(section.__mro__[: section.__mro__.index(Section)]):
        [definition] = ast.parse(inspect.getsource(owner)).body
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    if missing := [name for name in section.model_fields if name not in found]:
        raise ValueError(f"{section.__name__} has no docstring below: {', '.join(missing)}")
    return found


def toml(value: Any) -> str:
    return json.dumps(value).replace("Infinity", "inf")


def bounds(schema: dict[str, Any]) -> str:
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    given = {sign: schema[key] for key, sign in signs.items() if key in schema}
    # The limits of a 64-bit id would tell a reader nothing.
    said = ", ".join(f"{sign} {limit:,.10g}" for sign, limit in given.items() if abs(limit) < 2**63)
    return f" ({said})" if said else ""


def kind(schema: dict[str, Any], links: dict[str, str]) -> str:
    """A JSON schema in words. `links` leads to each table, by the name of its class."""
    match schema:
        case {"$ref": reference}:
            return links[reference.rpartition("/")[2]]
        case {"anyOf": options}:
            return " or ".join(kind(each, links) for each in options if each != {"type": "null"})
        case {"enum": values}:
            return ", ".join(f"`{toml(value)}`" for value in values)
        case {"const": value}:
            return f"`{toml(value)}`"
        case {"format": name}:
            return name
        case {"prefixItems": [first, _]}:
            return f"pair of {kind(first, links)}"
        case {"items": item}:
            return f"list of {kind(item, links)}"
        case {"patternProperties": patterns}:
            return f"by name: {kind(*patterns.values(), links)}"
        case {"additionalProperties": dict(item)}:
            return f"by name: {kind(item, links)}"
        case {"type": "object"}:
            return "table"
    return WORDS.get(schema["type"], schema["type"]) + bounds(schema)


def default(name: str, field: FieldInfo) -> str:
    if field.is_required():
        return "" if name == "name" else "required"
    if field.default_factory or field.default is None or isinstance(field.default, Section):
        return ""
    return f"`{toml(field.default)}`"


def within(annotation: Any, place: str) -> Iterator[tuple[type[Section], str]]:
    """The tables that a key's type holds, at any depth, with where they are written."""
    if get_origin(annotation) is dict:
        place += ".NAME"
    elif isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation, place
        for name, field in annotation.model_fields.items():
            yield from within(field.annotation, f"{place}.{field.alias or name}".lstrip("."))
    for argument in get_args(annotation):
        yield from within(argument, place)


def render() -> str:
    places: dict[type[Section], list[str]] = {}
    models = [(section, f"training.settings.{name}") for name, section in SETTINGS.items()]
    for section, place in (*within(Study, ""), *models):
        places.setdefault(section, []).append(place)
    links = {
        section.__name__: f"[table](#{place.replace('.', '').lower()})"
        for section, (place, *_) in places.items()
    }
    lines = [START]
    for section, (place, *others) in places.items():
        lines += [f"## `{place}`\n" if place else "## Top level\n"]
        if others:
            lines += [f"The same keys go in {', '.join(f'`{other}`' for other in others)}.\n"]
        lines += ["| Key | Type | Default | Meaning |", "|---|---|---|---|"]
        schemas, said = TypeAdapter(section).json_schema()["properties"], meanings(section)
        for name, field in section.model_fields.items():
            key = field.alias or name
            cells = [f"`{key}`", kind(schemas[key], links), default(name, field), said[name]]
            lines += [f"| {' | '.join(cells).removesuffix('.')} |"]
        lines += [""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
