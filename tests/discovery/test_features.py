"""Patterns as features of `run` and `score`."""

import numpy as np
import pytest

import omopfeat
from omopfeat.models.modelfile import ModelFile
from omopfeat.results.store import reading
from tests.cdm import cells
from tests.notes.site import note, note_study, write_notes

LABEL = "[label]\ncolumn = 'case'\n"


def pattern_study(text=""):
    return note_study(LABEL + text, kinds=["pattern"])


def site(db, texts):
    notes = [note(n, n, text) for n, text in enumerate(texts)]
    return write_notes(db, notes, [{"person_id": n, "case": n % 2 == 0} for n in range(len(texts))])


def test_a_pattern_is_present_in_the_windows_that_hold_its_note(new_db):
    notes = [note(n, n, "Left tonsil, left tonsil", -10 * (n % 2)) for n in range(6)]
    notes += [note(10 + n, n, "Mr Zebulon") for n in range(4)]
    warehouse = write_notes(new_db("duckdb"), notes, [{"person_id": n} for n in range(7)])
    study = note_study("[windows]\nall = [-inf, inf]\nearly = [-20, -1]", kinds=["pattern"])
    matrices = omopfeat.build_features(study, warehouse)
    key = "pattern:left tonsil , left tonsil"
    assert cells(matrices["all"]) == {(n, "note", key, None): 1 for n in range(6)}
    assert cells(matrices["early"]) == {(n, "note", key, None): 1 for n in (1, 3, 5)}


def test_out_of_fold_figures_are_not_flattered_by_the_choice_of_patterns(new_db):
    """Patterns chosen once from all training labels would give this noise an AUROC above 0.8."""
    random = np.random.default_rng(1)
    texts = [" ".join(f"w{n}" for n in random.integers(2000, size=250)) for _ in range(200)]
    study = pattern_study("[training]\nmodels = ['bernoulli_nb']\nbootstraps = 0")
    run = omopfeat.run(study, site(new_db("duckdb"), texts))
    assert run.chosen["features"] == 16
    assert run.metrics.query("split == 'cv' and metric == 'auroc'")["value"].item() < 0.62


def test_a_model_of_patterns_scores_the_same_from_its_file(new_db, tmp_path):
    random = np.random.default_rng(2)
    texts = [
        f"{random.choice(['Mass', 'Masses'])} in the {'larynx' if n % 2 else 'tonsil'}\n\n"
        + random.choice(["Seen today", "Well", "Mr Zebulon" if n < 8 and n % 2 else "Tired"])
        for n in range(100)
    ]
    warehouse = site(new_db("duckdb"), texts)
    text = "[training]\nmodels = ['adtree']\nbootstraps = 0\n[discovery]\nannotations = ['stem']"
    run = omopfeat.run(pattern_study(text + "\nmin_people = 2"), warehouse)
    assert run.metrics.query("split == 'test' and metric == 'auroc'")["value"].item() == 1
    keys = ModelFile.from_bytes(run.model_file, "model").model.columns["key"]
    assert keys.str.contains("⟨stem:mass⟩ in the").any() and not keys.str.contains("zebulon").any()

    (file := tmp_path / "model.omopfeat").write_bytes(run.model_file)
    omopfeat.score(file, warehouse, cohort_id=1)
    with reading(warehouse) as store:
        scores = store.read("score").set_index("person_id")["probability"]
    tested = run.predictions.query("split == 'test'")
    assert scores[tested["person_id"]].tolist() == pytest.approx(tested["probability"].tolist())


def test_a_number_becomes_the_sides_of_its_quartiles(new_db):
    values = [*range(-8, 32)]
    texts = [f"BE was {value} today" for value in values] + ["BE was 7,5 today", "Well"]
    [matrix] = omopfeat.build_features(pattern_study(), site(new_db("duckdb"), texts)).values()
    expected = {
        (person, f"pattern:be was ⟨number{'<' if value < cut else '≥'}{cut}⟩ today")
        for person, value in enumerate(values)
        for cut in (1.8, 12, 21)
    }
    assert {(person, key) for person, _, key, _ in cells(matrix) if "⟨" in key} == expected


def test_a_model_learns_from_a_number_and_keeps_nobodys_own(new_db, tmp_path):
    """No value is common enough to be in an n-gram."""
    texts = [f"Smoked {n + 500 * (n % 2)} packs\n\nRecord {8675309 + 7 * n}" for n in range(100)]
    warehouse = site(new_db("duckdb"), texts)
    training = "[training]\nmodels = ['adtree']\nbootstraps = 0"
    run = omopfeat.run(pattern_study(training), warehouse)
    assert run.metrics.query("split == 'test' and metric == 'auroc'")["value"].item() == 1
    columns = ModelFile.from_bytes(run.model_file, "model").model.columns
    assert "⟨number" in columns.to_csv() and "8675" not in columns.to_csv()

    omopfeat.score(run.run_id, warehouse, cohort_id=1)
    with reading(warehouse) as store:
        scores = store.read("score").set_index("person_id")["probability"]
    tested = run.predictions.query("split == 'test'")
    assert scores[tested["person_id"]].tolist() == pytest.approx(tested["probability"].tolist())
