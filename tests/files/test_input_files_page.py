"""The examples in docs/input-files.md."""

import re
from datetime import date
from pathlib import Path

from omopfeat.files.atlas import Item, read_concept_set
from omopfeat.files.ranges import Range, read_ranges
from omopfeat.files.tables import read_table

PAGE = (Path(__file__).parents[2] / "docs/input-files.md").read_text("utf-8")


def example(tmp_path, label):
    path = tmp_path / "example"
    path.write_text(re.search(f"```{label}\n(.*?)```", PAGE, re.DOTALL)[1])
    return path


def test_cohort(tmp_path):
    table = read_table(example(tmp_path, "csv cohort"), [["person_id"], ["summary_stage"]])
    assert table.ids("person_id").to_pylist() == [1001, 1002]
    assert table.dates("index_date").to_pylist() == [date(2020, 1, 15), date(2019, 3, 4)]


def test_date_spellings(tmp_path):
    section = PAGE[PAGE.index("| Spelling") : PAGE.index("All of these")]
    for cell in re.findall("`(.*?)`", section):
        (tmp_path / "day").write_text(f'day\n"{cell}"')
        assert read_table(tmp_path / "day", [["day"]]).dates("day")[0].as_py() == date(2020, 1, 15)


def test_ranges(tmp_path):
    assert read_ranges(example(tmp_path, "csv ranges")) == [
        Range("2339-0", "mg/dL", 70, 99),
        Range("2093-3", "mg/dL", None, 200),
        Range("5811-5", None, 1.005, 1.03),
    ]


def test_concept_set(tmp_path):
    assert read_concept_set(example(tmp_path, "json")) == [
        Item(201826, excluded=False, descendants=True, mapped=False),
        Item(4058243, excluded=True, descendants=False, mapped=False),
    ]
