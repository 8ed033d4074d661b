"""`load` reads cells in SQL and cohorts are read in Python. Here both get the same spellings."""

import csv
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pytest

from omopfeat.cdm import spec
from omopfeat.errors import InputError
from omopfeat.files.column import Column
from omopfeat.files.dates import to_dates
from omopfeat.files.numbers import to_ids, to_numbers
from omopfeat.ingest.layout import Expected
from omopfeat.ingest.source import Source
from omopfeat.ingest.workspace import workspace
from omopfeat.warehouse import Sql

REFUSED = "refused"
DAY = date(2020, 9, 3)
DAYS = (
    "2020-09-03|2020-9-3|2020/09/03|2020.09.03|2020. 9. 3.|20200903|20200903.0|03/09/2020|3.9.2020|"
    "03-09-2020|3. 9. 2020|03-SEP-2020|03SEP2020|3 Sept 2020|3 September 2020|Sep 3, 2020|"
    "3rd of September, 2020|September 3rd 2020|2020-Sep-03|Thu, 3 Sep 2020|Thursday 2020-09-03"
)
MOMENTS = {
    "2020-09-03": "00:00",
    "3 Sep 2020": "00:00",
    "2020-09-03T23:05:00-05:00": "23:05",
    "2020-09-03 23:05:01.25 UTC": "23:05:01.25",
    "2020-09-03 23:05:01,25": "23:05:01.25",
    "2020-09-03 11:05:00 PM": "23:05",
    "2020-09-03 11:05:00 PM ": "23:05",
    "2020-09-03 12:05 a.m.": "00:05",
    "03/09/2020 12:05 PM EST": "12:05",
    "03/09/2020 9:05:01 +02:00": "09:05:01",
    "03SEP2020:23:05:01": "23:05:01",
    "03-SEP-2020 11.05.01.500000 PM": "23:05:01.5",
    "Sep 3, 2020 at 1:05pm": "13:05",
    "20200903T230501Z": "23:05:01",
    "202009032305": "23:05",
}
MISSING = dict.fromkeys(["NA", "null", "NaN", "None", "#N/A", "n/a", "<NA>", ".", "-"])


def refused(*spellings):
    return dict.fromkeys(spellings, REFUSED)


# A pair is what `load` and what a cohort make of a spelling. docs/loading.md gives the reasons.
SPELLINGS = {
    "date": {
        **dict.fromkeys([*DAYS.split("|"), *MOMENTS], DAY),
        **refused("2020-02-30", "09/13/2020", "2020-09", "2020", "3 Foo 2020", "today", "infinity"),
        "01-JAN-70": (REFUSED, date(1970, 1, 1)),
        "03/09/20": (REFUSED, DAY),
        "03-SEP-20": (REFUSED, DAY),
        "44077": (REFUSED, DAY),
        "9999-12-31": (date(9999, 12, 31), REFUSED),
    },
    "integer": {
        **dict.fromkeys(["-7", "-07", "-7.0", "-7.00", "-7,0", "\u22127"], -7),
        **dict.fromkeys(["1200000", "+1200000", "1.2e+06", "1,200,000", "1.200.000"], 1_200_000),
        **dict.fromkeys(["1 200", "1\u00a0200", "1'200"], 1200),
        str(2**63 - 1): 2**63 - 1,
        **refused("1.5", "1,5", "1,000", "12_3", "0x1F", "0b1", "1e3", "1 2", str(2**63)),
        **refused("1.23457E+09", "1.23457e+09", "1E+18", "1234567890123456.0"),
        "7.125": (REFUSED, 7125),
        "7.000": (7, REFUSED),
        "1.234e+09": (1_234_000_000, REFUSED),
        "1.2345678E7": (12_345_678, REFUSED),
    },
    "float": {
        **dict.fromkeys(["1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5", "1.2345e3"], 1234.5),
        **dict.fromkeys(["-0.5", "-.5", "-0,500", "\u22120.5", "-5E-1"], -0.5),
        "1.234": 1.234,
        "1,234,567": 1_234_567,
        **refused("inf", "1e999", "1_0", "<5", "5 mg", "1,2,3", "1.2.3"),
        "1,234": (REFUSED, 1234),
    },
}


def as_a_cohort_reads(kind, text):
    column = Column("cell", pa.array([text.strip()]), "line", np.array([2]))
    read = {
        "date": lambda: to_dates(column, "dmy", "date_order", None),
        "integer": lambda: to_ids(column.without_missing()),
        "float": lambda: to_numbers(column.without_missing(), lambda _: {"."}),
    }
    try:
        return read[kind]()[0].as_py()
    except InputError:
        return REFUSED


def as_load_reads(kind, texts, folder):
    """Each cell on its own, after enough rows that none of them is taken for the file's habit."""
    with (folder / "cells.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("n", "cell"), *[(-1, "")] * 2000, *enumerate(texts)])
    fields = spec.fields(f"cell:{kind}")
    with workspace("dmy", thorough=False) as work:
        rows = Source([folder / "cells.csv"], Expected(fields, ()), work).select(fields)
        # So that one query tells all the refusals, each gives a value where it would stop the load.
        marker = "DATE '1111-11-11'" if kind.startswith("date") else "1111"
        rows = Sql(str(rows).replace("error('bad value')", marker))
        found = work.stream(rows).read_all()["cell"].to_pylist()
    return [REFUSED if str(value).startswith("1111") else value for value in found[2000:]]


@pytest.mark.parametrize("kind", SPELLINGS)
def test_load_and_cohorts_read_a_cell_alike(tmp_path, kind):
    expected = SPELLINGS[kind] | MISSING
    loaded = as_load_reads(kind, expected, tmp_path)
    found = {
        text: ours if ours == (theirs := as_a_cohort_reads(kind, text)) else (ours, theirs)
        for text, ours in zip(expected, loaded, strict=True)
    }
    assert {text: value for text, value in found.items() if value != expected[text]} == {}


def test_the_time_of_day_is_kept_as_written(tmp_path):
    found = as_load_reads("datetime", [*MOMENTS, "03/09/2020 25:00"], tmp_path)
    assert found == [*(datetime.fromisoformat(f"{DAY} {t}") for t in MOMENTS.values()), REFUSED]
