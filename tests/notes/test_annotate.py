import json
from dataclasses import astuple

import pytest

import omopfeat
from omopfeat.cdm import spec
from omopfeat.features.notes import reading
from omopfeat.results.store import reading as results
from omopfeat.workflows import annotate as workflow
from tests.notes.site import ASPIRIN, FEVER, concept, note, note_cells, write_notes
from tests.pages import cli

BIG = 2**62 + 1
NOTES = [
    note(BIG, 1, "Åh, 🙂 no pyrexia.\nFAMILY HISTORY: angina"),
    note(2, 1, "Takes Aspirin for gout.", 1),
    note(3, 2, "Chest\nache, rule out angina. History of fever."),
    note(4, 2, None),
]


def stored(warehouse):
    with results(warehouse) as store:
        return store.read("note_nlp").sort_values("note_nlp_id", ignore_index=True)


def test_mentions_are_note_nlp_rows_that_give_the_same_features(db, new_db):
    warehouse = write_notes(db, NOTES)
    assert json.loads(cli("notes", "annotate", "--db", db, "--json").stdout)["new"] == 4
    rows = stored(warehouse)
    assert list(rows) == spec.TABLES["note_nlp"].names
    texts = {each["note_id"]: each["note_text"] for each in NOTES}
    for row in rows.itertuples():
        assert texts[row.note_id][int(row.offset) :].startswith(row.lexical_variant)
    first = rows[rows["note_id"] == BIG].iloc[0]
    assert first[["offset", "note_nlp_concept_id", "term_exists"]].tolist() == ["9", FEVER, "N"]

    copied = rows.drop(columns=["nlp_date"]).astype(object).where(rows.notna(), None)
    site = write_notes(new_db("duckdb"), NOTES, note_nlp=copied.to_dict("records"))
    assert note_cells(site, source="note_nlp") == note_cells(warehouse) != {}


def test_only_what_changed_is_done_again(db, tmp_path):
    def annotate(notes, language="en", **tables):
        """New, changed, unchanged and removed notes."""
        warehouse = write_notes(db, notes, **tables)
        return astuple(omopfeat.annotate_notes(warehouse, language=language))[1:5], stored(
            warehouse
        )

    _, before = annotate(NOTES)
    counts, rows = annotate(NOTES)
    assert counts == (0, 0, 4, 0)
    assert rows.equals(before)

    edited = [note(BIG, 1, "Fever."), NOTES[1], NOTES[3], note(5, 2, "Aspirin.")]
    counts, rows = annotate(edited)
    assert counts == (1, 1, 2, 1)
    pairs = rows[["note_id", "note_nlp_concept_id"]].to_numpy().tolist()
    assert sorted(pairs) == [[2, ASPIRIN], [5, ASPIRIN], [BIG, FEVER]]
    assert rows["note_nlp_id"].is_unique

    gout = [concept(99, "Gout")]
    counts, rows = annotate(edited, concept=gout)
    assert (counts, len(rows)) == ((0, 4, 0, 0), 4)
    (tmp_path / "mine.toml").write_text('[triggers.negated]\nbefore = "takes"')
    counts, rows = annotate(edited, tmp_path / "mine.toml", concept=gout)
    assert (counts, set(rows.query("note_id == 2")["term_exists"])) == ((0, 4, 0, 0), {"N"})


def test_a_job_that_was_cut_short_goes_on(new_db, monkeypatch):
    warehouse, find = write_notes(new_db("duckdb"), NOTES), workflow.find_mentions

    def failing(texts, index):
        if "Chest" in texts[0]:
            raise KeyboardInterrupt
        return find(texts, index)

    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 1)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(workflow, "find_mentions", failing)
        omopfeat.annotate_notes(warehouse)
    done = omopfeat.annotate_notes(warehouse)
    assert (done.new, done.unchanged, len(stored(warehouse))) == (2, 2, 6)
