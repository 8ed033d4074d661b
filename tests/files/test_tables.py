"""Every way of saving a table gives the same rows, or a message that names the cause."""

import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omopfeat.errors import InputError
from omopfeat.files import grid, tables, workbook
from omopfeat.files.tables import read_table

REQUIRED = [["person_id", "subject_id"], ["index_date"], ["stage"]]
HEADER = ["person_id", "index_date", "stage"]
CLEAN = "person_id,index_date,stage\n1,2020-01-15,régional\n2,2019-03-04,\n"
ROWS = [(1, date(2020, 1, 15), "régional"), (2, date(2019, 3, 4), None)]


def rows(path, **options):
    table = read_table(path, REQUIRED, **options)
    columns = table.ids(REQUIRED[0]), table.dates("index_date", None), table.texts("stage")
    assert [column.type for column in columns] == [pa.int64(), pa.date32(), pa.string()]
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cohort"


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n,,\n", ",\n")),
        "sep=:\n" + CLEAN.replace(",", ":"),
        '"Extract, 2024\nperson_id is the key\n\n' + CLEAN,
        CLEAN.replace("person_id,index_date", ' Subject ID ,"INDEX\nDATE"'),
        CLEAN.replace("stage\n", "stage\n---,---,---\n"),
        CLEAN.replace("\n2", "\nperson_id,index_date,stage\n2"),
        CLEAN.replace("04,\n", "04"),
        CLEAN.replace("régional\n", "régional,\n").replace("04,", "04,,"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("\n1,", '\n="1",'),
        CLEAN + "Total,,2\n",
        CLEAN + "\n(2 rows affected)\nGenerated on January 5, 2024\nFor internal use\n\x1a",
    ],
)
def test_layouts(path, text):
    path.write_bytes(text.encode())
    assert rows(path) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(path, encoding):
    path.write_bytes("id;x\n199;€\n574;régional\n".encode(encoding))
    assert read_table(path, [["id"]]).texts("x").to_pylist() == ["€", "régional"]


@pytest.mark.parametrize("first", ["N", "Total", "Total prostatectomy", "not stated", "#1"])
def test_a_last_row_of_data_is_no_footer(path, first):
    path.write_text(f"stage,person_id,index_date,note\n{first},1,2020-01-15\n")
    assert rows(path) == [(1, date(2020, 1, 15), first)]


def test_footers_are_listed(path):
    path.write_bytes((CLEAN + "Total,,2\n").encode())
    assert read_table(path, REQUIRED).footers == ["Total 2"]


def test_blank_cells_are_null_and_no_rows_is_empty(path):
    path.write_text("person_id,index_date,stage\n,2020-01-15,NA\nNA,NULL,1.0\n")
    assert rows(path) == [(None, date(2020, 1, 15), "NA"), (None, None, "1")]
    path.write_text("person_id,index_date,stage\n")
    assert rows(path) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("person_id,dx date,stage\n", "no column 'index_date'. Its header has .*'dx date'"),
        ("1,2020-01-15,distant\n", "No row among the first 100"),
        ("Title\n\n" + CLEAN + '3,,"a\nb"\nx7,,\n', "line 8, column 'person_id': 'x7' is not"),
        (CLEAN + "3,2020-01-01,distant, bone\n", "line 4 has 4 cells"),
        (CLEAN + "3,2020-01-01,a,\n", "line 4 has 4 cells"),
        (CLEAN + '3,2020-01-01,"a\n4,2020-01-01,b\n', "line 4: a quoted value"),
        (CLEAN + '3,2020-01-01,"\n4,2020-01-01,"\n', "line 4: .* runs on"),
        ("person_id,index_date,stage,Stage\n1,,a,b\n", "2 columns called"),
        (CLEAN + "\0", "not plain text"),
        ("PK\x03\x04 cut short", "damaged"),
        ("PAR1 cut short", "damaged"),
    ],
)
def test_refusals(path, text, message):
    path.write_bytes(text.encode())
    with pytest.raises(InputError, match=message):
        rows(path)


def test_missing_file(path):
    with pytest.raises(InputError, match="Cannot read"):
        rows(path)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (tables, "MAX_BYTES", "is larger than"),
        (grid, "MAX_ROWS", "over 1 rows"),
        (workbook, "MAX_UNPACKED_BYTES", "unpacks to"),
    ],
)
def test_limits(path, monkeypatch, module, limit, message):
    save_book(path, data=[HEADER, *ROWS])
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=message):
        rows(path)


