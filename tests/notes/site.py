"""Notes and a vocabulary, written out in a test."""

import tomllib

import omopfeat
from tests.cdm import cells, day, make_study, write_tables


def note(note_id, person, text, offset=0, **columns):
    dated = None if offset is None else day(offset)
    return {
        "note_id": note_id,
        "person_id": person,
        "note_date": dated,
        "note_text": text,
    } | columns


def concept(concept_id, name, domain="Condition", concept_class="Disorder", **columns):
    return {
        "concept_id": concept_id,
        "concept_name": name,
        "domain_id": domain,
        "vocabulary_id": "SNOMED",
        "concept_class_id": concept_class,
        "standard_concept": "S",
        "concept_code": str(concept_id),
    } | columns


PAIN, CHEST_PAIN, FEVER, CAD, ANGINA, ASPIRIN, HEART = 11, 12, 13, 14, 15, 16, 17
VOCABULARY = {
    "concept": [
        concept(PAIN, "Ache", concept_class="Finding"),
        concept(CHEST_PAIN, "Chest ache", concept_class="Finding"),
        concept(FEVER, "Fever", concept_class="Finding"),
        concept(CAD, "Coronary artery disease"),
        concept(ANGINA, "Angina"),
        concept(ASPIRIN, "Aspirin", "Drug", "Ingredient"),
        concept(HEART, "Heart disease"),
    ],
    "concept_synonym": [{"concept_id": FEVER, "concept_synonym_name": "Pyrexia"}],
    "concept_ancestor": [
        {"ancestor_concept_id": above, "descendant_concept_id": below}
        for above, below in [(HEART, CAD), (HEART, ANGINA), (CAD, ANGINA)]
    ],
}


def write_notes(db, notes, cohort=None, events=(), **tables):
    """A CDM with `VOCABULARY` and the further rows of `tables`. The cohort is the notes' people."""
    cohort = cohort or [{"person_id": person} for person in {row["person_id"] for row in notes}]
    tables |= {name: [*rows, *tables.get(name, ())] for name, rows in VOCABULARY.items()}
    return write_tables(db, events, cohort, note=notes, **tables)


def note_study(text="", features=None, **notes):
    settings = tomllib.loads(text)
    features = {"domains": ["note"]} | (features or {})
    return make_study(**settings, features=features, notes=notes)


def note_cells(warehouse, text="", features=None, **notes):
    """{(person, key, level): value} over all time, under these settings of [notes]."""
    matrix = omopfeat.build_features(note_study(text, features, **notes), warehouse)["all"]
    return {(person, key, level): value for (person, _, key, level), value in cells(matrix).items()}
