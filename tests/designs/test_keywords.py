import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.workflows.keywords import code_set_text
from tests.cdm import event, make_study, write_tables

CONCEPTS = {
    1: ("Heart attack", "Condition"),
    2: ("Infarct of the front wall", "Condition"),
    3: ("Coronary thrombosis", "Condition"),
    4: ("Heart attack, as coded locally", "Condition"),
    5: ("Family history of heart attack", "Observation"),
    6: ("Family history", "Observation"),
    7: ("Family history of gout", "Observation"),
    8: ("100% 'odd'\n]\n[windows]\x7f name", "Condition"),
}


@pytest.fixture(scope="module")
def warehouse(new_db, engine):
    events = [event("condition", person, 2) for person in range(6)]
    events += [event("condition", 6, 0, source_concept=4), event("condition", 7, 3)]
    maps = [(4, 1), (5, 6), (1, 1)]
    span = {
        "observation_period_start_date": events[0][1]["condition_start_date"],
        "observation_period_end_date": events[0][1]["condition_start_date"],
    }
    return write_tables(
        new_db(engine),
        events,
        person=[{"person_id": person} for person in range(30)],
        observation_period=[{"person_id": person} | span for person in range(30)],
        concept=[
            {"concept_id": id, "concept_name": name, "domain_id": domain}
            for id, (name, domain) in CONCEPTS.items()
        ],
        concept_synonym=[{"concept_id": 3, "concept_synonym_name": "Old term for HEART ATTACK"}],
        concept_ancestor=[
            {"ancestor_concept_id": above, "descendant_concept_id": below}
            for above, below in [(1, 1), (1, 2), (6, 7)]
        ],
        concept_relationship=[
            {"concept_id_1": source, "concept_id_2": target, "relationship_id": "Maps to"}
            for source, target in maps
        ],
    )


def routes(found):
    return dict(zip(found["concept_id"], found["found_by"], strict=True))


def test_a_name_leads_to_synonyms_and_descendants_but_not_to_broader_concepts(warehouse):
    found = omopfeat.keywords("heart  Attack", warehouse)
    assert routes(found) == {1: "name", 2: "descendant", 3: "synonym", 5: "name"}
    assert found["people"].tolist() == [6, 1, 0, 0]
    assert 5 not in routes(omopfeat.keywords("heart attack", warehouse, domains=["Condition"]))


def test_a_source_seed_leads_to_its_standard_concept(warehouse):
    assert routes(omopfeat.keywords([4], warehouse)) == {1: "mapping", 2: "descendant"}


def test_the_edited_list_decides_who_is_a_case(warehouse):
    text = code_set_text(omopfeat.keywords(["heart attack", "0% 'odd"], warehouse), "attack")
    assert "people: under 5" in text

    def cases(text):
        study = make_study(text, cohort={"keywords": "attack"})
        assert list(study.windows) == ["all"]
        return set(omopfeat.build_features(study, warehouse).entries.query("label")["person_id"])

    assert cases(text) == set(range(8))
    assert cases("\n".join(line for line in text.split("\n") if "id = 2," not in line)) == {6, 7}


@pytest.mark.parametrize(
    ("terms", "message"),
    [(["_"], "No concept has"), ([99], "no concept 99"), ([2**70], "no concept"), ([" "], "Give")],
)
def test_terms_that_lead_nowhere_are_errors(warehouse, terms, message):
    with pytest.raises(InputError, match=message):
        omopfeat.keywords(terms, warehouse)
