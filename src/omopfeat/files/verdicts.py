"""Reviewers' verdicts, as they type them."""

import re
from pathlib import Path

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.files.grid import key
from omopfeat.files.spreadsheet import TEXT_MARK
from omopfeat.files.tables import read_table

SPELLINGS = {
    "yes": "y, 1, true, t, case, positive, pos, confirmed",
    "no": "n, 0, false, f, non-case, not a case, not case, no case, control, negative, neg",
    "unsure": "?, ??, ???, u, not sure, uncertain, unclear, unknown, maybe, n/a, indeterminate",
}
VERDICTS = {
    key(word): verdict
    for verdict, words in SPELLINGS.items()
    for word in (verdict, *words.split(", "))
}


def read_verdicts(path: Path) -> pd.DataFrame:
    """For each row with an item: `item`, `verdict` (yes, no, unsure or null), `where` it is, and
    its `person_id` as text if the cell still holds an exact one."""
    sheet = read_table(path, ["item", "verdict"])
    people = sheet.texts("person_id").to_pylist() if sheet.has("person_id") else [None] * len(sheet)
    cells = zip(sheet.texts("item").to_pylist(), sheet.texts("verdict").to_pylist(), strict=True)
    rows = []
    for row, (item, text) in enumerate(cells):
        where = sheet.where(row)
        if item:
            verdict = text and _verdict(text, where)
            rows.append((item.upper(), verdict, where, _exact_id(people[row] or "")))
        elif text:
            raise InputError(
                f"{where} has a verdict and no item. Restore it from the exported sheet."
            )
    if not rows:
        raise InputError(f"{path} has no rows. Give the sheet that `review export` wrote.")
    return pd.DataFrame(rows, columns=["item", "verdict", "where", "person_id"], dtype=object)


def _verdict(text: str, where: str) -> str:
    # Any other punctuation can change the meaning, as in "yes?", "-1" and "(case)".
    plain = re.sub(r"(?<=\w)[ /-](?=[^\W\d])|(?<=^[01])[.,]0+$|[.!]$", "", " ".join(text.split()))
    if (plain.isalnum() or not plain.strip("?")) and key(plain) in VERDICTS:
        return VERDICTS[key(plain)]
    raise InputError(
        f"{where}: the verdict {text[:40]!r} is not understood. Write yes, no or unsure, and put "
        "anything else under comment."
    )


def _exact_id(text: str) -> str | None:
    """A spreadsheet keeps 15 digits of a number, and ends a longer one in zeros."""
    digits = text.removeprefix(TEXT_MARK)
    is_rounded = digits == text and re.fullmatch(r"-?[0-9]{15}0+", digits)
    return str(int(digits)) if re.fullmatch(r"-?[0-9]{1,19}", digits) and not is_rounded else None
