import random
from collections import defaultdict

import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.features.notes import extraction, reading, vocabulary
from omopfeat.features.notes.recorded import level_of, term_columns
from omopfeat.text.context import LEVELS
from tests.cdm import INDEX, cells, day, event, make_study, write_tables
from tests.notes.site import (
    ANGINA,
    ASPIRIN,
    CAD,
    CHEST_PAIN,
    FEVER,
    HEART,
    PAIN,
    concept,
    note,
    note_cells,
    note_study,
    write_notes,
)

SENTENCES = {
    "Has chest ache.": (CHEST_PAIN, None),
    "An ache.": (PAIN, None),
    "Denies pyrexia.": (FEVER, "negated"),
    "Fever again.": (FEVER, None),
    "No history of angina.": (ANGINA, "negated history"),
    "Her mother had angina.": (ANGINA, "family"),
    "Nothing to report.": None,
}
WINDOWS = {"before": [-9, -1], "around": [-2, 2], "late": [6, float("inf")]}


def test_counts_match_a_plain_reference_and_each_note_is_read_once(db, monkeypatch):
    chance = random.Random(1)
    entries = [(person, offset) for person in (-(2**62) - 1, 1, 2, 3) for offset in (0, 3)]
    written = [
        (chance.choice(entries[:6])[0], chance.randint(-12, 12), chance.choices([*SENTENCES], k=4))
        for _ in range(80)
    ]
    notes = [note(n, who, " ".join(text), when) for n, (who, when, text) in enumerate(written)]
    cohort = [{"person_id": person, "index_date": day(offset)} for person, offset in entries]
    warehouse = write_notes(db, notes, cohort)
    read, find = [], extraction.find_mentions
    monkeypatch.setattr(extraction, "find_mentions", lambda t, i: read.extend(t) or find(t, i))
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 9000)
    monkeypatch.setattr(vocabulary, "PAGE_CONCEPTS", 3)

    for count, measure in {"days": lambda d: len(set(d)), "records": len, "present": bool}.items():
        read.clear()
        study = make_study(windows=WINDOWS, features={"domains": ["note"], "count": count})
        held = set()
        for name, matrix in omopfeat.build_features(study, warehouse).items():
            days, (first, last) = defaultdict(list), WINDOWS[name]
            for row, (person, offset) in enumerate(entries):
                for n, (who, when, text) in enumerate(written):
                    if who == person and first <= when - offset <= last:
                        held.add(n)
                        for mention in filter(None, map(SENTENCES.get, text)):
                            days[row, *mention].append(when)
            columns, found = matrix.columns.astype(object).fillna(0), matrix.X.tocoo()
            assert {
                (row, columns["concept_id"][at], columns["level"][at] or None): value
                for row, at, value in zip(found.row, found.col, found.data, strict=True)
            } == {cell: measure(listed) for cell, listed in days.items()}
        assert len(read) == len(held)


def test_which_names_are_looked_for(db):
    local, mapped = 2_000_000_001, 2_000_000_002
    more = [
        concept(21, "Aspirin 81 MG", "Drug", "Clinical Drug Comp"),
        concept(22, "Gout", invalid_reason="D"),
        concept(23, "Boston", "Geography"),
        concept(24, "Rash", standard_concept=None),
        concept(25, "Bufferin", "Drug", "Brand Name", standard_concept=None),
        concept(1, "Fever", "Observation"),
        concept(local, "Wobbles", standard_concept=None),
        concept(mapped, "Feber", standard_concept=None),
    ]
    maps = [{"concept_id_1": mapped, "concept_id_2": FEVER, "relationship_id": "Maps to"}]
    text = "Aspirin 81 mg, gout, Boston, rash, Bufferin, fever, wobbles, feber."
    warehouse = write_notes(db, [note(1, 1, text)], concept=more, concept_relationship=maps)
    assert note_cells(warehouse, features={"count": "records"}) == {
        (1, str(concept_id), None): count
        for concept_id, count in {ASPIRIN: 1, 25: 1, FEVER: 2, local: 1}.items()
    }
    assert note_cells(warehouse, concept_domains=["Geography"]) == {(1, "23", None): 1}
    with pytest.raises(InputError, match="no standard or local concept"):
        note_cells(warehouse, concept_domains=["Device"])
    with pytest.raises(InputError, match="Did you mean 'Geography'"):
        note_cells(warehouse, concept_domains=["Drug", "Geografy"])


@pytest.fixture(scope="module")
def heart(new_db):
    text = "Coronary artery disease with angina. Denies fever. Takes aspirin. Heart disease. IHD."
    icd = concept(31, "Atherosclerotic", vocabulary_id="ICD10CM", concept_code="I25.1")
    return write_notes(
        new_db("duckdb"),
        [note(1, 1, text, -1), note(2, 2, "Takes aspirin. Takes aspirin.", -1), note(3, 2, "", -2)],
        events=[event("condition", 1, FEVER), event("condition", 1, CAD, 9, "410.1")],
        # The observation would take the name that it shares, as a name comes before a synonym.
        concept=[icd | {"standard_concept": None}, concept(2, "IHD", "Observation")],
        concept_synonym=[{"concept_id": CAD, "concept_synonym_name": "IHD"}],
        concept_relationship=[
            {"concept_id_1": 31, "concept_id_2": CAD, "relationship_id": "Maps to"}
        ],
    )


def test_notes_stand_beside_coded_domains(heart):
    study = note_study(features={"domains": ["note", "condition"]})
    matrix = omopfeat.build_features(study, heart)["all"]
    assert {(1, "condition", "13", None), (1, "note", "13", "negated")} < set(cells(matrix))
    assert "Fever (in notes): negated" in set(matrix.columns["name"])


