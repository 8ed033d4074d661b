"""A table of text, and how figures are written in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from omopfeat.report.view import Interval

NOT_DEFINED = "n/a"


class Cell(NamedTuple):
    text: str
    detail: str = ""


@dataclass(frozen=True)
class Row:
    """A row without `cells` is the heading of those that follow."""

    name: str | Cell
    cells: Sequence[str | Cell] = ()
    marked: bool = False


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Row]


def number(value: float, sign: str = "", digits: int = 2) -> str:
    if math.isnan(value):
        return NOT_DEFINED
    # A bound just off zero decides the verdict, so it must not be written as zero.
    while sign and value and not round(value, digits) and digits < 6:
        digits += 1
    return f"{value:{sign}.{digits}f}".replace("-", "\N{MINUS SIGN}")


def estimate(interval: Interval, sign: str = "", digits: int = 2) -> Cell:
    value, low, high = (number(each, sign, digits) for each in interval)
    return Cell(value, "" if NOT_DEFINED in (value, low, high) else f"{low} to {high}")


def in_words(interval: Interval, sign: str = "") -> str:
    value, bounds = estimate(interval, sign)
    return f"{value} (95% interval {bounds})" if bounds else value


def percent(share: float) -> str:
    if math.isnan(share):
        return NOT_DEFINED
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"
