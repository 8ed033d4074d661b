import pytest

import omopfeat
from omopfeat.cdm.ontology import related_concepts
from omopfeat.cdm.reader import open_cdm
from omopfeat.errors import InputError
from tests.cdm import make_study, write_tables
from tests.representations import site as tiny
from tests.representations.site import BIG, counted, long_form, write_site

RELATIONSHIPS = [
    (41, "Maps to", 12, None),
    (13, "May be treated by", 22, None),
    (11, "May be treated by", 25, "D"),
    (11, "Has finding site", 16, None),
]


@pytest.fixture(scope="module")
def related(new_db, engine):
    names = ("concept_id_1", "relationship_id", "concept_id_2", "invalid_reason")
    rows = [dict(zip(names, row, strict=True)) for row in RELATIONSHIPS]
    return write_site(new_db(engine), concept_relationship=rows)


def kept(warehouse, codes, **settings):
    features = {"ontology": {"seeds": "heart"} | settings}
    with open_cdm(warehouse) as cdm:
        return related_concepts(cdm, make_study(f"[codes.heart]\n{codes}", features=features))


def test_seeds_lead_to_descendants_siblings_and_relationships(related):
    eleven, treated = "concepts = [11]", ["May be treated by"]
    assert kept(related, eleven) == {11, 13, BIG}
    assert kept(related, eleven, descendants=False) == {11}
    assert kept(related, "concepts = [{ id = 11, descendants = false }]") == {11}
    assert kept(related, eleven, descendants=False, siblings=True) == {11, 12}
    assert kept(related, eleven, relationships=treated) == {11, 13, BIG, 22, 24}
    assert kept(related, 'icd10 = ["C7A"]') == {41, 12, 13, BIG}
    assert kept(related, "concepts = [10]\nexcept = { concepts = [13] }") == {10, 11, 12}


def test_mistakes_are_named(related, db):
    with pytest.raises(InputError, match="Did you mean 'May be treated by'"):
        kept(related, "concepts = [11]", relationships=["may be treated"])
    with pytest.raises(InputError, match="has no concept of the code set 'heart'"):
        kept(related, "concepts = [999]")
    with pytest.raises(InputError, match=r"'hart' is not defined\. Did you mean 'heart'"):
        study = make_study('features.ontology.seeds = "hart"\ncodes.heart.concepts = [11]')
        omopfeat.build_features(study, related)
    with pytest.raises(InputError, match="concept_ancestor is missing or empty"):
        kept(write_tables(db, concept=tiny.CONCEPTS), "concepts = [11]")


def test_the_filter_comes_before_roll_ups_and_the_grid(related):
    def features_of(coding):
        if coding[1] in (13, BIG):
            yield from (("condition", key) for key in (str(coding[1]), "ancestor:13"))
            yield from (("condition", f"ancestor:{i}") for i in tiny.levels_above(coding[1]))

    features = {"ontology": {"seeds": "s"}, "rollups": ["ancestor"], "grid": True}
    study = make_study("codes.s.concepts = [13]", windows={"w": [-30, 9]}, features=features)
    matrix = omopfeat.build_features(study, related)["w"]
    in_grid = matrix.columns["kind"] == "grid"
    assert long_form(matrix.select(~in_grid)) == counted(features_of, [-30, 9], "days")
    codes = {"13", str(BIG), "icd9:category:155", "icd9:category:E878"}
    assert set(matrix.columns.loc[in_grid, "key"]) == {f"grid:{code}" for code in codes}
