import omopfeat
from omopfeat.study.features import ROLLUPS
from tests.cdm import event, make_study
from tests.pages import DOCS, blocks
from tests.representations import site as tiny


def test_every_roll_up_is_described():
    page = (DOCS / "features.md").read_text("utf-8")
    assert [name for name in ROLLUPS if f"`{name}`" not in page] == []


def test_the_first_example_gives_each_kind(site):
    matrix = omopfeat.build_features(make_study(blocks("features.md", "toml")[0]), site)["3y"]
    assert set(matrix.columns["kind"]) == {"concept", "icd_chapter", "icd_category", "atc4", "grid"}


def test_the_ontology_example_keeps_related_concepts(new_db):
    heart = 321588
    warehouse = tiny.write_site(
        new_db("duckdb"),
        [event("condition", 1, 11), event("condition", 1, 16), event("drug", 1, 21)],
        concept=[*tiny.CONCEPTS, tiny.concept(heart)],
        concept_ancestor=tiny.ancestry({heart: [10], 11: [10]}),
        concept_relationship=[
            {"concept_id_1": heart, "relationship_id": "May be treated by", "concept_id_2": 21}
        ],
    )
    matrix = omopfeat.build_features(make_study(blocks("features.md", "toml")[1]), warehouse)["all"]
    assert matrix.columns["key"].tolist() == ["11", "21"]
