"""Pools get ICD codes in their ranges, and drugs lie under ingredients and five ATC levels."""

import pytest

from omopfeat.errors import InputError
from tests.synthetic.measures import simulate

BASE = """
[population]
persons = 5
index_dates = [2015-01-01, 2016-12-31]
data_dates = [2000-01-01, 2030-12-31]

[label]
shares = { case = 0.5, control = 0.5 }

[[streams]]
records = { pool = 1 }

[concepts]
cancer = { name = "Cancer", domain = "condition", icd10 = "C53.9" }
remedy = { name = "Remedy", domain = "drug" }
captopril = { name = "captopril", domain = "drug", atc = "C09AA01", parent = "remedy" }
tablet = { name = "captopril tablet", domain = "drug", parent = "captopril" }

[pools.pool]
"""


@pytest.fixture
def draw(tmp_path):
    def tables(pool):
        (tmp_path / "scenario.toml").write_text(BASE + pool)
        return simulate(tmp_path)

    return tables


def ancestors(tables, code):
    """The code of each ancestor of a concept, with its class and distance."""
    concepts = tables["concept"].set_index("concept_id")
    rows = tables["concept_ancestor"].join(concepts, on="ancestor_concept_id")
    rows = rows[rows.descendant_concept_id.map(concepts.concept_code) == code]
    return {
        row.concept_code: (row.concept_class_id, row.min_levels_of_separation)
        for row in rows.itertuples()
    }


def test_a_drug_lies_under_its_ingredient_and_its_classes(draw):
    tables = draw('domain = "drug"\nsize = 4\natc = ["C09AA"]')
    classes = {"C09AA": ("ATC 4th", 3), "C09A": ("ATC 3rd", 4), "C09": ("ATC 2nd", 5)}
    classes["C"] = ("ATC 1st", 6)
    assert ancestors(tables, "tablet") == classes | {
        "tablet": ("Clinical Drug", 0),
        "captopril": ("Ingredient", 1),
        "remedy": ("Synthetic", 2),
        "C09AA01": ("ATC 5th", 2),
    }
    assert ancestors(tables, "pool-3") == classes | {
        "pool-3": ("Clinical Drug", 0),
        "pool-ingredient-1": ("Ingredient", 1),
        "pool": ("Synthetic", 2),
        "C09AA02": ("ATC 5th", 2),  # captopril has 01
    }
    assert set(tables["concept"].query("vocabulary_id == 'ATC'").standard_concept) == {"C"}


def test_short_atc_classes_are_completed_some_with_x_fifth(draw):
    concepts = draw('domain = "drug"\nsize = 100\natc = ["A", "N02"]')["concept"]
    codes = concepts.query("concept_class_id == 'ATC 5th' and concept_code != 'C09AA01'")
    assert codes.concept_code.str.fullmatch(r"(A\d\d|N02)[A-Z]{2}\d\d").sum() == 50
    assert 0.1 < (codes.concept_code.str[4] == "X").mean() < 0.6


def test_icd_codes_are_siblings_in_real_sections_and_spare_the_named_categories(draw):
    pool = 'domain = "condition"\nsize = 28\nicd10 = ["C51-C59"]\nicd9 = ["520-579", "V76"]'
    concepts = draw(pool)["concept"].query("concept_name != 'Cancer'")
    icd9, icd10 = (
        concepts.concept_code[concepts.vocabulary_id == name].str[:3].value_counts()
        for name in ("ICD9CM", "ICD10CM")
    )
    assert icd10.to_dict() == dict.fromkeys(["C51", "C52", "C54", "C55", "C56", "C57", "C58"], 4)
    assert icd9.tolist() == [4] * 7
    assert all("520" <= category <= "579" or category == "V76" for category in icd9.index)


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        ('domain = "condition"\nsize = 1\nicd10 = ["C53"]', "no real category"),
        ('domain = "condition"\nsize = 100\nicd10 = ["C54"]', "C54 has no code left"),
        ('domain = "drug"\nsize = 200\natc = ["C09AA"]', "C09AA has no code left"),
        ('domain = "drug"\nsize = 1\nicd9 = ["250"]', "only a pool of conditions"),
        ('domain = "condition"\nsize = 1\natc = ["A"]', "only a pool of drugs"),
    ],
)
def test_a_faulty_pool_is_refused(draw, pool, message):
    with pytest.raises(InputError, match=message):
        draw(pool)
