import duckdb
import psycopg
import pytest

import omopfeat
from omopfeat.errors import InputError
from tests.cdm import day, event, every_engine, make_study, write_tables

STAGE = "[label]\ncolumn = 'stage'\npositive = ['distant']\nnegative = ['localized', 2]\n"
OUTCOME = "[codes.bleed]\nconcepts = [7]\n[label]\ncodes = 'bleed'\n"


def people(*ids):
    return [{"person_id": person, "year_of_birth": 1960} for person in ids]


def period(person, start, end):
    dates = {"observation_period_start_date": day(start), "observation_period_end_date": day(end)}
    return {"person_id": person} | dates


def labels(text, warehouse, **settings):
    entries = omopfeat.build_features(make_study(text, **settings), warehouse).entries
    return dict(zip(entries["person_id"], entries["label"], strict=True))


@every_engine
def test_every_row_that_is_left_out_is_counted_by_reason(db):
    cohort = [
        {"person_id": 1, "stage": " Distant "},
        {"person_id": 1, "stage": "distant"},
        {"person_id": 1, "stage": "2.0", "index_date": day(9)},
        {"person_id": 2, "stage": "unknown"},
        {"person_id": 3, "stage": None},
        {"person_id": 4, "stage": "distant", "index_date": None},
        {"person_id": None, "stage": "distant"},
        {"person_id": 404, "stage": "distant"},
    ]
    warehouse = write_tables(db, cohort=cohort, person=people(1, 1, 2, 3, 4))
    result = omopfeat.build_features(make_study(STAGE), warehouse)
    assert list(result.entries["label"]) == [True, False]
    assert result.attrition[["reason", "removed", "remaining"]].values.tolist() == [
        ["Rows in study.cohort", 0, 8],
        ["No person is given", 1, 7],
        ["No index date is given", 1, 6],
        ["A repeat of another entry", 1, 5],
        ["The person is not in the CDM", 1, 4],
        ["Unlabelled: neither positive nor negative", 2, 2],
    ]


@pytest.mark.parametrize("values", [(True, False), (1, 0), (1.0, 0.0), ("Yes", "NO")])
def test_usual_label_values_need_no_setting(db, values):
    cohort = [{"person_id": n, "Case": value} for n, value in enumerate(values)]
    assert labels("[label]\ncolumn = 'case'", write_tables(db, cohort=cohort)) == {
        0: True,
        1: False,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STAGE, "Conflicting labels: person 1"),
        ("[label]\ncolumn = 'stage'", "commonest are 'distant'"),
        ("[label]\ncolumn = 'stag'", "no column stag. Did you mean 'stage'"),
        ("[cohort]\ntable = 'study.cohorts'", "Did you mean 'study.cohort'"),
        ("[cohort]\nsql = 'SELECT * FROM study.cohort WHERE FALSE'", "The cohort is empty"),
        ("[cohort]\nsql = 'SELECT 404 AS person_id, CURRENT_DATE AS index_date'", "not in the CDM"),
        ("[cohort]\nsql = \"SELECT 1 AS person_id, '03/04/20' AS index_date\"", "YYYY-MM-DD"),
        ("[cohort]\nsql = \"SELECT 1 AS person_id, '9999-12-31' AS index_date\"", "placeholder"),
        (
            "[cohort]\nsql = 'SELECT CAST(1e18 AS FLOAT8) AS person_id, NULL AS index_date'",
            "exact whole numbers",
        ),
        (
            "[cohort]\nsql = 'SELECT 1) a; COMMIT; DROP TABLE cdm.person; SELECT * FROM (SELECT 1'",
            "one SELECT|multiple commands",
        ),
    ],
)
def test_a_cohort_that_cannot_be_used_says_why(db, text, message):
    cohort = [{"person_id": 1, "stage": stage} for stage in ("distant", "distant", "localized")]
    with pytest.raises(InputError, match=message):
        omopfeat.build_features(make_study(text), write_tables(db, cohort=cohort))


def test_a_table_a_query_and_a_file_give_the_same_entries(db, tmp_path):
    big = 2**63 - 1
    warehouse = write_tables(
        db,
        cohort=[{"person_id": big, "stage": "distant"}, {"person_id": -5, "stage": "localized"}],
        person=[
            {"person_id": big, "person_source_value": "007"},
            {"person_id": -5, "person_source_value": "7"},
        ],
    )
    file = tmp_path / "registry.csv"
    file.write_text(
        f"Subject_ID;MRN;cohort_start_date;Stage\n{big};007;15/06/2020;DISTANT\n-5;7;15/06/2020;2\n"
    )
    query = "SELECT * FROM study.cohort WHERE stage LIKE '%t%' OR stage LIKE 'l%'; "
    for cohort in (
        {"table": "STUDY.Cohort"},
        {"sql": query},
        {"sql": "SELECT * FROM study.cohort -- all of it"},
        {"file": file},
        {"file": file, "person_source_value": "mrn"},
    ):
        assert labels(STAGE, warehouse, cohort=cohort) == {-5: False, big: True}