def test_lines_are_right_across_batches(path):
    path.write_text("id,x\n" + "".join(f"{n},a\n" for n in range(25_000)))
    table = read_table(path, [["id"]])
    assert table.ids("id").to_pylist() == list(range(25_000))
    assert table.where(24_999).endswith("line 25001")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1).filter(lambda n: n % 10),
            st.dates(date(1900, 1, 1), date(2300, 1, 1)),
            st.text('aé,;"\n\t ', max_size=6).map(lambda text: f"x{text}x"),
        )
    ),
    st.sampled_from(",;\t"),
)
def test_round_trip(tmp_path_factory, content, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([HEADER, *content])
    path = tmp_path_factory.getbasetemp() / "round-trip"
    path.write_bytes(text.getvalue().encode())
    assert rows(path) == content


def test_workbook_table_is_found_among_sheets_and_titles(path):
    data = [[1.0, datetime(2020, 1, 15, 23, 59), "régional", None, "aside"], [], ["2", 43528]]
    save_book(path, notes=[["Read me"]], data=[["Title"], *([None, *r] for r in [HEADER, *data])])
    assert rows(path) == ROWS


def test_workbook_with_two_tables_needs_a_sheet(path):
    save_book(path, old=[HEADER, ROWS[0]], new=[HEADER, *ROWS])
    with pytest.raises(InputError, match="several sheets"):
        rows(path)
    with pytest.raises(InputError, match="no sheet 'newer'"):
        rows(path, sheet="newer")
    assert rows(path, sheet="New") == ROWS


def test_workbook_keeps_long_ids_only_as_text(path):
    save_book(path, data=[HEADER, ["1741351032930224901"], [999_999_999_999_999]])
    assert [row[0] for row in rows(path)] == [1741351032930224901, 999_999_999_999_999]
    save_book(path, data=[HEADER, [1234567890123456]])
    with pytest.raises(InputError, match=r"sheet 'data', row 2, .* rounded"):
        rows(path)


def test_workbook_formats_give_leading_zeros_and_the_epoch(path):
    book = save_book(path, data=[["mrn", "day"], [123, 42383]])
    book["data"]["A2"].number_format = "000000"
    book.epoch = datetime(1904, 1, 1)
    book.save(path)
    table = read_table(path, [["mrn"]])
    assert table.record_numbers("mrn").to_pylist() == ["000123"]
    assert table.dates("day").to_pylist() == [date(2020, 1, 15)]


def test_workbook_merged_cells_hold_for_each_row(path):
    book = save_book(path, data=[HEADER, [1, None, "distant"], [2], [3]])
    book["data"].merge_cells("C2:C3")
    book.save(path)
    assert [row[2] for row in rows(path)] == ["distant", "distant", None]


def test_workbook_dates_that_excel_half_converted(path):
    save_book(path, data=[HEADER, [1, "15/01/2020"], [2, date(2019, 4, 3)]])
    with pytest.raises(InputError, match="swapped day and month"):
        rows(path)
    save_book(path, data=[HEADER, [1, "15/01/2020", "régional"], [2, "04/03/2019"]])
    assert rows(path) == ROWS


@pytest.mark.parametrize(
    "ids", [[1, 2], [1.0, 2.0], ["1", "2"], [Decimal("1.000"), Decimal("2.000")]]
)
def test_parquet(path, ids):
    moments = [datetime(2020, 1, 16, 3, tzinfo=UTC), datetime(2019, 3, 4, 12, tzinfo=UTC)]
    days = pa.array(moments, pa.timestamp("ns", "America/New_York"))
    stages = pa.array(["régional", None]).dictionary_encode()
    pq.write_table(pa.table([ids, days, stages], ["PERSON_ID", "index_date", "stage"]), path)
    assert rows(path) == ROWS


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (pa.array([1e10, 2.0**53 + 2]), "row 2, .* rounded"),
        (pa.array([5, 123456789.0], pa.float32()), "row 2, .* rounded"),
        (pa.array([[1]]), "cannot be read"),
    ],
)
def test_parquet_refusals(path, ids, message):
    pq.write_table(pa.table({"id": ids}), path)
    with pytest.raises(InputError, match=message):
        read_table(path, [["id"]]).ids("id")
