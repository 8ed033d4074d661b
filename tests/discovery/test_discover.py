"""`discover` and `matches`, from a database to the files."""

import csv
import html
import json
import re
import sys
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.report.discovery import page
from omopfeat.resources import folder
from omopfeat.results.discoveries import TABLES, read_discovery
from tests import pages
from tests.cdm import day, event, make_study
from tests.discovery.texts import scan
from tests.notes.site import CAD, note, write_notes

HPV = folder("synthetic_data") / "hpv" / "study.toml"
QUICK = {"permutations": 99, "prediction": {"bootstraps": 0}}
BIG = 2**62 + 1


def quick(text="[label]\ncolumn = 'case'", **discovery):
    return make_study(text, discovery=QUICK | discovery)


@pytest.fixture(scope="module")
def hpv(new_db):
    warehouse = omopfeat.connect(db := new_db("duckdb"))
    omopfeat.synth("hpv", warehouse)
    return db, warehouse


@pytest.fixture(scope="module")
def found(hpv):
    settings = tomllib.loads(HPV.read_text())
    settings["discovery"]["permutations"] = 99
    settings["discovery"]["prediction"] |= {"bootstraps": 2}
    return omopfeat.discover(omopfeat.Study.from_dict(settings), hpv[1])


def test_the_hpv_study_recovers_the_planted_site_stage_and_pack_years(found):
    passed = found.patterns[found.patterns["passes_fwer"]]

    def best(kind, text):
        return passed[(passed["kind"] == kind) & passed["pattern"].str.contains(text)].iloc[0]

    site = best("regex", r"^SCC of the \((?:right\|left|left\|right)\)\? base of tongue$")
    assert site["log_odds_ratio"] > 2
    assert best("ngram", "larynx")["log_odds_ratio"] < -2
    assert best("ngram", "^T1 N2[ab] M0")["log_odds_ratio"] > 1.5
    assert best("numeric", "smoking history of ⟨number⟩ pack years")["auc"] < 0.2
    assert found.codes.loc[found.codes["passes_fwer"], "name"].iloc[0] == "cisplatin"


def test_annotations_are_compared_on_the_same_samples(found):
    table = found.prediction.set_index(["annotations", "induction", "model"]).sort_index()
    assert len(table) == 3 * 2 * 3 and table["auc"].min() > 0.85
    gain = table.loc[("stem", True), "auc"] - table.loc[("none", False), "auc"]
    assert table.loc[("stem", True), "difference"].to_numpy() == pytest.approx(gain.to_numpy())


def test_notes_that_say_nothing_of_the_label_give_nothing_but_are_still_listed(hpv):
    settings = tomllib.loads(HPV.read_text())
    settings |= {"notes": {"types": ["clinic letter"]}, "discovery": QUICK | {"codes": False}}
    result = omopfeat.discover(omopfeat.Study.from_dict(settings), hpv[1])
    assert len(result.patterns) > 100
    assert not result.patterns[["passes_fwer", "passes_fdr"]].any(axis=None)
    assert not result.patterns["pattern"].str.contains("SCC").any()


