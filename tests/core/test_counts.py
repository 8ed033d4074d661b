import math

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import omopfeat
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.features import counts
from omopfeat.study.domains import DOMAINS
from omopfeat.warehouse import Lookup
from tests.cdm import cells, day, event, every_engine, make_study, write_tables
from tests.core import reference

PEOPLE = st.sampled_from([1, 2, -(2**63), 2**63 - 1, 2**53, 2**53 + 1])
CONCEPTS = st.sampled_from([None, 0, 7, 8, 2**31 + 5, 2**62 + 1, 2**62 + 2, -3])
DAYS = st.integers(-4, 4)
NUMBERS = st.sampled_from([None, math.nan, -1.0, 0.0, 1.5, 2.0, 3.0])
LAB = st.fixed_dictionaries(
    {
        "value_as_number": NUMBERS,
        "range_low": NUMBERS,
        "range_high": NUMBERS,
        "value_as_concept_id": st.sampled_from([None, None, 0, 99, 2**60, *reference.FLAGS]),
    }
)
EVENTS = st.builds(event, st.sampled_from(list(DOMAINS)), PEOPLE, CONCEPTS, st.none() | DAYS) | (
    st.builds(lambda *at, lab: event("measurement", *at, **lab), PEOPLE, CONCEPTS, DAYS, lab=LAB)
)
WINDOWS = st.tuples(DAYS | st.just(-math.inf), DAYS | st.just(math.inf)).map(sorted)


def long_form(matrix):
    found = matrix.X.tocoo()
    columns = matrix.columns.astype(object).where(matrix.columns.notna(), None)
    features = list(columns[["domain", "key", "level"]].itertuples(index=False, name=None))
    rows = [(row.person_id, row.index_date.date()) for row in matrix.rows.itertuples()]
    return {
        (*rows[row], *features[column]): value
        for row, column, value in zip(found.row, found.col, found.data, strict=True)
    }


@every_engine
def test_counts_equal_the_reference(db, engine, monkeypatch):
    @settings(max_examples=4 if engine == "spark" else 25)
    @given(
        entries=st.lists(st.tuples(PEOPLE, DAYS.map(day)), min_size=1, max_size=8),
        events=st.lists(EVENTS, min_size=15, max_size=60),
        windows=st.lists(WINDOWS, min_size=1, max_size=7),
        count=st.sampled_from(["days", "records", "present"]),
        lookup=st.sampled_from(Lookup),
    )
    def check(**example):
        assert_counts_equal_the_reference(db, monkeypatch, **example)

    check()


def assert_counts_equal_the_reference(db, monkeypatch, entries, events, windows, count, lookup):
    monkeypatch.setattr(Cdm, "lookup", lambda *_: lookup)  # tiny tables would never use an index
    monkeypatch.setattr(counts, "SMALLEST_CHUNK", 2)
    events = [*events, *events[:5]]
    cohort = [{"person_id": person, "index_date": date} for person, date in entries]
    study = make_study(
        windows={f"w{n}": window for n, window in enumerate(windows)},
        features={"domains": list(DOMAINS), "count": count},
    )
    matrices = omopfeat.build_features(study, write_tables(db, events, cohort))

    assert list(matrices) == list(study.windows)
    for matrix, window in zip(matrices.values(), windows, strict=True):
        assert long_form(matrix) == reference.counts(entries, events, window, count)
        assert len(matrix.rows) == matrix.X.shape[0] == len(set(entries))
        assert matrix.X.getnnz(axis=0).all()
        assert matrix.X.has_canonical_format
        assert matrix.X.indices.dtype == np.int32


@every_engine
def test_every_combination_of_value_range_and_answer_gets_the_reference_level(db):
    numbers = [None, math.nan, -1.0, 0.0, 2.0, 3.0]
    labs = [
        {"value_as_number": v, "range_low": low, "range_high": high, "value_as_concept_id": answer}
        for v in numbers
        for low in numbers
        for high in numbers
        for answer in (None, 0, 99, 4267416)
    ]
    events = [event("measurement", 1, n, **lab) for n, lab in enumerate(labs, start=1)]
    matrix = omopfeat.build_features(make_study(), write_tables(db, events, [{"person_id": 1}]))
    levels = {int(key): level for _, _, key, level in cells(matrix["all"])}
    assert levels == {n: reference.level(lab) for n, lab in enumerate(labs, start=1)}


def test_features_have_names_and_concept_zero_is_reported(db):
    events = [
        event("measurement", 1, 5, value_as_number=9.0, range_high=2.0),
        event("measurement", 1, 5, value_as_concept_id=6),
        event("condition", 1, 404),
        *[event("condition", 1, 0)] * 3,
    ]
    names = [{"concept_id": 5, "concept_name": "Test"}, {"concept_id": 6, "concept_name": "Blue"}]
    warehouse = write_tables(db, events, [{"person_id": 1}], concept=names)
    matrices = omopfeat.build_features(make_study(), warehouse)
    assert list(matrices["all"].columns["name"]) == ["404", "Test: Blue", "Test: high"]
    assert any("75.0% of the condition records" in str(found) for found in matrices.findings)


