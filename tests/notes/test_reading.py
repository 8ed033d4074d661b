import pandas as pd
import pytest

import omopfeat
from omopfeat.cdm.reader import open_cdm
from omopfeat.errors import InputError
from omopfeat.features.notes import reading
from omopfeat.features.notes.reading import notes_in_windows, read_texts
from tests.cdm import day, every_engine, write_tables
from tests.notes.site import concept, note, note_study, write_notes

BIG = 2**62 + 1
ROWS = pd.DataFrame(
    {"person_id": [1, 1, BIG], "index_date": pd.to_datetime([day(0), day(10), day(0)])}
)
NOTES = [
    note(BIG, BIG, "första", -5, note_class_concept_id=77),
    note(3, 1, None, 10, note_title=" Discharge Summary"),
    note(2, 1, "it's 100%", 0),
    note(4, 1, "too late", 21),
    note(7, BIG, "between the windows", -2),
    note(5, 1, "undated", None),
    note(6, 9, "someone else's", 0),
]


def read(warehouse, as_of=None, types=()):
    """Each batch's notes, with the id, entry, day and text for each entry that holds one."""
    with open_cdm(warehouse, as_of) as cdm:
        listed = notes_in_windows(cdm, ROWS, [(-10, -5), (0, 10)], types)
        notes = listed.drop_duplicates("note_id")
        ids, held = iter(notes["note_id"]), listed[["note_id", "entry", "day"]].to_numpy().tolist()
        batches = [{next(ids): text for text in texts} for texts in read_texts(cdm, notes, "Read")]
    return [[(*row, texts[row[0]]) for row in held if row[0] in texts] for texts in batches]


@every_engine
def test_notes_come_by_span_type_and_date_in_bounded_batches(db, monkeypatch):
    warehouse = write_tables(db, note=NOTES, concept=[concept(77, "Radiology report")])
    early = [(2, 0, 0, "it's 100%"), (2, 1, -10, "it's 100%")]
    summary = [(3, 0, 10, ""), (3, 1, 0, "")]
    report = [(BIG, 2, -5, "första")]
    assert read(warehouse) == [early + summary + report]
    assert read(warehouse, as_of=day(9)) == [early + report]
    assert read(warehouse, as_of=day(-9)) == []
    assert read(warehouse, types=[77]) == read(warehouse, types=["radiology REPORT"]) == [report]
    assert read(warehouse, types=["discharge summary"]) == [summary]
    with pytest.raises(InputError, match="Radiology report"):
        read(warehouse, types=["Radiology reprot"])
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 1)
    assert read(warehouse) == [early, summary, report]


def test_notes_that_share_an_id_are_refused(db):
    with pytest.raises(InputError, match="share a note_id"):
        read(write_tables(db, note=[note(1, 1, "a"), note(1, 1, "b", 1)]))


def test_sql_prints_the_queries_on_text_and_does_not_run_them(db, monkeypatch):
    warehouse = write_notes(db, [note(1, 1, "Fever.", -5)])
    study = note_study("[windows]\nbefore = [-9, -2]", kinds=["concept", "entity"])
    with warehouse.database.reading() as session:
        engine, sent = type(session), []
    fetch = engine.fetch

    def recorded(self, query):
        if not query.template.startswith("catalog"):
            sent.append(self.text(query))
        return fetch(self, query)

    monkeypatch.setattr(engine, "fetch", recorded)
    printed = omopfeat.sql(study, warehouse)
    assert not [text for text in sent if "t.note_text" in text]
    omopfeat.build_features(study, warehouse)
    assert len([text for text in sent if "t.note_text" in text]) == 2
    assert not [text for text in sent if text not in printed]
