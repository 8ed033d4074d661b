"""The round trip through a sheet. Every verdict here is simulated from the known truth."""

import csv
import json
import re

import openpyxl
import pandas as pd
import pytest
from scipy import special

import omopfeat
from omopfeat.errors import InputError
from tests.cdm import make_study
from tests.pages import cli
from tests.review.conftest import CODE, SIGN, STUDY


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def judged(site, rows, words=("no", "yes")):
    return [row | {"verdict": words[site.cases[int(row["person_id"][1:])]]} for row in rows]


@pytest.fixture(scope="module")
def exported(site, tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "sheet.csv"
    result = omopfeat.export_review(1, site.warehouse, path, size=60)
    return result, path, judged(site, read(path))


@pytest.fixture
def importing(site, tmp_path):
    def run(*sheets, **options):
        paths = [save(tmp_path / f"{n}.csv", rows) for n, rows in enumerate(sheets)]
        return omopfeat.import_review(paths, site.warehouse, **options)

    return run


def test_reviewing_everyone_in_a_workbook_gives_the_true_metrics(each_site, tmp_path):
    site, path = each_site, tmp_path / "all.xlsx"
    omopfeat.export_review(1, site.warehouse, path, size=1000)
    assert path.stat().st_mode & 0o777 == 0o600
    book = openpyxl.load_workbook(path)
    people, flagged = [], set()
    for _, person, number, _, verdict, _, _, flag, *others in book.active.iter_rows(min_row=2):
        people.append(int(person.value))
        assert (person.data_type, number.value) == ("s", site.numbers[people[-1]])
        assert all(cell.data_type != "f" for cell in others)
        verdict.value = site.cases[people[-1]]
        flagged |= {people[-1]} if flag.value == "yes" else set()
    book.save(path)
    assert sorted(people) == sorted(set(site.people) - site.trained)

    cases = {person for person in people if site.cases[person]}
    found = omopfeat.import_review(path, site.warehouse).metrics.set_index("metric")["value"]
    assert found["precision"] == pytest.approx(len(cases & flagged) / len(flagged))
    assert found["recall"] == pytest.approx(len(cases & flagged) / len(cases))


def test_each_row_has_its_own_persons_features(site, exported):
    sheet = exported[0].sheet
    assert not sheet["score"].is_monotonic_increasing
    floor = special.logit(sheet["score"].min())
    for row in sheet.itertuples():
        words = [text for text in (row.feature_1, row.feature_2) if pd.notna(text)]
        assert any("Sign (raises" in text for text in words) == (row.person_id in site.having[SIGN])
        assert any("HYPERLINK" in text for text in words) == (row.person_id in site.having[CODE])
        total = sum(float(re.search(r"([-+][\d.]+)\)$", text)[1]) for text in words)
        assert total == pytest.approx(special.logit(row.score) - floor, abs=0.02)


def test_no_cell_of_a_csv_file_is_a_formula_or_a_bare_id(site, exported):
    _, path, rows = exported
    assert path.stat().st_mode & 0o777 == 0o600
    pieces = [piece for row in rows for cell in row.values() for piece in cell.split(";")]
    assert any("SUM(1)  é" in piece for piece in pieces)
    assert not any(piece.lstrip().startswith(tuple("=+-@")) for piece in pieces)
    assert all(
        row["record_number"] == f"'{site.numbers[int(row['person_id'][1:])]}" for row in rows
    )


def test_a_blinded_sheet_is_the_same_sample_with_nothing_of_the_model(site, exported, tmp_path):
    path = tmp_path / "blind.csv"
    omopfeat.export_review(1, site.warehouse, path, size=60, blinded=True)
    rows = read(path)
    assert list(rows[0]) == [
        "item",
        "person_id",
        "record_number",
        "index_date",
        "verdict",
        "comment",
    ]
    assert [row["person_id"] for row in rows] == [row["person_id"] for row in exported[2]]
    with pytest.raises(InputError, match="one at a time"):
        omopfeat.import_review([path, exported[1]], site.warehouse)


def test_unlabelled_people_alone_and_no_sheet_is_replaced_unasked(site, tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("verdicts")
    with pytest.raises(InputError, match="may hold verdicts"):
        omopfeat.export_review(1, site.warehouse, path)
    assert path.read_text() == "verdicts"
    options = {"size": 999, "unlabelled": True, "blinded": True, "replace": True}
    sheet = omopfeat.export_review(1, site.warehouse, path, **options).sheet
    assert set(sheet["person_id"]) == set(site.people[400:])


def test_with_test_folds_every_labelled_person_was_trained_on(site, tmp_path):
    study = make_study(STUDY.replace("test_fraction = 0.4", "test_folds = 2"))
    run = omopfeat.run(study, site.warehouse)
    found = omopfeat.export_review(run.run_id, site.warehouse, tmp_path / "a.csv", size=999)
    assert set(found.sheet["person_id"]) == set(site.people[400:])


@pytest.mark.parametrize(
    "words",
    [("N", "y"), ("0", "1.0"), ("FALSE", "TRUE"), ("Not a case", " Case. "), ("non-case", "pos")],
)
def test_a_sheet_that_a_spreadsheet_has_mangled_gives_the_same(
    site, exported, importing, tmp_path, words
):
    rows = exported[2]
    mangled = [
        row
        | {"person_id": f"{int(row['person_id'][1:]):.5E}", "index_date": "15/06/2020"}
        | {"score": "0,5", "flagged": "no", "comment": "seen;\ntwice"}
        for row in judged(site, rows, words)
    ]
    path = save(tmp_path / "saved.csv", [*mangled[::-1], *mangled[:5]], delimiter=";")
    assert omopfeat.import_review(path, site.warehouse).metrics.equals(importing(rows).metrics)


def test_weights_follow_the_charts_that_were_judged(exported, importing):
    rows = exported[2]
    unsure = [row | {"verdict": "?"} for row in rows[:4]]
    found = importing([*unsure, rows[4] | {"verdict": ""}, *rows[7:]])
    assert (found.strata["unsure"].sum(), found.strata["blank"].sum()) == (4, 3)
    assert any("7 charts are unsure" in str(finding) for finding in found.findings)
    kept = found.verdicts[found.verdicts["verdict"].isin(["yes", "no"])]
    people = exported[0].strata.set_index("stratum")["people"]
    weights = kept["stratum"].map(people / kept["stratum"].value_counts())
    cases = weights[kept["verdict"] == "yes"]
    metrics = found.metrics.set_index("metric")
    assert metrics.loc["recall", "value"] == pytest.approx(
        cases[kept["flagged"]].sum() / cases.sum()
    )
    low, value, high = metrics.loc["prevalence", ["if_unsure_no", "value", "if_unsure_yes"]]
    assert low < value < high


def test_disagreements(exported, importing):
    first, *rest = exported[2]
    yes, no, unsure = ([first | {"verdict": word}] for word in ("yes", "no", "unsure"))

    def verdict(*sheets, **options):
        found = importing(rest, *sheets, **options).verdicts
        return found.set_index("item").loc[first["item"], "verdict"]

    with pytest.raises(InputError, match=f"disagree on 1 of the 1 .*{first['item']}"):
        verdict(yes, no)
    with pytest.raises(InputError, match="both yes and no in this sheet"):
        verdict(yes + no, disagreements="last")
    assert verdict(yes, unsure) == "yes"
    assert verdict(yes, yes, no, disagreements="majority") == "yes"
    assert verdict(yes + yes, no, disagreements="majority") == "unsure"
    assert verdict(yes, yes, no, disagreements="last") == "no"
    assert verdict(yes, yes, no, disagreements="unsure") == "unsure"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({"verdict": v}, "line 2: the verdict") for v in ("yes?", "-1", "0.1", "x", "y/n")),
        ({"item": ""}, "line 2 has a verdict and no item"),
        ({"item": "17"}, "no item of a review"),
        ({"person_id": "'12"}, "may be someone else's"),
    ],
)
def test_doubtful_rows_are_refused(exported, importing, change, message):
    first, *rest = exported[2]
    with pytest.raises(InputError, match=message):
        importing([first | change, *rest])


