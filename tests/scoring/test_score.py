"""Who is scored, with what, and for which dates."""

import datetime

import numpy as np
import pandas as pd
import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.features.aligned import narrow
from omopfeat.features.build import plan_counts
from omopfeat.workflows.batches import open_for_scoring
from omopfeat.workflows.model import load_model
from omopfeat.workflows.scoring import Scorer
from tests.cdm import day, event, make_study, write_tables
from tests.pages import blocks
from tests.scoring.site import SIGN, logistic, members, observed, query, save_model, write_site

BIG = 2**63 - 1
ONE = {("condition", SIGN, None): 2}
MONTH = {"month": [-30, 30]}


def periods(db):
    text = "SELECT subject_id, cohort_start_date, cohort_end_date FROM results.omopfeat_cohort"
    return sorted(query(db, text))


def test_entries_end_with_their_observation_period_and_never_overlap(db, tmp_path):
    entries = [(-BIG, 0), (1, 0), (1, 50), (1, 100), (1, 300), (2, 0), (BIG, 0)]
    warehouse = write_tables(
        db,
        [event("condition", person, SIGN, -5) for person in (-BIG, 1, BIG)],
        [{"person_id": person, "index_date": day(offset)} for person, offset in entries],
        observation_period=[observed(1, -9, 200), observed(1, 250, 400), observed(BIG, 0, 7)],
    )
    model = save_model(tmp_path / "model.omopfeat", warehouse, ONE)
    result = omopfeat.score(model, warehouse, 1)
    ends = [(-BIG, day(0), day(0)), (BIG, day(0), day(7))]
    assert periods(db) == sorted([*ends, (1, day(0), day(200)), (1, day(300), day(400))])
    assert "1 flagged entries lie in no observation period" in str(result.findings[-1])
    stored = query(
        db, "SELECT person_id, probability, flagged, trained_on FROM results.omopfeat_score"
    )
    assert sorted(stored) == [
        (person, pytest.approx(logistic(2 * (person != 2))), person != 2, None)
        for person, _ in entries
    ]

    omopfeat.score(model, warehouse, 1, days=49)
    spans = [(0, 49), (50, 99), (100, 149), (300, 349)]
    assert periods(db) == sorted([*ends, *((1, day(first), day(last)) for first, last in spans)])
    omopfeat.score(model, warehouse, 1, days=50)
    assert periods(db) == sorted([*ends, (1, day(0), day(150)), (1, day(300), day(350))])


def test_a_study_can_end_its_entries_sooner(new_db, tmp_path):
    db = new_db("duckdb")
    warehouse = write_site(db, sick=[1])
    [text] = blocks("scoring.md", "toml")
    study = make_study(text, codes={"s": {"concepts": [SIGN]}}, baselines={"s": {"codes": "s"}})
    model = save_model(tmp_path / "model.omopfeat", warehouse, ONE, study)
    cases = [
        ({}, 365),
        ({"population": make_study()}, 365),
        ({"population": make_study(publish={"days": 0})}, 0),
        ({"population": make_study(publish={"days": 0}), "days": 7}, 7),
    ]
    for options, days in cases:
        omopfeat.score(model, warehouse, 1, **options)
        assert periods(db) == [(1, day(0), day(days))]
    omopfeat.publish_baseline(study, warehouse, 1)
    assert periods(db) == [(1, day(0), day(365))]


def test_an_observation_period_may_end_at_infinity(new_db, tmp_path):
    db = new_db("duckdb")
    warehouse = write_site(db, sick=[1])
    query(db, "UPDATE cdm.observation_period SET observation_period_end_date = 'infinity'")
    omopfeat.score(save_model(tmp_path / "model.omopfeat", warehouse), warehouse, 1)
    assert periods(db) == [(1, day(0), datetime.date.max)]


def test_as_of_hides_later_data_and_can_be_the_index_date(db, tmp_path):
    entries = [(1, -20), (1, 0), (2, 0), (3, 11)]
    signs = [(1, 10), (2, 11), (3, 5), (4, 0), (5, 0)]
    warehouse = write_tables(
        db,
        [event("condition", person, SIGN, offset) for person, offset in signs],
        [{"person_id": person, "index_date": day(offset)} for person, offset in entries],
        observation_period=[*map(observed, (1, 2, 3, 4)), observed(5, -9, 9)],
    )
    model = save_model(tmp_path / "model.omopfeat", warehouse, ONE, make_study(windows=MONTH))

    def scored(**options):
        rows = omopfeat.score(model, warehouse, 1, force=True, **options).scores
        offsets = (rows["index_date"] - pd.Timestamp(day(0))).dt.days
        return list(
            zip(rows["person_id"], offsets, rows["flagged"], rows["window_open"], strict=True)
        )

    yes, no = True, False
    assert scored() == [(1, -20, yes, no), (1, 0, yes, no), (2, 0, yes, no), (3, 11, yes, no)]
    assert scored(as_of=day(10)) == [(1, -20, yes, no), (1, 0, yes, yes), (2, 0, no, yes)]
    assert periods(db) == [(1, day(-20), day(10))]
    assert scored(as_of=day(10), index="as-of") == [(1, 10, yes, yes), (2, 10, no, yes)]
    everyone = scored(as_of=day(10), index="everyone")
    assert everyone == [(person, 10, person != 2, yes) for person in (1, 2, 3, 4)]


