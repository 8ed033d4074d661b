"""What the tables of a scenario file share: kinds of values, and selections of people."""

import math
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from omopfeat.study.section import Section, suggest

EVERYONE = "all"

Value = TypeVar("Value")


def _in_order(ends: tuple[Any, Any]) -> tuple[Any, Any]:
    if not ends[0] <= ends[1]:
        raise ValueError(f"{ends[0]} is not below {ends[1]}. Write the lower end first.")
    return ends


def _for_everyone(value: Any) -> Any:
    return value if isinstance(value, dict) else {EVERYONE: value}


Domain = Literal["condition", "drug", "procedure", "observation", "measurement", "device"]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1000)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Day = Annotated[int, Field(ge=0, le=40_000)]
Age = Annotated[int, Field(ge=0, le=120)]
Date = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2099, 12, 31))]
Span = Annotated[tuple[Value, Value], AfterValidator(_in_order)]
ByGroup = Annotated[dict[str, Value], BeforeValidator(_for_everyone)]
"""One value, or a table from selections of people to values, of which the last match wins."""


def terms(selection: str) -> Iterator[tuple[str, bool]]:
    """The groups of a selection such as "distant & !referred", and whether each is wanted."""
    for term in map(str.strip, selection.split("&")):
        yield term.removeprefix("!").strip(), not term.startswith("!")


class Period(Section):
    """Days from the index date, or from the onset of the group `after`, for its members only."""

    days: Span[float] = (-math.inf, math.inf)
    after: str = EVERYONE


def check_selections(where: str, settings: Iterable[tuple[str, Any]], groups: list[str]) -> None:
    for key, value in settings:
        if key == "after":
            require(where, "group", value, groups)
        elif isinstance(value, dict) and key != "records":
            for selection in value:
                for name, _ in terms(selection):
                    require(where, "earlier group", name, groups)


def require(where: str, kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise ValueError(f"{where}: there is no {kind} {name!r}. {suggest(name, known)}")
