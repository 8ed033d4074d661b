"""The spellings of ids, dates and numbers."""

from datetime import date

import pytest

from omopfeat.errors import InputError
from omopfeat.files.tables import read_table


@pytest.fixture
def table(tmp_path):
    def make(*cells, delimiter=";"):
        path = tmp_path / "table.csv"
        path.write_bytes("".join(f'n{delimiter}"{c}"\n' for c in ("x", *cells)).encode())
        return read_table(path, [["x"]])

    return make


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([2**63 - 1, -(2**63), 2**53 + 1], [2**63 - 1, -(2**63), 2**53 + 1]),
        (["12.0", "007", "+5", "1e+05", "1 234"], [12, 7, 5, 100_000, 1234]),
        (["1,234", "5,000"], [1234, 5000]),
        ([1741351032930220000, 1741351032930224901], [1741351032930220000, 1741351032930224901]),
        ([1234567890123450], [1234567890123450]),
    ],
)
def test_ids(table, cells, expected):
    assert table(*cells).ids("x").to_pylist() == expected


@pytest.mark.parametrize("method", ["ids", "record_numbers"])
@pytest.mark.parametrize(
    "cell",
    ["1.74135E+18", "1,23457E+11", "1.23457e+06", "1741351032930224896.0", "-1741351032930220000"],
)
def test_rounded_ids_are_refused(table, method, cell):
    with pytest.raises(InputError, match=r"line 3, column 'x'.* rounded"):
        getattr(table(7, cell), method)("x")


@pytest.mark.parametrize("cell", ["1.5", "0x1F", "5.000", 2**63, "9" * 5000, "#REF!", "1-2"])
def test_bad_ids(table, cell):
    with pytest.raises(InputError, match="line 2, column 'x'"):
        table(cell).ids("x")


def test_record_numbers_stay_text(table):
    found = table("00123", "12E45", "456.0", "NULL").record_numbers("x")
    assert found.to_pylist() == ["00123", "12E45", "456", None]


@pytest.mark.parametrize(
    "cell",
    [
        *("2020-01-15", "2020/1/15", "20200115", "15/01/2020", "1/15/2020", "15.01.20", "1/15/20"),
        *("15 Jan 2020", "15-JAN-20", "15JAN2020:10:00:00", "Wednesday, January 15th, 2020"),
        *("2020-01-15T23:30:00-05:00", "2020-01-15 00:00:00.000Z", "1/15/2020 11:30 PM"),
        *("15-JAN-20 10.30.00.000000 AM", "Wed Jan 15 10:30:00 UTC 2020", "43845", "43845.99"),
    ],
)
def test_date_spellings(table, cell):
    assert table(cell).dates("x").to_pylist() == [date(2020, 1, 15)]


@pytest.mark.parametrize(
    ("cells", "order", "first"),
    [
        (["03/04/2020"], "dmy", date(2020, 4, 3)),
        (["03/04/2020"], "mdy", date(2020, 3, 4)),
        (["03/04/2020", "13/04/2020"], None, date(2020, 4, 3)),
        (["03/04/2020", "04/13/2020"], None, date(2020, 3, 4)),
        (["03/03/2020"], None, date(2020, 3, 3)),
        (["03/04/98"], "dmy", date(1998, 4, 3)),
    ],
)
def test_order_of_day_and_month(table, cells, order, first):
    assert table(*cells).dates("x", order)[0].as_py() == first


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["03/04/2020"], None, "4 March 2020 or 3 April 2020.* Set cohort.date_order"),
        (["20-01-15"], None, "20 January 2015 or 15 January 2020"),
        (["13/04/2020", "04/13/2020"], None, "line 2.* day first.* line 3 has the month first"),
        (["13/04/2020"], "mdy", 'does not fit cohort.date_order = "mdy"'),
        (["13/04/68"], "dmy", "1968 or 2068"),
        (["9999-12-31"], None, "placeholder"),
        *(([c], None, "not a date") for c in ("2021-02-29", "2020", "Jan 2020", "21929", "10:30")),
    ],
)
def test_bad_dates(table, cells, order, message):
    with pytest.raises(InputError, match=message):
        table(*cells).dates("x", order)


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["3,5", "150.000", "1,005"], ";", [3.5, 150_000, 1.005]),
        (["3.5", "150,000", "1.005"], ",", [3.5, 150_000, 1.005]),
        (["1.005"], ",", [1.005]),
        (["1 234,5", "\u22122.5", "1.234e-3", "0,125"], ";", [1234.5, -2.5, 0.001234, 0.125]),
    ],
)
def test_numbers(table, cells, delimiter, expected):
    assert table(*cells, delimiter=delimiter).numbers("x").to_pylist() == expected


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [(["1,500"], ","), (["1.500"], ";"), (["1.500", "2,5"], ","), (["<5"], ","), (["1e999"], ",")],
)
def test_bad_or_ambiguous_numbers(table, cells, delimiter):
    with pytest.raises(InputError, match="line 2, column 'x'"):
        table(*cells, delimiter=delimiter).numbers("x")