def test_age_turns_on_the_birthday(db):
    born = [(1960, 6, 15, 8507), (1960, 6, 16, 8532), (1960, None, None, 0)]
    columns = ("person_id", "year_of_birth", "month_of_birth", "day_of_birth", "gender_concept_id")
    people = [dict(zip(columns, (n, *row), strict=True)) for n, row in enumerate(born)]
    warehouse = write_tables(db, cohort=[{"person_id": n} for n in range(3)], person=people)
    study = make_study(features={"demographics": True})
    assert cells(omopfeat.build_features(study, warehouse)["all"]) == {
        (0, "demographic", "age", None): 60,
        (0, "demographic", "sex", "male"): 1,
        (1, "demographic", "age", None): 59,
        (1, "demographic", "sex", "female"): 1,
        (2, "demographic", "age", None): 60,
    }


def test_a_missing_table_is_an_error_only_if_the_study_names_it(new_db):
    db = new_db("postgres")
    warehouse = write_tables(db, [event("drug", 1, 7)], [{"person_id": 1}])
    with psycopg.connect(db) as connection:
        connection.execute("DROP TABLE cdm.observation")
    matrices = omopfeat.build_features(make_study(), warehouse)
    assert matrices["all"].X.sum() == 1
    assert any("no table observation" in str(found) for found in matrices.findings)
    with pytest.raises(InputError, match="observation is missing"):
        omopfeat.build_features(make_study(features={"domains": ["observation"]}), warehouse)


def test_the_parquet_file_is_the_long_form_and_private(db, tmp_path):
    person = 2**62 + 1
    events = [event("drug", person, 7, offset) for offset in (0, 0, 3)]
    warehouse = write_tables(db, events, [{"person_id": person}, {"person_id": 1}])
    study = make_study(
        windows={"empty": [-9, -8], "later": [1, 5]}, features={"demographics": True}
    )
    omopfeat.build_features(study, warehouse, tmp_path)
    rows = pd.read_parquet(tmp_path / "features.parquet", dtype_backend="pyarrow")
    assert rows[rows["domain"] == "drug"].to_dict("records") == [
        {
            "person_id": person,
            "index_date": day(0),
            "window": "later",
            "domain": "drug",
            "key": "7",
            "concept_id": 7,
            "level": None,
            "value": 1,
            "name": "7",
        }
    ]
    assert len(rows) == 1 + 2 * 2 * 2
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


def lab(person, value, unit=None, unit_id=None, **more):
    units = {"unit_source_value": unit, "unit_concept_id": unit_id}
    return event("measurement", person, 5, value_as_number=float(value), **units, **more)


def levels_of(study, warehouse):
    found = cells(omopfeat.build_features(study, warehouse)["all"])
    return {person: level for person, _, _, level in found}


@every_engine
def test_a_file_of_ranges_applies_by_unit_and_only_without_a_recorded_range(db, tmp_path):
    (tmp_path / "ranges.csv").write_text("code,unit,low,high\n2339-0,mg/dL,70,99\n2339-0,,,1\n")
    events = [
        lab(1, 120, "MG/DL"),
        lab(2, 50, unit_id=8840),
        lab(3, 120, "mmol/L"),
        lab(4, 120, "mg/dL", range_low=0.0, range_high=200.0),
        lab(5, 2),
        lab(6, 2, unit_id=8753),
    ]
    concepts = [
        {"concept_id": 5, "domain_id": "Measurement", "concept_code": "2339-0"},
        {"concept_id": 8840, "domain_id": "Unit", "concept_code": "mg/dL"},
    ]
    warehouse = write_tables(db, events, [{"person_id": n} for n in range(7)], concept=concepts)
    study = make_study(features={"fallback_ranges": tmp_path / "ranges.csv"})
    expected = {1: "high", 2: "low", 3: None, 4: "normal", 5: "high", 6: None}
    assert levels_of(study, warehouse) == expected


@every_engine
def test_percentiles_are_numpys_for_each_unit_among_the_cohort(db):
    values = np.random.default_rng(1).normal(10, 3, 120).round(1)
    units = [{"unit": "a"}, {"unit_id": 8840}, {}]
    events = [lab(n, value * (1 + n % 3), **units[n % 3]) for n, value in enumerate(values)]
    outsiders = [lab(500 + n, 1e6, "a") for n in range(30)]
    warehouse = write_tables(db, events + outsiders, [{"person_id": n} for n in range(120)])
    expected = {}
    for n, value in enumerate(values):
        low, high = np.percentile(values[n % 3 :: 3], [5, 95])
        expected[n] = "low" if value < low else "high" if value > high else "normal"
    assert levels_of(make_study(features={"fallback_ranges": "percentile"}), warehouse) == expected


def test_a_bound_that_is_no_number_stops_the_job_and_is_not_ignored(db):
    warehouse = write_tables(db, [lab(1, 7, range_low=3.0)], [{"person_id": 1}])
    with (psycopg if db.startswith("postgres") else duckdb).connect(db) as connection:
        connection.execute("ALTER TABLE cdm.measurement ALTER range_high TYPE TEXT USING '<5'")
    with pytest.raises(InputError, match="<5"):
        omopfeat.build_features(make_study(), warehouse)
