"""Queries, and their rendering from the templates in `sql/`.

Whatever a template prints becomes a SQL literal, unless it is marked as `Sql`. Text from users or
their data therefore stays text without anyone having to remember a filter.
"""

import datetime
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa
from markupsafe import Markup as Sql

from omopfeat import resources
from omopfeat.errors import InputError

__all__ = ["Query", "Sql", "fragment", "identifier", "literal", "purpose", "render"]


@dataclass(frozen=True)
class Query:
    """A template with its values. `given` tables travel as parameters: `{{ given('name') }}`."""

    template: str
    values: Mapping[str, Any] = field(default_factory=dict)
    given: Mapping[str, pa.Table] = field(default_factory=dict)


class Name(Sql):
    """A name in standard double quotes. A template prints it in its own engine's."""


def identifier(*parts: str) -> Name:
    """Quote a name, such as a column or a schema and a table."""
    return Name(".".join(_quote(part, '"') for part in parts))


def literal(value: object, engine: str) -> Sql:
    """Write a value as SQL. A collection becomes a list with commas, or NULL if it is empty."""
    match value:
        case Name():
            return _respell(value, _macros(engine))
        case Sql():
            return value
        case None:
            return Sql("NULL")
        case bool():
            return Sql("TRUE" if value else "FALSE")
        case int() | np.integer():
            return Sql(f"({value})" if value < 0 else value)
        case float() if math.isfinite(value):
            return Sql(f"CAST('{value}' AS {_macros(engine).DOUBLE})")
        case datetime.datetime():
            return Sql(f"TIMESTAMP '{value.isoformat(' ')}'")
        case datetime.date():
            return Sql(f"DATE '{value.isoformat()}'")
        case str():
            db, quoted = _macros(engine), _quote(value, "'")
            if any(mark in value for mark in db.UNQUOTABLE):
                return Sql(f"CAST(X'{value.encode().hex()}' AS {db.TEXT})")
            return Sql(quoted)
        case list() | tuple() | np.ndarray():
            return Sql(", ".join(literal(item, engine) for item in value) or "NULL")
        case jinja2.Undefined():
            return Sql(str(value))  # raises, and names the missing variable
    raise TypeError(f"A {type(value).__name__} cannot be written as SQL")


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} holds a NUL character, which SQL cannot carry. Remove it.")
    return mark + text.replace(mark, mark * 2) + mark


def _respell(name: Name, db: Any) -> Sql:
    if any(mark in name for mark in db.UNNAMEABLE):
        raise InputError(f"The name {name} holds {db.UNNAMEABLE[0]}, which cannot be quoted.")
    parts = (part.replace('""', '"') for part in re.findall(r'"((?:[^"]|"")*)"', str(name)))
    return Sql(".".join(_quote(part, db.NAME_QUOTE) for part in parts))


def _macros(engine: str) -> Any:
    return _environment(engine).globals["db"]


@cache
def _environment(engine: str) -> jinja2.Environment:
    # Asking for the context keeps Jinja from printing constants as it compiles the engine's macros.
    @jinja2.pass_context
    def finalize(_: object, value: object) -> Sql:
        return literal(value, engine)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resources.folder("sql")),
        undefined=jinja2.StrictUndefined,
        autoescape=True,  # makes the output of macros `Sql`; `finalize` does the escaping
        finalize=finalize,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["identifier"] = identifier
    plain, own = (environment.get_template(f"macros/{name}.sql") for name in ("plain", engine))
    environment.globals["db"] = SimpleNamespace(**vars(plain.module) | vars(own.module))
    return environment


def fragment(engine: str, macro: str, *arguments: Any) -> Sql:
    """The SQL of one macro of `macros/cdm.sql`."""
    module = _environment(engine).get_template("macros/cdm.sql").module
    text: Sql = getattr(module, macro)(*arguments)
    return text.strip()


def render(query: Query, engine: str, given: Callable[[str], Sql]) -> str:
    """The text of a query for one engine. `given` names the relation of a parameter table."""
    template = _environment(engine).get_template(query.template)
    return template.render(**query.values, given=given).strip()


def purpose(template: str) -> str:
    """The comment that opens a template, which says what one of its rows means."""
    source = (resources.folder("sql") / template).read_text("utf-8")
    return " ".join(source.removeprefix("{#").partition("#}")[0].split())
