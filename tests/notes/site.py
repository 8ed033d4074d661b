"""Notes and a vocabulary, written out in a test."""

from tests.cdm import day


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
