"""Standard output: tables for people, JSON for programs."""

import dataclasses
import datetime
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omopfeat.findings import Finding

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table
    from rich.text import Text

UNWRAPPED_WIDTH = 160


def printable(text: object) -> str:
    """Text from the data, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", str(text))


def table(
    headers: Sequence[str], rows: Iterable[Sequence[Any]] = (), title: str | None = None
) -> "Table":
    """A header that starts with ">" aligns its column to the right."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    heading = Text(printable(title), "bold") if title else None
    result = Table(box=box.SIMPLE_HEAD, title=heading, title_justify="left", show_edge=False)
    for header in headers:
        is_right = header.startswith(">")
        result.add_column(
            header.removeprefix(">"), justify="right" if is_right else "left", overflow="fold"
        )
    for row in rows:
        result.add_row(*map(cell, row))
    return result


def cell(value: Any) -> str:
    """Counts get separators, and shares two decimals. Pass an id as text."""
    match _plain(value):
        case None:
            return "-"
        case bool(flag):
            return "yes" if flag else "no"
        case int(count):
            return f"{count:,}"
        case float(number):
            return f"{number:.2f}"
        case other:
            return printable(other)


def is_missing(value: Any) -> bool:
    return _plain(value) is None


def finding_lines(findings: Iterable[Finding]) -> Iterator["Text"]:
    """Notes first, so that the warnings are the last thing on the screen."""
    from rich.text import Text

    for finding in sorted(findings, key=lambda finding: finding.level):
        style = "yellow" if finding.level == "warning" else "dim"
        yield Text.assemble((f"{finding.level.capitalize()}: ", style), printable(finding))


def attrition_lines(attrition: "pd.DataFrame") -> Iterator[str]:
    for step in attrition.itertuples():
        yield (
            f"  left out {step.removed:,}: {step.reason}"
            if step.removed
            else f"{step.reason}: {step.remaining:,}"
        )


def print_parts(parts: Iterable[Any]) -> None:
    from rich.console import Console
    from rich.table import Table

    width = None if sys.stdout.isatty() else UNWRAPPED_WIDTH
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    for part in parts:
        is_table = isinstance(part, Table)
        console.print(printable(part) if isinstance(part, str) else part, soft_wrap=not is_table)
        if is_table:
            console.print()


def print_json(data: Any) -> None:
    print(json.dumps(_plain(data), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    """A value in JSON's own types. What is undefined becomes None."""
    import numpy as np
    import pandas as pd

    match value:
        case Finding():
            return {"level": value.level, "topic": value.topic, "message": str(value)}
        case pd.DataFrame():
            return _plain(value.to_dict("records"))
        case dict() | pd.Series():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case np.generic():
            return _plain(value.item())
        case float():
            return value if math.isfinite(value) else None
        case _ if value is pd.NA or value is pd.NaT:
            return None
        case datetime.date():
            return value.isoformat().removesuffix("T00:00:00")
        case Path():
            return str(value)
        case _ if dataclasses.is_dataclass(value):
            return _plain(vars(value))
    return value
