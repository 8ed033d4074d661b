import re
import tomllib

import openpyxl

import omopfeat
from omopfeat.files.verdicts import _verdict
from omopfeat.workflows.rule_evaluation import ASSUMPTION
from tests import pages


def test_both_pages_run_with_simulated_verdicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [study] = pages.blocks("rule-evaluation.md", "toml")
    (tmp_path / "study.toml").write_text(study)
    output = pages.run_commands("rule-evaluation.md")[-1][1]
    assert ASSUMPTION in output and re.search(r"sensitivity +0\.\d+ +0\.\d+ to 0\.\d+", output)

    [labelled] = pages.blocks("chart-review.md", "toml")
    pages.run_commands("chart-review.md", block=0)
    book = openpyxl.load_workbook("charts.xlsx")
    column = [cell.value for cell in book.active[1]].index("verdict")
    for number, row in enumerate(book.active.iter_rows(min_row=2)):
        row[column].value = "yes" if number < 30 else "no"
    book.save("charts.xlsx")
    [(_, output)] = pages.run_commands("chart-review.md", block=1)
    assert re.search(r"recall +0\.\d+ +0\.\d+ to 0\.\d+", output)

    again = omopfeat.Study.from_dict(tomllib.loads(study) | tomllib.loads(labelled))
    labels = omopfeat.validate(1, again, omopfeat.connect("diabetes.duckdb")).predictions["label"]
    assert (len(labels), labels.sum()) == (100, 30)


def test_every_listed_spelling_is_read():
    page = (pages.DOCS / "chart-review.md").read_text("utf-8")
    listed = re.findall(r"^\| (yes|no|unsure) \| (.*) \|$", page, re.MULTILINE)
    assert len(listed) == 3
    for verdict, words in listed:
        assert {_verdict(word.upper(), "") for word in words.split(", ")} == {verdict}
