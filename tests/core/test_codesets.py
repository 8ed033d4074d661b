import json

import pytest

import omopfeat
from omopfeat.errors import InputError
from tests.cdm import cells, event, every_engine, make_study, write_tables

METASTASIS = """
icd9 = ["196", "197", "198", { code = "199.1", name_contains = "metastatic" }]
icd10 = ["C77", "C78", "C79"]
except = { icd9 = ["196.2", "196.5", "196.6", "198.82"] }
"""


def concept(concept_id, vocabulary, code, name="A name"):
    columns = {"vocabulary_id": vocabulary, "concept_code": code, "concept_name": name}
    return {"concept_id": concept_id} | columns


def maps(source, target, **more):
    return {"concept_id_1": source, "concept_id_2": target, "relationship_id": "Maps to"} | more


def below(ancestor, descendant):
    return {"ancestor_concept_id": ancestor, "descendant_concept_id": descendant}


def query(db, codes, events, extra="", **tables):
    cohort = [{"person_id": row["person_id"]} for _, row in events]
    study = make_study(f"[codes.set]\n{codes}\n[baselines.rule]\ncodes = 'set'\n{extra}")
    return omopfeat.baseline(study, write_tables(db, events, cohort, **tables))


def flagged(*arguments, **tables):
    return set(query(*arguments, **tables).flags["person_id"])


@every_engine
def test_source_values_match_only_where_they_can_be_diagnosis_codes(db):
    matching = [
        ("condition", "196.0", {}),
        ("condition", " 1985  ", {}),
        ("condition", "c79.51", {}),
        ("condition", "199.1 Metastatic carcinoma", {}),
        *(("condition", value, {}) for value in ("C79.5*", "C79.5\u2020", "C79.-", "C78-Lung")),
        ("condition", "C79.51, I10", {}),
        ("measurement", "C7951", {}),
        ("measurement", "198.5", {}),
        ("observation", "C78", {}),
    ]
    others = [
        ("condition", "196416002", {}),
        ("condition", "196.2", {}),
        ("condition", "19882", {}),
        ("condition", "199.1", {}),
        ("condition", "C7", {}),
        ("procedure", "19.6", {}),
        ("procedure", "196", {}),
        ("procedure", "19800", {}),
        ("drug", "19831", {}),
        ("drug", "197.5 mg", {}),
        ("measurement", "1963-8", {}),
        ("condition", "197-12", {}),
        ("observation", "198+", {}),
        ("measurement", "19701", {"value_as_number": 4.0}),
    ]
    events = [
        event(domain, person, 1, source=value, **more)
        for person, (domain, value, more) in enumerate(matching + others)
    ]
    assert flagged(db, METASTASIS, events) == set(range(len(matching)))


def test_a_source_concept_that_resolves_decides(db):
    vocabulary = [
        concept(1, "ICD10CM", "C79.51"),
        concept(2, "ICD9Proc", "196"),
        concept(3, "ICD9CM", "196.2"),
        concept(4, "ICD9CM", "199.1"),
        concept(5, "SNOMED", "123456", "METASTATIC disease"),
        concept(6, "ICD10GM", "C78.0"),
        concept(7, "ICD10PCS", "C791"),
    ]
    events = [
        event("measurement", 1, 0, source="local 17", source_concept=1),
        event("condition", 2, 9, source="196", source_concept=2),
        event("condition", 3, 9, source="196.0", source_concept=3),
        event("condition", 4, 5, source_concept=4),
        event("condition", 5, 9, source_concept=4),
        event("device", 6, 9, source_concept=6),
        event("procedure", 7, 9, source="C791", source_concept=7),
        event("condition", 8, 9, source="1970", source_concept=404),
    ]
    result = query(db, METASTASIS, events, concept=vocabulary)
    assert set(result.flags["person_id"]) == {1, 4, 6, 8}
    routes = "\n".join(map(str, result.findings))
    assert "1 condition records of the cohort's people, by source value" in routes
    assert "1 measurement records of the cohort's people, by source concept" in routes


E_CODES = [
    event("condition", 1, 11, -400, source="E878"),
    event("condition", 2, 12, 0, source="E871"),
    event("condition", 3, 13, 0, source="E87.2"),
    event("condition", 4, 14, 0, source="E878.8"),
]