def test_a_window_past_the_end_of_the_data_is_open(new_db, tmp_path):
    cohort = [{"person_id": 1}, {"person_id": 2, "index_date": day(1)}]
    events, ends = [event("condition", 1, SIGN)], [observed(1, 0, 30), observed(2, 0, 3)]
    warehouse = write_tables(new_db("duckdb"), events, cohort, observation_period=ends)
    model = save_model(tmp_path / "model.omopfeat", warehouse, ONE, make_study(windows=MONTH))
    assert list(omopfeat.score(model, warehouse, 1).scores["window_open"]) == [False, True]


def test_labels_are_not_needed_and_their_events_stay_uncounted(db, tmp_path):
    events = [
        event("condition", 1, SIGN, source="C78.0"),
        event("condition", 2, SIGN, source="R07.9"),
        event("condition", 3, SIGN, -99, source="C78.0"),
    ]
    people = (1, 2, 3)
    cohort = [{"person_id": person} for person in people]
    warehouse = write_tables(db, events, cohort, observation_period=map(observed, people))
    by_code = make_study(
        codes={"spread": {"icd10": ["C78"]}}, label={"codes": "spread", "window": [1, 365]}
    )
    by_column = make_study(label={"column": "gone"})
    for study, flagged in ((by_code, [2]), (by_column, [1, 2, 3])):
        model = save_model(tmp_path / "model.omopfeat", warehouse, ONE, study)
        assert len(omopfeat.score(model, warehouse, 1, force=True).scores) == 3
        assert members(db) == flagged


def test_batches_give_the_same_rows_and_count_only_the_models_concepts(db, tmp_path):
    warehouse = write_site(db, sick=[2, 3, 19])
    study = make_study(windows=MONTH | {"other": [0, 1]})
    loaded = load_model(save_model(tmp_path / "m", warehouse, ONE, study), warehouse)
    rows = pd.DataFrame({"person_id": range(1, 21), "index_date": np.datetime64(day(0), "s")})
    with open_for_scoring(warehouse) as cdm:
        batches = list(Scorer(cdm, loaded).batches(rows, size=7))
        counting = narrow(plan_counts(cdm, study, {}, None), loaded.file.model.columns, "month")
    assert [list(batch.entries["person_id"])[:1] for batch in batches] == [[1], [8], [15]]
    counts = [float(person in (2, 3, 19)) for person in range(1, 21)]
    assert [value for batch in batches for value in batch.X.toarray()[:, 0]] == counts
    found = np.concatenate([batch.probabilities for batch in batches])
    assert found == pytest.approx([logistic(2 * count) for count in counts])
    assert (list(counting.windows), counting.only) == (["month"], {"condition": [SIGN]})
    assert [domain.name for domain in counting.domains] == ["condition"]


def test_a_baseline_is_published_like_a_model(db):
    days = {1: (0, 1), 2: (0, 0), 3: (0, 99)}
    events = [event("condition", p, SIGN, d, "C78.0") for p, found in days.items() for d in found]
    cohort = [{"person_id": person} for person in days]
    warehouse = write_tables(db, events, cohort, observation_period=map(observed, days))
    study = make_study(
        codes={"spread": {"icd10": ["C78"]}},
        baselines={"twice": {"codes": "spread", "min_days": 2}},
        windows=MONTH | {"year": [0, 365]},
    )
    with pytest.raises(InputError, match="Add --window: month, year"):
        omopfeat.publish_baseline(study, warehouse, 1)
    for _ in range(2):
        result = omopfeat.publish_baseline(study, warehouse, 1, window="month")
    assert result.status == "unchanged" and periods(db) == [(1, day(0), day(1000))]
    stored = query(db, "SELECT person_id, probability, flagged FROM results.omopfeat_score")
    assert sorted(stored) == [(1, None, True), (2, None, False), (3, None, False)]


def test_a_sample_is_no_population(new_db, tmp_path):
    warehouse = write_site(new_db("duckdb"), sick=[1])
    study = make_study(cohort={"cases": "sign"}, codes={"sign": {"concepts": [99]}})
    model = save_model(tmp_path / "model.omopfeat", warehouse, ONE, study)
    with pytest.raises(InputError, match="no population"):
        omopfeat.score(model, warehouse, 1)


def test_a_timestamp_serves_as_its_date(new_db, tmp_path):
    warehouse = write_site(new_db("duckdb"), sick=[1])
    model = save_model(tmp_path / "model.omopfeat", warehouse)
    omopfeat.score(model, warehouse, 1, as_of=day(3))
    evening = datetime.datetime.combine(day(3), datetime.time(21))
    assert omopfeat.score(model, warehouse, 1, as_of=evening).status == "unchanged"