def test_the_pages_commands_run(hpv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [study, *others] = pages.blocks("discovery.md", "toml")
    for other in others:
        omopfeat.Study.from_dict({"name": "hpv"} | tomllib.loads(study) | tomllib.loads(other))
    (tmp_path / "hpv.toml").write_text(
        study + "\n[discovery]\npermutations = 39\nprediction = { bootstraps = 1 }"
    )
    [_, (_, discovered), (_, matched)] = pages.run_commands("discovery.md")
    assert "base of tongue" in discovered and "[SCC of the" in matched
    columns = pd.read_csv("found/patterns.csv").columns[:8].tolist()
    assert columns == [
        *("pattern", "kind", "cases", "controls"),
        *("log_odds_ratio", "p_value", "p_fwer", "q_fdr"),
    ]
    assert "<svg" in (tmp_path / "found" / "report.html").read_text()
    assert {file.stat().st_mode & 0o077 for file in (tmp_path / "found").iterdir()} == {0}
    shown = json.loads(pages.cli("matches", "hpv.toml", "larynx", "--db", hpv[0], "--json").stdout)
    assert shown["count"] > len(shown["matches"]) == 20
    [code] = pages.blocks("discovery.md", "python")
    exec(code, {})


def clinic(db, **tables):
    """Of 40 people, 20 are cases. 12 cases and 2 controls have a mass, and 3 cases a rare name."""
    notes = [note(n, BIG + n, "Seen today.") for n in range(40)]
    notes += [note(100 + n, BIG + n, "= <b>Mass</b> found.", -5) for n in [*range(12), 38, 39]]
    notes += [note(200 + n, BIG + n, "Mr Zebulon.") for n in range(3)]
    notes += [note(300 + n, BIG + n, "Afterwards.", 40) for n in range(20)]
    cohort = [{"person_id": BIG + n, "case": n < 20, "size": 50.0 - n} for n in range(41)]
    cohort += [{"person_id": BIG + 39, "index_date": day(9), "case": True, "size": None}]
    return write_notes(db, notes, cohort, **tables)


WINDOWS = "[windows]\nall = [-inf, inf]\nbefore = [-30, 0]\n"
LABELLED = WINDOWS + "[label]\ncolumn = 'case'"
MASS = "= < b > Mass < / b > found"


def test_a_discovery_counts_people_once_and_is_stored_as_returned(db, tmp_path):
    events = [event("condition", BIG + n, CAD) for n in range(9)]
    warehouse = clinic(db, events=events)
    study = quick(LABELLED, window="before", min_people=2, prediction={"bootstraps": 1})
    result = omopfeat.discover(study, warehouse, tmp_path)
    patterns = result.patterns.set_index("pattern")
    assert patterns.loc[MASS, ["cases", "controls", "passes_fwer"]].tolist() == [12, 2, True]
    assert "Afterwards ." not in patterns.index and "Mr Zebulon ." in patterns.index
    assert result.attrition.set_index("reason")["removed"].iloc[1:].to_dict() == {
        "Not the person's first entry": 1,
        "No note in the window": 1,
    }
    assert result.codes[["concept_id", "cases", "controls"]].values.tolist() == [[CAD, 9, 0]]
    assert any("number of notes goes with" in each.message for each in result.findings)

    stored = read_discovery(result.discovery_id, warehouse)
    for name, value in vars(result).items():
        if name in TABLES:
            pd.testing.assert_frame_equal(getattr(stored, name), value)
        else:
            assert getattr(stored, name) == value

    matched = omopfeat.matches(study, f"'{MASS}", warehouse, tmp_path, context=1)
    assert matched["person_id"].tolist() == [BIG + n for n in [*range(12), 38, 39]]
    assert set(matched["match"] + "|" + matched["after"]) == {"= <b>Mass</b> found|."}
    assert omopfeat.matches(study, "no such words", warehouse).empty
    for name in ("patterns.csv", "matches.csv"):
        cells = [cell for row in csv.reader((tmp_path / name).open()) for cell in row]
        assert any(cell.startswith("'=") for cell in cells)
        assert not any(re.match(r"[=+@]|-\D", cell) for cell in cells)
    report = (tmp_path / "report.html").read_text()
    assert "Zebulon" not in report
    assert html.escape("< b > Mass < / b >") in report


@pytest.fixture(scope="module")
def small(new_db):
    return clinic(new_db("duckdb"))


def test_the_report_is_the_same_whatever_a_small_count_is(found):
    def report(controls, rare):
        texts = ["mass"] * 30 + ["well"] * (70 - controls) + ["mass"] * controls
        texts = [f"{text}\n\nzed" if at < rare else text for at, text in enumerate(texts)]
        table = scan(texts, np.arange(100) < 50).reset_index()
        return page(replace(found, patterns=table, codes=found.codes[:0], people=100, cases=50))

    assert report(1, 2) == report(4, 3) != report(5, 3)
    assert "under 5" in report(1, 2) and "zed" not in re.findall(r"\w+", report(1, 2))


def test_the_report_lists_no_two_nested_phrases_that_differ_by_a_few_people(found):
    texts = ["red mass"] * 20 + ["mass"] * 2 + ["well"] * 78
    table = scan(texts, np.arange(100) < 50).reset_index()
    report = page(replace(found, patterns=table, codes=found.codes[:0], people=100, cases=50))
    assert ". mass<" in report and "red mass" not in report


def test_a_numeric_outcome_comes_from_a_table_or_a_file(small, tmp_path):
    result = omopfeat.discover(quick(WINDOWS, outcome="size"), small, tmp_path)
    row = result.patterns.set_index("pattern").loc["Afterwards ."]
    assert (row["people"], row["auc"], result.cases) == (20, 1, None) and pd.isna(row["cases"])
    assert "Afterwards" in (tmp_path / "report.html").read_text()

    lines = [f"{BIG + n};{day(0)};{50 - n},5" for n in range(40)]
    (file := tmp_path / "cohort.csv").write_text("\n".join(["person_id;index_date;Size", *lines]))
    study = make_study(WINDOWS, cohort={"file": file}, discovery=QUICK | {"outcome": "size"})
    pd.testing.assert_frame_equal(omopfeat.discover(study, small).patterns, result.patterns)
    assert omopfeat.matches(study, "afterwards", small)["outcome"].iloc[0] == 50.5

    file.write_text(file.read_text() + f"\n{BIG};{day(0)};7")
    with pytest.raises(InputError, match="Conflicting outcomes"):
        omopfeat.discover(study, small)


def test_the_labels_own_codes_and_their_mentions_are_no_discoveries(new_db):
    notes = [
        note(n, n, "Coronary artery disease, stented." if n < 10 else "Well.") for n in range(30)
    ]
    warehouse = write_notes(
        new_db("duckdb"), notes, events=[event("condition", n, CAD) for n in range(10)]
    )
    study = quick(f"[label]\ncodes = 'cad'\nwindow = [0, 0]\n[codes.cad]\nconcepts = [{CAD}]")
    result = omopfeat.discover(study, warehouse)
    assert set(result.patterns["pattern"]) == {", stented .", "Well .", "."}
    assert result.codes.empty


def test_people_whose_notes_have_no_text_do_not_count_as_lacking_a_phrase(db):
    """Everyone who can be read has the phrase, and most of the controls' text is withheld."""
    texts = ["Seen today"] * 12 + [None, "", " \r\n\xa0"] * 3
    notes = [note(n, n, text) for n, text in enumerate(texts)] + [note(99, 0, None)]
    warehouse = write_notes(db, notes, [{"person_id": n, "case": n < 10} for n in range(21)])
    result = omopfeat.discover(quick(codes=False), warehouse)
    assert (result.people, result.notes, *result.patterns["p_value"]) == (12, 12, 1)
    assert result.attrition.iloc[-1][["reason", "removed"]].tolist() == [
        "Only empty notes in the window",
        9,
    ]


def test_a_missing_extra_or_a_bad_pattern_is_named_before_the_database_is_read(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    study = make_study(LABELLED, discovery={"annotations": ["chunk"]}, notes={"spacy_model": "x"})
    with pytest.raises(InputError, match=r'pip install "\.\[spacy\]"'):
        omopfeat.discover(study, None)
    with pytest.raises(InputError, match=r'pip install "\.\[spacy\]"'):
        omopfeat.matches(study, "mass", None)
    with pytest.raises(InputError, match="nothing at all"):
        omopfeat.matches(quick(), "(mass)?", None)


def test_codes_can_be_scanned_without_notes(small, tmp_path):
    result = omopfeat.discover(quick(notes=False), small, tmp_path)
    assert result.people == 41 and result.patterns.empty


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "no outcome"),
        (LABELLED, {"window": "befor"}, "Did you mean 'before'"),
        ("", {"outcome": "case"}, "other than numbers"),
        ("[windows]\nw = [900, 901]\n[label]\ncolumn = 'case'", {}, "No one in the cohort has a"),
        ("[windows]\nw = [40, 40]\n[label]\ncolumn = 'case'", {}, "same for everyone"),
        ("", {"annotations": ["stems"]}, "Did you mean 'stem'"),
        ("", {"permutations": 10}, "at least 39"),
    ],
)
def test_mistakes_get_a_message(small, text, settings, message):
    with pytest.raises(InputError, match=message):
        omopfeat.discover(quick(text, **settings), small)