def test_an_undotted_e_code_stops_the_run_until_something_decides_it(db):
    codes = 'icd10 = ["E87"]'
    with pytest.raises(InputError, match=r"\[icd\].*system.*changeover"):
        flagged(db, codes, E_CODES)
    assert flagged(db, codes, E_CODES, "[icd]\nchangeover = 2020-01-01") == {2, 3}
    assert flagged(db, codes, E_CODES, "[icd]\nsystem = 'icd9'") == {3}
    vocabulary = [concept(1, "ICD9CM", "E878"), concept(2, "ICD10CM", "E87.1")]
    mappings = [maps(1, 11), maps(2, 12)]
    assert flagged(db, codes, E_CODES, concept=vocabulary, concept_relationship=mappings) == {2, 3}


def test_hypothyroidism_is_past_the_last_of_icd9s_activity_codes(db):
    assert flagged(db, 'icd10 = ["E03"]', [event("condition", 1, 11, source="E039")]) == {1}


@every_engine
def test_data_without_icd_codes_is_matched_through_maps_to(db):
    vocabulary = [
        concept(1, "ICD9CM", "196.0"),
        concept(2, "ICD9CM", "196.2"),
        concept(3, "ICD9CM", "196.5"),
        concept(4, "ICD9CM", "197.0"),
    ]
    mappings = [maps(1, 11), maps(2, 12), maps(3, 11), maps(4, 14, invalid_reason="D")]
    tables = {"concept": vocabulary, "concept_relationship": mappings}
    events = [event("condition", n, n, source="196416002") for n in (11, 12, 14)]
    assert flagged(db, METASTASIS, events, **tables) == {11}
    # Where ICD codes are in use, a standard concept alone is not evidence of one.
    assert (
        flagged(db, METASTASIS, [*events, event("condition", 1, 5, source="I10")], **tables)
        == set()
    )


def test_records_that_an_icd_query_cannot_see_are_counted(db):
    vocabulary = [concept(1, "ICD10CM", "C79.51"), concept(2, "Local", "77")]
    vocabulary += [concept(3, "ICD10CM", "D49.2")]
    events = [
        event("condition", 1, 11, source_concept=1),
        event("condition", 2, 11, source="94222008"),
        event("condition", 3, 12, source="C79.51", source_concept=2),
        event("condition", 4, 11, source_concept=3),
        event("condition", 5, 13, source="198.82", source_concept=2),
    ]
    result = query(db, METASTASIS, events, concept=vocabulary, concept_relationship=[maps(1, 11)])
    assert set(result.flags["person_id"]) == {1}
    (warning,) = (found for found in result.findings if "leaves out" in found.message)
    assert warning.count == 2
    assert "concepts = [11, 12]" in warning.message


@every_engine
def test_concepts_match_with_descendants_less_exceptions(db):
    hierarchy = [below(1, 1), below(1, 2), below(1, 3), below(1, 4), below(3, 4)]
    events = [event("drug" if n % 2 else "observation", n, n) for n in range(1, 6)]
    codes = "concepts = [1]\nexcept = { concepts = [3] }"
    assert flagged(db, codes, events, concept_ancestor=hierarchy) == {1, 2}


def test_source_codes_match_by_vocabulary_or_else_by_value(db):
    vocabulary = [concept(1, "SNOMED", "140"), concept(2, "CVX", "140")]
    events = [
        event("condition", 1, 9, source_concept=1),
        event("drug", 2, 9, source="140", source_concept=2),
        event("condition", 3, 0, source="140 "),
        event("condition", 4, 0, source="1400"),
        event("condition", 5, 0, source="x'); DROP TABLE cdm.person; -- %s $1 \\"),
    ]
    codes = """source = { snomed = ["140", "x'); drop table cdm.person; -- %s $1 \\\\"] }"""
    assert flagged(db, codes, events, concept=vocabulary) == {1, 3, 5}


