"""How cells spell dates and numbers, in the form that `load/cells.sql` applies to whole files.

The patterns are those by which `omopfeat.files` reads cohorts, so the two cannot drift apart.
"""

import re
from collections.abc import Collection

from omopfeat.files.column import MISSING
from omopfeat.files.dates import NAMED, TIME, WEEKDAY, Order
from omopfeat.files.numbers import GROUP_MARKS, ROUND_NUMBER, SPELLINGS

_GAP = "[-/. ] ?"
_YEAR_LAST = rf"(\d\d?){_GAP}(\d\d?){_GAP}(\d{{4}})\.?"
_COMPACT = r"(\d{4})(\d\d)(\d\d)(?:t?\d{6}z?|\d{4}|\.0)?"

RULES = {
    "missing": MISSING,
    "time": TIME,
    "weekday": WEEKDAY.pattern,
    "numbers": {mark: rf"\s*(?:{spelling.pattern})\s*" for mark, spelling in SPELLINGS.items()},
    # One group after a point or a comma could be a fraction.
    "grouped": rf"\s*[+-]?[1-9]\d{{0,2}}(([{GROUP_MARKS}]\d\d\d)+|([.,]\d\d\d){{2,}})\s*",
    # Among millions of ids, R also writes some like 1.234e+09, with fewer digits than the six that
    # rounding leaves. Spark writes every digit, and no plus sign as a spreadsheet would.
    "exact_exponent": rf"{ROUND_NUMBER}|^\d\.\d{{3,4}}e\+(09|10)$|^-?\d\.\d+E([7-9]|1[0-4])$",
}


def day_rewrites(order: Order | None) -> list[tuple[str, str]]:
    """For each spelling of a day, its pattern and what turns it into `year|month|day`."""
    spellings = {rf"(\d{{4}}){_GAP}(\d\d?){_GAP}(\d\d?)\.?": "ymd", _COMPACT: "ymd"}
    spellings |= {named.pattern: "".join(named.groupindex) for named in NAMED}
    if order:
        spellings[_YEAR_LAST] = order
    return [
        (f"^(?:{pattern})$", "|".join(rf"\{parts.index(part) + 1}" for part in "ymd"))
        for pattern, parts in spellings.items()
    ]


def order_in(dates: Collection[str]) -> Order | None:
    """The order of day and month, if some of these dates show one and none the other."""
    pairs = [found for date in dates if (found := re.match(_YEAR_LAST, date))]
    day_first, month_first = (any(int(pair[n]) > 12 for pair in pairs) for n in (1, 2))
    return None if day_first == month_first else "dmy" if day_first else "mdy"
