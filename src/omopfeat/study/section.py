"""What every table of a study file has in common."""

import datetime
import difflib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from omopfeat.errors import InputError
from omopfeat.files.content import check_nesting, shortened

MOST_NAMES = 200
"""Of windows, lead times, variants, feature sets and reductions."""

_PROBLEMS = {
    "missing": "this is required. Add it.",
    "tuple_type": "this is a list. Write it in brackets, as [{!r:.80}].",
    "string_pattern_mismatch": "it holds a NUL character. Remove that.",
    **dict.fromkeys(
        ("model_type", "dict_type"),
        "this is a table of keys, and not {!r:.80}. Write it as {{ key = value }}.",
    ),
}


class Section(BaseModel):
    """A frozen table of settings, which refuses an unknown key and names the nearest one.

    The docstring below a study's key is its meaning in docs/study-reference.md.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", serialize_by_alias=True, ser_json_inf_nan="constants"
    )

    @classmethod
    def from_dict(
        cls, settings: Mapping[str, Any], folder: Path = Path(), source: str = "The study"
    ) -> Self:
        """Validate the tables of a file. Paths are relative to `folder`."""
        settings = dict(settings)
        check_nesting(settings, source)
        try:
            return cls.model_validate(settings, context={"folder": folder})
        except ValidationError as error:
            raise InputError(f"{source}: {shortened(_describe(error))}") from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, settings: Any) -> Any:
        if isinstance(settings, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in settings:
                if key not in known:
                    raise ValueError(f"unknown key {key!r}. {suggest(str(key), known)}")
        return settings

    def is_set(self, key: str) -> bool:
        """Whether a key differs from its default. A stored study spells out every key."""
        return bool(getattr(self, key) != type(self).model_fields[key].default)

    def exactly_one(self, *keys: str) -> None:
        if sum(map(self.is_set, keys)) != 1:
            raise ValueError(f"give exactly one of: {', '.join(keys)}.")

    def only_with(self, key: str, *others: str) -> None:
        """Refuse a setting that would have no effect."""
        if self.is_set(key) and not any(map(self.is_set, others)):
            raise ValueError(f"{key} only goes with {' or '.join(others)}. Remove it.")


def _describe(error: ValidationError) -> str:
    """The first mistake, after its place. Lists are counted from 1."""
    first = error.errors(include_url=False)[0]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] in _PROBLEMS:
        message = _PROBLEMS[first["type"]].format(first["input"])
    elif first["type"] != "value_error":
        message = f"{message}, and is {first['input']!r:.80}."
    place = ".".join(str(at + 1) if isinstance(at, int) else at for at in first["loc"])
    return f"{place}: {message}" if place else message


def suggest(word: str, known: list[str], most: int = 40) -> str:
    """Point from a mistyped word to the nearest valid one, or else list up to `most` of them."""
    # Comparing two texts takes the product of their lengths.
    if nearest := difflib.get_close_matches(word[:200].lower(), known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if len(known) > most:
        return "Check its spelling."
    return f"Choose from: {', '.join(known)}." if known else "There is none to choose from."


def require_known(what: str, name: Any, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        raise ValueError(f"unknown {what} {name!r}. {suggest(str(name), [*known])}")


@dataclass(frozen=True)
class Among:
    """Annotates a tuple of names that must be `known`. A repeated name counts once."""

    what: str
    known: tuple[str, ...]
    sort: bool = False

    def _check(self, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            require_known(self.what, name, self.known)
        return tuple(sorted({*names}, key=(self.known if self.sort else names).index))

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return AfterValidator(self._check).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"items": {"enum": [*self.known]}}


def beside_study(path: Any, info: ValidationInfo) -> Path:
    """Paths in a study file are relative to it."""
    if not isinstance(path, str | Path) or not path or "\0" in str(path):
        raise ValueError(f"{path!r} is no path. Give that of one file, in quotes.")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path


def _no_number(day: Any) -> Any:
    # Pydantic would read a number as seconds since 1970.
    if isinstance(day, int | float) or (isinstance(day, str) and day.count("-") < 2):
        raise ValueError(f"{day!r} is not a date. Write one such as 2019-01-01.")
    return day


def _each_once(names: tuple[str, ...]) -> tuple[str, ...]:
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f"{name!r} is listed twice. List it once.")
    return names


StudyPath = Annotated[Path, BeforeValidator(beside_study)]
Date = Annotated[datetime.date, BeforeValidator(_no_number)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Names = Annotated[
    tuple[Text, ...], Field(min_length=1, max_length=MOST_NAMES), AfterValidator(_each_once)
]
Switch = Annotated[bool, Field(strict=True)]
Id = Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63)]
Days = Annotated[int, Field(strict=True, ge=0, le=100_000)]
AtLeastOne = Annotated[int, Field(strict=True, ge=1, le=100_000)]
Many = Annotated[int, Field(strict=True, ge=1, le=10**9)]
Share = Annotated[float, Field(strict=True, gt=0, le=1)]
