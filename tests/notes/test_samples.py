import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.workflows.design_caveats import design_findings
from tests.cdm import INDEX, day, event
from tests.notes.site import CAD, note, note_study, write_notes

CODES = f"[codes.cad]\nconcepts = [{CAD}]\n[windows]\nnote = [0, 0]\n"


def entries(warehouse, label, **samples):
    matrices = omopfeat.build_features(note_study(CODES + label, samples=samples), warehouse)
    rows = matrices.entries
    days = [(date.date() - INDEX).days for date in rows["index_date"]]
    return list(zip(rows["person_id"], days, rows["label"], strict=True)), matrices


def test_each_day_with_a_note_is_an_entry_until_the_diagnosis(db):
    dates = [(1, -9), (1, -9), (1, -5), (1, 3), (1, 4), (2, -5), (2, 8), (3, 0)]
    notes = [note(n, person, "Fever.", when) for n, (person, when) in enumerate(dates)]
    cohort = [{"person_id": person, "sick": person in (1, 3)} for person in (1, 2, 3, 4)]
    events = [event("condition", 1, CAD, 3), event("condition", 3, CAD, -50)]
    warehouse = write_notes(db, notes, cohort, events)

    column = "[label]\ncolumn = 'sick'"
    found, matrices = entries(warehouse, column, before="cad")
    assert found == [(1, -9, True), (1, -5, True), (2, -5, False), (2, 8, False)]
    assert matrices["note"].X.toarray().tolist() == [[1]] * 4
    assert matrices.attrition[["removed", "remaining"]].to_numpy().tolist() == [
        [0, 4],
        [1, 3],
        [0, 7],
        [3, 4],
    ]
    assert entries(warehouse, column, window=[-5, -1])[0] == [(1, -5, True), (2, -5, False)]
    # A label from codes is each note's own.
    found, _ = entries(warehouse, "[label]\ncodes = 'cad'\nwindow = [1, 10]")
    assert found == [(1, -9, False), (1, -5, True), (2, -5, False), (2, 8, False)]


def test_a_note_cannot_have_two_labels(new_db):
    cohort = [{"person_id": 1, "index_date": day(n), "sick": n} for n in (0, 1)]
    warehouse = write_notes(new_db("duckdb"), [note(1, 1, "Fever.")], cohort)
    with pytest.raises(InputError, match="labels differ"):
        entries(warehouse, "[label]\ncolumn = 'sick'")


@pytest.mark.parametrize(
    ("samples", "window", "warned"),
    [
        ({"window": [-90, -1]}, [0, 0], False),
        ({"before": "cad"}, [0, 0], False),
        ({"window": [-90, -1]}, [0, 1], True),
        ({"window": [-90, 0]}, [0, 0], True),
        ({}, [-30, -1], True),
    ],
)
def test_a_window_reaches_the_diagnosis_from_the_latest_sample(samples, window, warned):
    text = f"[cohort]\ncases = 'cad'\n[cohort.controls]\nper_case = 1\nweights = false\n{CODES}"
    study = note_study(text.replace("[0, 0]", str(window)), samples=samples)
    assert ("day of diagnosis" in str(design_findings(study))) == warned