@pytest.mark.parametrize(
    ("codes", "gone"),
    [
        (f"concepts = [{CAD}]", {"coronary", "angina", "ihd"}),
        ("icd10 = ['I25']", {"coronary", "angina", "ihd"}),
        ("icd9 = ['410']", {"coronary", "ihd"}),  # known by its records alone
    ],
)
def test_the_label_does_not_come_back_as_a_concept_or_as_words(heart, codes, gone):
    label = f"[label]\ncodes = 'cad'\nwindow = [1, 30]\n[codes.cad]\n{codes}"
    kinds = ["concept", "unigram", "entity"]
    every, left = (
        {key for _, key, _ in note_cells(heart, text, kinds=kinds, min_people=1)}
        for text in ("", label)
    )
    assert {f"unigram:{word}" for word in ("coronary", "angina", "ihd")} & (every - left) == {
        f"unigram:{word}" for word in gone
    }
    assert {str(CAD), "2", "entity:coronary artery disease"} <= every - left
    assert (str(ANGINA) in left) == ("angina" not in gone)
    assert {str(HEART), str(ASPIRIN), "unigram:disease"} <= left


def test_the_ontology_filter_classes_and_contexts(heart):
    found = note_cells(
        heart,
        f"[codes.heart]\nconcepts = [{HEART}]",
        {"ontology": {"seeds": "heart"}, "count": "records"},
        kinds=["concept", "unfiltered_concept", "concept_class"],
        without=["negated"],
    )
    assert {key: value for (person, key, _), value in found.items() if person == 1} == {
        **{str(related): 1 for related in (CAD, ANGINA, HEART)},
        **{f"unfiltered_concept:{each}": 1 for each in (CAD, ANGINA, HEART, ASPIRIN, 2)},
        "concept_class:Condition/Disorder": 3,
        "concept_class:Drug/Ingredient": 1,
        "concept_class:Observation/Disorder": 1,
    }


def test_counts_can_be_divided_by_the_days_with_a_note(heart):
    found = note_cells(heart, features={"normalise": "record_days"})
    assert (found[1, str(ASPIRIN), None], found[2, str(ASPIRIN), None]) == (1, 0.5)


def test_no_notes_or_no_mentions_give_rows_of_zeros(heart):
    kinds = ["concept", "concept_class", "bigram", "typed_entity", "entity_level1"]
    for window in ([-2, -2], [50, 60]):
        study = note_study(f"[windows]\nw = {window}", kinds=kinds, spelling=True)
        matrices = omopfeat.build_features(study, heart)
        assert matrices["w"].X.shape == (2, 0)
        assert any("no note in any window" in str(each) for each in matrices.findings)


def test_a_missing_note_table_is_named(new_db):
    warehouse = write_tables(new_db("duckdb"), cohort=[{"person_id": 1, "index_date": INDEX}])
    with pytest.raises(InputError, match="table note is missing"):
        note_cells(warehouse)


def test_a_sites_note_nlp_is_a_source(db):
    def row(note_id, concept_id, exists=None, **columns):
        return {
            "note_id": note_id,
            "note_nlp_concept_id": concept_id,
            "term_exists": exists,
        } | columns

    rows = [
        row(1, FEVER, "Y"),
        row(2, FEVER),
        row(2, FEVER, "N"),
        row(2, 999, "y", term_temporal="Past"),
        row(2, ASPIRIN, section_concept_id=50),
        row(2, ANGINA, "Y"),
        row(2, 0, "Y"),
        row(7, PAIN, "Y"),
    ]
    notes = [note(1, 1, None), note(2, 1, "Chest ache.", 1)]
    section = concept(50, "History of family member diseases", "Note")
    warehouse = write_notes(db, notes, note_nlp=rows, concept=[section])
    found = note_cells(
        warehouse, f"[codes.cad]\nconcepts = [{CAD}]", {"exclude": ["cad"]}, source="note_nlp"
    )
    assert found == {
        (1, str(FEVER), None): 2,
        (1, str(FEVER), "negated"): 1,
        (1, "999", "history"): 1,
        (1, str(ASPIRIN), "family"): 1,
    }


def test_a_note_nlp_without_concepts_is_reported(new_db):
    rows = [{"note_id": 1, "note_nlp_concept_id": 0}]
    warehouse = write_notes(new_db("duckdb"), [note(1, 1, "Fever.")], note_nlp=rows)
    matrices = omopfeat.build_features(note_study(source="note_nlp"), warehouse)
    assert "note_nlp has no concept" in str(matrices.findings)


@pytest.mark.parametrize(
    ("exists", "temporal", "modifiers", "level"),
    [
        ("true", "present", "negation=false, subject=patient, severity=mild", None),
        ("0", "", "", "negated"),
        ("", "", "is_negated=True;is_historical=True;is_family=False", "negated history"),
        ("Y", "", "subject=null", None),
        ("", "", "Negation = TRUE", "negated"),
        ("N", "", "subject=family_member;polarity=1", "family"),
        ("N", "history of", "experiencer=Other;certainty=Negated", "negated history family"),
        ("F", "", "rule_out=true", "hypothetical"),
        ("", "", '{"polarity": -1, "historyOf": 1, "uncertainty": 0}', "negated history"),
        ("", "2019-01-01", "negated", "negated"),
    ],
)
def test_ways_of_recording_a_context(exists, temporal, modifiers, level):
    assert level_of(exists, temporal, modifiers) == level


def test_our_own_rows_read_back_and_an_unknown_flag_is_refused():
    assert [level_of(*term_columns(level, "plan")) for level in LEVELS] == LEVELS
    with pytest.raises(InputError, match="neither true nor false"):
        level_of("maybe", "", "")
