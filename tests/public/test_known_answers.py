"""Answers that are known for the public data sets, found through the public interface."""

import csv

import numpy as np
import pytest

import omopfeat
from tests.cdm import make_study

EVERYONE = "cohort.sql = \"SELECT person_id, DATE '2000-01-01' AS index_date FROM cdm.person\"\n"


def test_atrial_fibrillation_in_mimic(loaded, engine):
    study = make_study(
        EVERYONE
        + """
        codes.icd = { icd9 = ["427.31"], icd10 = ["I48"] }
        codes.charted.source.mimiciv_meas_chartevents_value = ["AF (Atrial Fibrillation)"]
        label = { codes = "charted", window = [-inf, inf] }
        baselines.icd.codes = "icd"
        """,
        training={"bootstraps": 0},
    )
    result = omopfeat.baseline(study, loaded("omop/mimic_iv_demo", engine))
    metrics = result.metrics.set_index("metric")["value"]
    assert len(result.flags) == 31
    assert (metrics["precision"], metrics["recall"]) == pytest.approx((23 / 31, 1))


def test_lab_levels_in_the_mimic_slice(loaded, engine):
    study = make_study(EVERYONE, features={"domains": ["measurement"], "count": "records"})
    warehouse = loaded("omop/mimic_iv_slice", engine)
    matrix = omopfeat.build_features(study, warehouse)["all"]
    totals = matrix.columns.assign(records=matrix.X.sum(axis=0).A1).groupby("level")["records"]
    assert totals.sum()[["high", "low"]].tolist() == [8, 10]


@pytest.mark.parametrize(("concept", "people"), [(381316, 67), (201826, 69)])
def test_stroke_and_diabetes_in_synthea_1k(loaded, concept, people):
    warehouse = loaded("omop/synthea_1k")
    study = make_study(f"cohort.first = 'it'\ncodes.it.concepts = [{concept}]")
    assert omopfeat.check(warehouse, study).study.entries == people
    found = omopfeat.concepts(str(concept), warehouse).rows.set_index("concept_id")
    assert found["people"][concept] == people


@pytest.mark.parametrize("vocab", [None, "vocabulary/for_synthea_v3.0_27"])
def test_raw_synthea_yields_high_and_low_labs(public_data, loaded, engine, vocab):
    features = {"domains": ["measurement"], "count": "records", "fallback_ranges": "percentile"}
    warehouse = loaded("synthea/v3.0_27", engine, vocab)
    matrix = omopfeat.build_features(make_study(EVERYONE, features=features), warehouse)["all"]
    (heart_rate,) = omopfeat.concepts("8867-4", warehouse).rows["concept_id"]
    columns = matrix.columns.assign(records=matrix.X.sum(axis=0).A1)
    found = columns[columns["concept_id"] == heart_rate].set_index("level")["records"]

    with (public_data / "synthea/v3.0_27/observations.csv").open(encoding="utf-8") as file:
        rates = np.array([float(r["VALUE"]) for r in csv.DictReader(file) if r["CODE"] == "8867-4"])
    low, high = np.percentile(rates, [5, 95])
    assert found["low"] == (rates < low).sum() > 0
    assert found["high"] == (rates > high).sum() > 0
