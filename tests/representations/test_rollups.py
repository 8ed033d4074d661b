import csv
import math
import shutil
from collections import defaultdict

import duckdb
import pytest

import omopfeat
from omopfeat.cdm import people
from omopfeat.cdm.icd import ranges_of
from omopfeat.errors import InputError
from omopfeat.features import counts
from omopfeat.study.features import ROLLUPS
from tests.cdm import cases_on_every_engine, cells, event, make_study, write_tables
from tests.representations import site as tiny
from tests.representations.site import counted, long_form, write_site

WINDOWS = {"all": [-math.inf, math.inf], "before": [-30, -1], "around": [-3, 3]}


def rolled_up(coding, depth=math.inf):
    domain, concept = coding[:2]
    if coding in tiny.ICD:
        system, *nodes = tiny.ICD[coding].split()
        for level, node in zip(("chapter", "section", "category", "code"), nodes, strict=True):
            yield "condition", f"{system}:{level}:{node}"
    for code in tiny.ATC_OF.get(concept, ()):
        yield from (("drug", f"atc:{code[:length]}") for length in (1, 3, 4, 5, 7))
    for ancestor, steps in tiny.levels_above(concept).items() if concept else ():
        if steps <= depth:
            yield domain, f"ancestor:{ancestor}"
        if ancestor in tiny.INGREDIENTS:
            yield domain, f"ingredient:{ancestor}"


@cases_on_every_engine(
    ("count", "depth", "exclude"), [("records", 1, ["out"]), ("days", None, []), ("present", 2, [])]
)
def test_all_levels_together_equal_the_reference(site, monkeypatch, count, depth, exclude):
    monkeypatch.setattr(counts, "SMALLEST_CHUNK", 2)
    features = {"rollups": [*ROLLUPS], "concepts": False, "count": count, "exclude": exclude}
    study = make_study(tiny.EXCLUDE, windows=WINDOWS, features=features | {"ancestor_depth": depth})
    for name, matrix in omopfeat.build_features(study, site).items():
        expected = counted(lambda c: rolled_up(c, depth or math.inf), WINDOWS[name], count, exclude)
        assert long_form(matrix) == expected
        assert matrix.X.has_canonical_format
        assert set(matrix.columns["kind"]) == set(ROLLUPS)


# PostgreSQL scans for many people, looks up a few, and joins too many to hash.
@pytest.mark.parametrize(("others", "hashed"), [(1, 1), (20, 1), (1, 0)])
def test_only_the_cohorts_records_are_linked(db, monkeypatch, others, hashed):
    monkeypatch.setattr(people, "MOST_HASHED", hashed)
    events = [event("condition", 1, 13, 0, "C53.0")]
    events += [event("condition", 2 + n, 11, 0, "E8788") for n in range(others)]  # or an error
    warehouse = write_site(db, events)
    cohort = {"sql": "SELECT * FROM study.cohort WHERE person_id = 1"}
    features = {"concepts": False, "rollups": ["icd_category"]}
    found = omopfeat.build_features(make_study(cohort=cohort, features=features), warehouse)
    assert cells(found["all"]) == {(1, "condition", "icd10:category:C53", None): 1}
    assert not any("no ICD code" in str(finding) for finding in found.findings)


def test_one_level_stands_beside_the_concepts_and_reads_every_table(site):
    features = {"domains": ["condition"], "rollups": ["icd_chapter"], "demographics": True}
    found = omopfeat.build_features(make_study(features=features), site)
    columns = found["all"].columns.set_index("key")
    assert columns["kind"].unique().tolist() == ["concept", "icd_chapter", "demographic"]
    assert columns.loc["icd10:chapter:C00-D49", "name"] == "Neoplasms (ICD-10 C00-D49)"
    assert "icd9:chapter:V01-V91" in columns.index
    rows = [row for _, row in tiny.EVENTS if row.get("condition_concept_id")]
    without = [row for row in rows if row["condition_source_value"] == "196416002"]
    without += [row for row in rows if row["condition_concept_id"] == tiny.BIG]
    share = f"{len(without) / len(rows):.1%} of the condition records"
    assert any(str(finding).startswith(share) for finding in found.findings)


def test_a_label_does_not_return_through_an_ancestor(db):
    events = [event("condition", 1, 13, 0, "C53.0"), event("condition", 2, 11, 0, "C54.1")]
    label = '[label]\ncodes = "c"\nwindow = [0, 0]\n[codes.c]\nicd10 = ["C53"]\n'
    study = make_study(label + '[features]\nrollups = ["icd_section", "ancestor"]')
    found = cells(omopfeat.build_features(study, write_site(db, events))["all"])
    keys = ["11", "ancestor:10", "ancestor:11", "icd10:section:C51-C58"]
    assert found == {(2, "condition", key, None): 1 for key in keys}


def test_a_code_of_either_system_needs_the_setting(db):
    warehouse = write_site(db, [event("condition", 2, 11, n, "E8788") for n in (-2, -1, 1)])
    features = '[features]\nconcepts = false\nrollups = ["icd_category"]\n'
    with pytest.raises(InputError, match=r"'E8788' can be ICD-9 or ICD-10.*\[icd\]"):
        omopfeat.build_features(make_study(features), warehouse)
    study = make_study(features + "[icd]\nchangeover = 2020-06-15")
    assert cells(omopfeat.build_features(study, warehouse)["all"]) == {
        (2, "condition", "icd9:category:E878", None): 2,
        (2, "condition", "icd10:category:E87", None): 1,
    }