def test_sheets_that_are_from_elsewhere_or_not_filled_in(site, exported, importing):
    row = exported[2][0]
    with pytest.raises(InputError, match="has no item"):
        importing([row | {"item": row["item"][:-6] + "000000"}])
    with pytest.raises(InputError, match="no review 999"):
        importing([row | {"item": "R999-01-000000"}])
    with pytest.raises(InputError, match="No row has the verdict"):
        omopfeat.import_review(exported[1], site.warehouse)


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
def test_a_study_takes_the_labels_as_they_are(site, exported, importing, tmp_path, name):
    importing(exported[2], labels=tmp_path / name)
    study = make_study(STUDY, cohort={"file": str(tmp_path / name)}, label={"column": "label"})
    found = omopfeat.validate(1, study, site.warehouse).predictions
    sheet = exported[0].sheet.sort_values("person_id")
    assert found["person_id"].tolist() == sheet["person_id"].tolist()
    assert found["index_date"].tolist() == sheet["index_date"].tolist()
    assert found["label"].tolist() == [site.cases[person] for person in sheet["person_id"]]
    with pytest.raises(InputError, match="is a sheet of verdicts"):
        importing(exported[2], labels=tmp_path / "0.csv", replace=True)


def test_json_has_nulls_and_no_people(site, exported, tmp_path):
    path = save(tmp_path / "a.csv", [row for row in exported[2] if row["flagged"] == "yes"])
    text = cli("review", "import", path, "--db", site.db, "--json").stdout
    values = {row["metric"]: row["value"] for row in json.loads(text)["metrics"]}
    assert values["recall"] is None and 0 < values["precision"] < 1
    assert "person_id" not in text
    assert "nan" not in cli("review", "import", path, "--db", site.db).stdout