def test_an_atlas_set_honours_its_three_flags(db, tmp_path):
    items = [
        {"concept": {"CONCEPT_ID": 1}, "includeDescendants": True},
        {"concept": {"CONCEPT_ID": 3}, "isExcluded": True},
        {"concept": {"CONCEPT_ID": 5}, "includeMapped": True},
        {"concept": {"CONCEPT_ID": 3}},
    ]
    (tmp_path / "set.json").write_text(json.dumps({"items": items}))
    events = [
        *(event("condition", n, n) for n in range(1, 7)),
        event("condition", 7, 0, source_concept=50),
        event("condition", 8, 0, source_concept=51),
    ]
    tables = {
        "concept_ancestor": [below(1, 2), below(1, 3), below(1, 4), below(3, 4), below(5, 6)],
        "concept_relationship": [maps(50, 5), maps(5, 51)],
    }
    assert flagged(db, f"atlas = '{tmp_path}/set.json'", events, **tables) == {1, 2, 4, 5, 7}


@pytest.mark.parametrize("codes", ['icd9 = ["196"]', "concepts = [404]", 'source = {X = ["1"]}'])
def test_a_code_set_that_resolves_to_nothing_is_an_error(db, codes):
    with pytest.raises(InputError, match="resolves to nothing"):
        flagged(db, codes, [event("condition", 1, 1, source="196416002")])


def test_a_code_that_finds_nothing_beside_ones_that_do_is_named(db):
    result = query(db, 'icd10 = ["C77", "C97"]', [event("condition", 1, 1, source="C77.0")])
    assert any(f.level == "warning" and "icd10 C97" in str(f) for f in result.findings)


@every_engine
def test_a_set_of_thousands_of_concepts_matches_as_a_short_one_does(db):
    events = [
        event("condition", 1, 10, 0),
        event("condition", 2, 2_000_000_001, 0),
        event("drug", 3, None, 0, source_concept=5_000),
        event("condition", 4, 11, 0),
        event("condition", 5, None, 0),
    ]
    listed = [*range(10, 6_000, 2), 2_000_000_001]
    events += [event("condition", 6, concept_id, 0) for concept_id in listed]
    warehouse = write_tables(db, events, [{"person_id": person} for person in range(1, 7)])
    study = make_study(
        codes={"set": {"concepts": listed}},
        baselines={"rule": {"codes": "set"}},
        features={"domains": ["condition"], "exclude": ["set"]},
    )
    assert set(omopfeat.baseline(study, warehouse).flags["person_id"]) == {1, 2, 3, 6}
    left = cells(omopfeat.build_features(study, warehouse)["all"])
    assert left == {(4, "condition", "11", None): 1}


@every_engine
def test_min_days_counts_distinct_days_across_tables_in_each_window(db):
    events = [
        *(event(domain, 1, 1, 0) for domain in ("condition", "measurement", "condition")),
        event("condition", 2, 1, -10),
        event("measurement", 2, 1, 10),
        event("condition", 3, 1, 0),
        event("condition", 3, 1, 11),
    ]
    extra = "min_days = 2\n[windows]\nnear = [-10, 10]\nall = [-inf, inf]"
    flags = query(db, "concepts = [1]", events, extra).flags
    assert flags[["window", "person_id"]].values.tolist() == [["near", 2], ["all", 2], ["all", 3]]


@every_engine
def test_label_events_leave_every_table_but_other_events_of_their_concept_stay(db):
    events = [
        event("condition", 1, 7, 5, source="C79.51"),
        event("measurement", 1, 8, 5, source="C79.51"),
        event("condition", 2, 7, 5, source="D49.2"),
        event("condition", 2, 9, 5),
    ]
    warehouse = write_tables(db, events, [{"person_id": 1}, {"person_id": 2}])
    text = "[codes.bone]\nicd10 = ['C79']\n[label]\ncodes = 'bone'\nwindow = [1, 9]\n"
    kept = omopfeat.build_features(make_study(text), warehouse)
    assert set(cells(kept["all"])) == {(2, "condition", "7", None), (2, "condition", "9", None)}
    assert list(kept.entries["label"]) == [True, False]
    leaky = omopfeat.build_features(make_study(f"{text}keep_events = true"), warehouse)
    assert len(cells(leaky["all"])) == 4
    assert any("keep_events" in str(found) for found in leaky.findings)


@pytest.mark.parametrize(("concept_id", "warned"), [(7, True), (2_000_000_007, False)])
def test_a_missing_hierarchy_is_reported_for_standard_concepts(db, concept_id, warned):
    result = query(db, f"concepts = [{concept_id}]", [event("condition", 1, concept_id)])
    assert any("concept_ancestor has no row" in str(f) for f in result.findings) == warned