def test_a_missing_hierarchy_is_an_error(db):
    events = [event("condition", 1, 11, 0, "196416002"), event("drug", 1, 23)]
    warehouse = write_tables(db, events, [{"person_id": 1}], concept=tiny.CONCEPTS)
    for rollup in ("icd_code", "atc2", "ingredient", "ancestor"):
        with pytest.raises(InputError, match=f"'{rollup}' needs a hierarchy that this database"):
            omopfeat.build_features(make_study(features={"rollups": [rollup]}), warehouse)
    with pytest.raises(InputError, match="nothing is left to count"):
        omopfeat.build_features(make_study(features={"concepts": False}), warehouse)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"rollups": ["icd10_chapter"]}, "Did you mean 'icd_chapter'"),
        ({"ancestor_depth": 2}, 'needs "ancestor" in rollups'),
        ({"rollups": ["atc3"], "domains": ["condition"]}, "needs 'drug' in domains"),
        ({"normalise": "total", "count": "present"}, "Remove one"),
        ({"grid": "weekly"}, "no kind of grid"),
    ],
)
def test_settings_without_effect_are_refused(features, message):
    with pytest.raises(InputError, match=message):
        make_study(features=features)


@pytest.mark.parametrize(
    "line",
    [
        "icd10 C7A C00-D49 C7A-C7A",
        "icd10 C79 C00-D49 C76-C80",
        "icd10 C4A C00-D49 C43-C44",
        "icd10 D3A C00-D49 D3A-D3A",
        "icd10 I5A I00-I99 I30-I5A",
        "icd10 M1A M00-M99 M05-M14",
        "icd10 O9A O00-O9A O94-O9A",
        "icd10 QA0 Q00-QA0 QA0-QA0",
        "icd10 Z3A Z00-Z99 Z30-Z39",
        "icd10 W19 V00-Y99 W00-W19",
        "icd10 F00 F01-F99 F01-F99",  # WHO's edition alone has these three
        "icd10 E14 E00-E89 E00-E89",
        "icd10 T93 S00-T88 S00-T88",
        "icd9 042 001-139 042-042",
        "icd9 285 280-289 280-289",
        "icd9 E030 E000-E999 E001-E030",
    ],
)
def test_categories_find_their_chapter_and_section(line):
    system, category, *ranges = line.split()
    assert [node.code for node in ranges_of(system, category).values()] == ranges


@pytest.mark.parametrize("system", ["icd9", "icd10"])
def test_the_ranges_agree_with_the_published_lists(public_data, system):
    with (public_data / "icd_ranges" / f"{system}cm_ranges.csv").open(encoding="utf-8") as file:
        listed = [(row["first"], row["last"]) for row in csv.DictReader(file)]
    for bound in {bound for span in listed for bound in span}:
        holding = [span for span in listed if span[0] <= bound <= span[1]]
        found = [tuple(node.code.split("-")) for node in ranges_of(system, bound).values()]
        # A list goes from a chapter to its innermost section.
        section = (bound, bound) if (bound, bound) in listed else holding[-1]
        assert found == [holding[0], section]


def test_gibleeds_real_hierarchy_equals_a_plain_reference(public_data, db, engine, tmp_path):
    path = shutil.copyfile(public_data / "omop/gibleed/eunomia.duckdb", tmp_path / "copy.duckdb")
    tables = {
        "condition": "person_id, condition_concept_id, condition_start_date "
        "FROM condition_occurrence WHERE person_id <= 200",
        "drug": "person_id, drug_concept_id, drug_exposure_start_date "
        "FROM drug_exposure WHERE person_id <= 200",
        "lines": "ancestor_concept_id, descendant_concept_id, min_levels_of_separation "
        "FROM concept_ancestor",
        "concept": "concept_id, vocabulary_id, concept_code, concept_class_id FROM concept",
    }
    with duckdb.connect(path, read_only=True) as connection:
        rows = {name: connection.sql(f"SELECT {text}").fetchall() for name, text in tables.items()}
    lines = [tuple(map(int, line)) for line in rows["lines"]]
    ingredients = {int(row[0]) for row in rows["concept"] if row[3] == "Ingredient"}
    above = defaultdict(set)
    for ancestor, descendant, steps in lines:
        above[descendant] |= {f"ancestor:{ancestor}"} if steps <= 3 else set()
        above[descendant] |= {f"ingredient:{ancestor}"} if ancestor in ingredients else set()
    days, events = defaultdict(set), []
    for domain in ("condition", "drug"):
        for person, concept, date in rows[domain]:
            events.append(event(domain, int(person), int(concept), (date - tiny.day(0)).days))
            for key in above[int(concept)]:
                days[int(person), domain, key, None].add(date)

    people = sorted({person for person, *_ in days})
    if engine == "duckdb":
        warehouse = omopfeat.connect(path)
    else:
        names = list(tiny.ancestry()[0])
        vocabulary = {
            "concept": [tiny.concept(int(i), *rest) for i, *rest in rows["concept"]],
            "concept_ancestor": [dict(zip(names, line, strict=True)) for line in lines],
        }
        warehouse = write_tables(db, events, **vocabulary)
    cohort = tmp_path / "cohort.csv"
    cohort.write_text("person_id,index_date\n" + "".join(f"{p},2000-01-01\n" for p in people))
    features = {"domains": ["condition", "drug"], "rollups": ["ancestor", "ingredient"]}
    features |= {"ancestor_depth": 3, "concepts": False}
    study = make_study(cohort={"file": cohort}, features=features)
    found = cells(omopfeat.build_features(study, warehouse)["all"])
    assert found == {cell: len(dates) for cell, dates in days.items()}
    assert len(found) > 2 * len(events) and any("ingredient" in key for _, _, key, _ in found)