@every_engine
def test_first_is_each_persons_earliest_event_in_any_table(db):
    events = [event("drug", 1, 7, 5), event("procedure", 1, 7, -3), event("drug", 2, 8, 0)]
    study = make_study("[codes.start]\nconcepts = [7]\n[cohort]\nfirst = 'start'")
    entries = omopfeat.build_features(study, write_tables(db, events)).entries
    assert [(row.person_id, row.index_date.date()) for row in entries.itertuples()] == [
        (1, day(-3))
    ]


def test_a_label_from_codes_respects_its_window_and_follow_up(db):
    offsets = {1: 0, 2: 1, 3: 30, 4: 31, 5: 5}
    warehouse = write_tables(
        db,
        [event("condition", person, 7, offset) for person, offset in offsets.items()],
        [{"person_id": n} for n in range(1, 7)],
        observation_period=[period(n, -9, 30 if n < 5 else 29) for n in range(1, 7)],
    )
    forecast = f"{OUTCOME}window = [1, 30]\n"
    assert labels(forecast, warehouse) == {2: True, 3: True, 4: False, 5: True, 6: False}
    assert labels(f"{forecast}require_follow_up = true", warehouse) == {2: True, 3: True, 4: False}
    assert labels(f"{OUTCOME}window = [0, 0]", warehouse) == {n: n == 1 for n in range(1, 7)}

    def findings(window):
        study = make_study(forecast, windows={"w": window})
        return "\n".join(map(str, omopfeat.build_features(study, warehouse).findings))

    assert "2 entries are not observed to the end" in findings([-9, 0])
    assert "not forecasts" not in findings([-9, 0])
    assert "not forecasts" in findings([-9, 1])


@every_engine
def test_observed_time_is_that_of_the_period_holding_the_index_date(db):
    periods = [period(1, -365, 0), period(2, -364, 9), period(3, -900, -1), period(3, 1, 900)]
    cohort = [{"person_id": n} for n in (1, 2, 3)]
    warehouse = write_tables(db, cohort=cohort, observation_period=periods)

    def kept(**required):
        study = make_study(cohort={"table": "study.cohort"} | required)
        return list(omopfeat.build_features(study, warehouse).entries["person_id"])

    assert kept() == [1, 2, 3]
    assert kept(observed_before=365) == [1]
    assert kept(observed_before=0, observed_after=9) == [2]


def test_cohort_and_label_come_from_an_ohdsi_cohort_table(new_db, engine):
    columns = ("cohort_definition_id", "subject_id", "cohort_start_date")
    rows = [(1, 1, day(0)), (1, 2, day(0)), (1, 3, day(0)), (2, 1, day(5)), (2, 2, day(-5))]
    cohort = [
        dict(zip(columns, row, strict=True)) | {"person_id": row[1], "index_date": row[2]}
        for row in rows
    ]
    warehouse = write_tables(new_db(engine), cohort=cohort)
    target = {"table": "study.cohort", "index_date": "cohort_start_date"}
    text = "[label]\ntable = 'study.cohort'\nwindow = [1, 30]\ncohort_definition_id = "
    with pytest.raises(InputError, match="several cohorts"):
        labels(f"{text}2", warehouse, cohort=target)
    with pytest.raises(InputError, match="no rows of that cohort"):
        labels(f"{text}3", warehouse, cohort=target | {"cohort_definition_id": 1})
    found = labels(f"{text}2", warehouse, cohort=target | {"cohort_definition_id": 1})
    assert found == {1: True, 3: False}


def test_a_baseline_that_shares_the_labels_codes_is_circular(db):
    events = [event("condition", 1, 7, 5), event("condition", 2, 8, 5)]
    text = (
        f"{OUTCOME}window = [1, 9]\n[codes.wide]\nconcepts = [7, 8]\n"
        "[codes.other]\nconcepts = [8]\n"
        "[baselines.wide]\ncodes = 'wide'\n[baselines.other]\ncodes = 'other'"
    )
    warehouse = write_tables(db, events, [{"person_id": 1}, {"person_id": 2}])
    metrics = omopfeat.baseline(make_study(text), warehouse).metrics
    assert dict(zip(metrics["method"], metrics["circular"], strict=True)) == {
        "wide": True,
        "other": False,
    }


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ", "TEXT"])
def test_an_index_date_of_another_type_is_cut_to_its_day(db, kind):
    query = f"SELECT 1 AS person_id, CAST('2020-06-15 23:59:59' AS {kind}) AS index_date"
    study = make_study(cohort={"sql": query})
    entries = omopfeat.build_features(study, write_tables(db, person=people(1))).entries
    assert entries["index_date"].iloc[0].date() == day(0)


def test_an_observation_period_can_end_at_infinity(db):
    warehouse = write_tables(db, cohort=[{"person_id": 1}], observation_period=[period(1, -9, 0)])
    with (psycopg if db.startswith("postgres") else duckdb).connect(db) as connection:
        connection.execute(
            "UPDATE cdm.observation_period SET observation_period_end_date = 'infinity'"
        )
    study = make_study(cohort={"table": "study.cohort", "observed_after": 9_000})
    assert len(omopfeat.build_features(study, warehouse).entries) == 1
