"""A model file at a site that did not make it."""

import io
import zipfile
from dataclasses import replace

import pandas as pd
import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.features.ranges import TYPES
from omopfeat.models.modelfile import ModelFile
from tests.cdm import event, make_study, write_tables
from tests.scoring.site import SIGN, logistic, members, observed, save_model, write_site

A, B, C, D, E, F, G, H = range(2_000_000_001, 2_000_000_009)
CODES = ["pain", "culture", "grown", "level", "mg", "draft", "twin", "twin"]


def concepts(ids, codes=CODES):
    pairs = zip(ids, codes, strict=True)
    return [{"concept_id": i, "vocabulary_id": "Ours", "concept_code": code} for i, code in pairs]


def test_local_concepts_match_by_code_and_never_by_id(db, new_db, tmp_path):
    home = write_tables(new_db("duckdb"), person=[], concept=concepts([A, B, C, D, E, F, G, H]))
    uncoded = 2_000_000_099
    weights = {
        ("condition", A, None): 1,
        ("measurement", B, str(C)): 2,
        ("measurement", D, "high"): 3,
        ("condition", G, None): 4,
        ("condition", uncoded, None): 5,
    }
    ranges = pd.DataFrame([(D, E, "", 1, 5), (7, E, "", 1, 5)], columns=list(TYPES)).astype(TYPES)
    study = make_study(
        features={"exclude": ["drafts", "unknown"], "fallback_ranges": "gone.csv"},
        codes={"drafts": {"concepts": [F]}, "unknown": {"concepts": [uncoded]}},
    )
    model = save_model(tmp_path / "model.omopfeat", home, weights, study, ranges)
    assert list(ModelFile.read(model).ranges["concept_id"]) == [D]

    pain, culture, grown, level, mg, draft = B, C, D, E, F, A
    cases = [
        (1, event("condition", 1, pain)),
        (0, event("condition", 2, A)),
        (2, event("measurement", 3, culture, value_as_concept_id=grown)),
        (0, event("measurement", 4, culture, value_as_concept_id=C)),
        (3, event("measurement", 5, level, value_as_number=9, unit_concept_id=mg)),
        (0, event("measurement", 6, level, value_as_number=9, unit_concept_id=E)),
        (0, event("condition", 7, pain, source_concept=draft)),
        (1, event("condition", 8, pain, source_concept=F)),
        (0, event("condition", 9, G)),
        (0, event("condition", 10, uncoded)),
        (1, event("condition", 11, pain, source_concept=uncoded)),
    ]
    people = range(1, len(cases) + 1)
    away = write_tables(
        db,
        [each for _, each in cases],
        [{"person_id": person} for person in people],
        concept=concepts([pain, culture, grown, level, mg, draft, G], CODES[:-1]),
        observation_period=map(observed, people),
    )
    result = omopfeat.score(model, away, 1)
    assert list(result.scores["probability"]) == pytest.approx([logistic(n) for n, _ in cases])
    assert "2 of the model's 8 local concepts have no match" in str(result.findings[0])
    assert result.scores["trained_on"].isna().all()


@pytest.mark.parametrize(
    "cohort",
    [
        {"sql": "SELECT * FROM dblink('user=SECRET password=SECRET') WHERE person_id <> 8675309"},
        {"file": "/home/SECRET/mrn 8675309.xlsx", "sheet": "SECRET"},
    ],
)
def test_a_file_keeps_sql_and_paths_to_itself(cohort, new_db, tmp_path):
    db = new_db("duckdb")
    warehouse = write_site(db, sick=[1])
    study = make_study(cohort=cohort, features={"fallback_ranges": "/home/SECRET/ranges.csv"})
    model = save_model(tmp_path / "model.omopfeat", warehouse, study=study)
    manifest = zipfile.ZipFile(io.BytesIO(model.read_bytes())).read("manifest.json").decode()
    assert "SECRET" not in manifest and "8675309" not in manifest and "/home" not in manifest
    with pytest.raises(InputError, match="--population"):
        omopfeat.score(model, warehouse, 1)
    omopfeat.score(model, warehouse, 1, population=make_study())
    assert members(db) == [1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cohort": {"sql": "SELECT * FROM study.cohort"}}, "never takes from a model file"),
        ({"cohort": {"table": "study.cohort", "cohort_definition_id": 4}}, "never takes"),
        ({"codes": {"x": {"atlas": "set.json"}}}, "damaged"),
        ({"notes": {"language": "mine.toml"}}, "does not travel"),
        ({"codes": 7}, "damaged"),
        ({"windows": {"other": [0, 1]}}, "damaged"),
        ({"added_later": 1}, "upgrade"),
    ],
)
def test_a_file_that_was_edited_is_refused(settings, message, new_db, tmp_path):
    warehouse = write_site(new_db("duckdb"), sick=[1])
    path = save_model(tmp_path / "model.omopfeat", warehouse, {("condition", SIGN, None): 2})
    saved = ModelFile.read(path)
    path.write_bytes(replace(saved, study=saved.study | settings).to_bytes())
    with pytest.raises(InputError, match=message):
        omopfeat.score(path, warehouse, 1)
