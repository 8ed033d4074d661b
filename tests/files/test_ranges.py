import pytest

from omopfeat.errors import InputError
from omopfeat.files.ranges import Range, read_ranges


def test_ids_codes_and_duplicates(tmp_path):
    path = tmp_path / "ranges.csv"
    path.write_text(
        "Concept ID;code;unit_concept_id;unit;Range Low;Range High\n"
        "3000483;2339-0;8840;mg/dL;70;99,5\n"
        "3000483;;8840;;70;99,5\n"
        ";5811-5;0;NA;1,005;\n"
    )
    assert read_ranges(path) == [Range(3000483, 8840, 70, 99.5), Range("5811-5", None, 1.005, None)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "no ranges"),
        (",g,1,2", "line 2 names no test"),
        ("a,g,,", "line 2 has no bound"),
        ("a,g,3,2", r"low \(3\) is above high \(2\)"),
        ("a,g,0,0", "counts as no range"),
        ("a,g,1,2\na,,1,3\na,g,1,3", "line 4 gives test a in g another range than .*line 2"),
    ],
)
def test_refusals(tmp_path, rows, message):
    path = tmp_path / "ranges.csv"
    path.write_text(f"code,unit,low,high\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_ranges(path)


def test_a_misspelt_header_is_not_read_as_blanks(tmp_path):
    path = tmp_path / "ranges.csv"
    path.write_text("code,unit,low,hihg\na,g,1,2\n")
    with pytest.raises(InputError, match="no column 'high'"):
        read_ranges(path)
