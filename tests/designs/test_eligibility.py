"""The sample against a plain reading of the rules, one person and one day at a time."""

import random
from collections import Counter

import pandas as pd
import pytest

import omopfeat
from omopfeat.cdm.reader import open_cdm
from omopfeat.cohorts.population import find_entries
from omopfeat.errors import InputError
from tests.cdm import cells, day, event, every_engine, make_study, write_tables

DISEASE, TREATMENT, EVER, EARLIER, OTHER = 11, 12, 13, 14, 15
FEMALE, MALE = 8532, 8507
SETS = {"disease": DISEASE, "treatment": TREATMENT, "ever": EVER, "earlier": EARLIER}
CODES = {name: {"concepts": [concept]} for name, concept in SETS.items()}
CRITERIA = {
    "min_days": 2,
    "confirm": [{"codes": "treatment", "window": [0, 300]}],
    "exclude": ["ever"],
    "exclude_before": ["earlier"],
    "age": [58, 61],
    "observed_before": 100,
    "observed_after": 30,
}


def simulate(size=900):
    pick = random.Random(3)
    people = {}
    for number in range(size):
        start = pick.randint(-900, 200)
        periods = [(start, start + pick.randint(50, 700))]
        if pick.random() < 0.4:
            periods.append((periods[0][1] + 40, periods[0][1] + pick.randint(50, 700)))
        rates = {DISEASE: 0.25, TREATMENT: 0.8, EVER: 0.05, EARLIER: 0.1, OTHER: 0.9}
        people[2**62 + number if number % 2 else -number] = {
            "born": (pick.randint(1957, 1963), pick.choice([None, 2, 7]), pick.choice([None, 29])),
            "sex": pick.choice([FEMALE, MALE]),
            "periods": periods if pick.random() < 0.97 else [],
            "days": {
                concept: [pick.randint(start + 60, start + 400) for _ in range(pick.randint(1, 4))]
                if pick.random() < rate
                else []
                for concept, rate in rates.items()
            },
        }
    return people


PEOPLE = simulate()


def write(db, seed):
    shuffled = random.Random(seed).sample(list(PEOPLE.items()), len(PEOPLE))
    birth = ("year_of_birth", "month_of_birth", "day_of_birth")
    return write_tables(
        db,
        [
            event("drug" if concept == TREATMENT else "condition", person, concept, offset)
            for person, facts in shuffled
            for concept, offsets in facts["days"].items()
            for offset in offsets
        ],
        person=[
            {"person_id": person, "gender_concept_id": facts["sex"]}
            | dict(zip(birth, facts["born"], strict=True))
            for person, facts in shuffled
        ],
        observation_period=[
            {
                "person_id": person,
                "observation_period_start_date": day(start),
                "observation_period_end_date": day(end),
            }
            for person, facts in shuffled
            for start, end in facts["periods"]
        ],
    )


@pytest.fixture(scope="module")
def warehouses(new_db):
    """The same rows on each engine, in different orders."""
    return {name: write(new_db(name), name) for name in ("duckdb", "postgres")}


def study_of(criteria=CRITERIA, seed=1, **controls):
    cohort = {"cases": "disease", "controls": controls} | criteria
    return make_study(cohort=cohort, codes=CODES, training={"seed": seed})


def sample(warehouse, study):
    with open_cdm(warehouse) as cdm:
        entries = find_entries(cdm, study)
    offsets = (entries.rows["index_date"] - pd.Timestamp(day(0))).dt.days
    return entries.rows.assign(offset=offsets), entries.attrition, cdm.findings


def meets_criteria(person, offset):
    facts, date = PEOPLE[person], day(offset)
    year, month, birthday = facts["born"]
    age = date.year - year - ((date.month, date.day) < (month or 1, birthday or 1))
    return (
        58 <= age <= 61
        and not facts["days"][EVER]
        and not any(other < offset for other in facts["days"][EARLIER])
        and any(start + 100 <= offset <= end - 30 for start, end in facts["periods"])
    )


def reference_cases():
    firsts = {
        person: min(facts["days"][DISEASE])
        for person, facts in PEOPLE.items()
        if len(set(facts["days"][DISEASE])) >= 2
    }
    return {
        person: first
        for person, first in firsts.items()
        if any(first <= offset <= first + 300 for offset in PEOPLE[person]["days"][TREATMENT])
        and meets_criteria(person, first)
    }


NON_CASES = [person for person, facts in PEOPLE.items() if not facts["days"][DISEASE]]


def test_cases_controls_weights_and_attrition_follow_the_rules(warehouses, engine):
    rows, attrition, _ = sample(warehouses[engine], study_of(per_case=2))
    cases, controls = rows[rows["label"]], rows[~rows["label"]]
    expected = reference_cases()
    assert len(expected) > 20
    assert dict(zip(cases["person_id"], cases["offset"], strict=True)) == expected
    assert rows["person_id"].is_unique
    assert Counter(controls["matched_set"]) == dict.fromkeys(expected, 2)
    for control in controls.itertuples():
        assert control.offset == expected[control.matched_set]
        assert control.person_id in NON_CASES
        assert meets_criteria(control.person_id, control.offset)

    pool = sum(any(meets_criteria(p, on) for on in expected.values()) for p in NON_CASES)
    assert controls["weight"].tolist() == pytest.approx([pool / len(controls)] * len(controls))
    assert (cases["weight"] == 1).all()
    removed = {reason: count for reason, count, _ in attrition}
    assert removed["Non-cases: not drawn"] == pool - len(controls)
    assert removed["Neither case nor control: 'disease' on fewer than 2 days"] == sum(
        len(set(facts["days"][DISEASE])) == 1 for facts in PEOPLE.values()
    )
    assert len(PEOPLE) - sum(removed.values()) == attrition[-1][2] == len(rows)


@pytest.mark.parametrize(
    "controls",
    [
        {"match": ["age", "sex"], "age_within": 1},
        {"match": ["sickness", "history"]},
        {"index_date": "last_visit"},
    ],
)
def test_every_engine_and_row_order_draws_the_same_people(warehouses, controls):
    one, other = (sample(each, study_of({}, **controls)) for each in warehouses.values())
    pd.testing.assert_frame_equal(one[0], other[0])
    assert one[1:] == other[1:]
    reseeded, _, _ = sample(warehouses["duckdb"], study_of({}, seed=2, **controls))
    assert not reseeded.equals(one[0])


def test_a_case_is_short_of_controls_only_when_none_is_left_and_is_counted(warehouses):
    study = study_of(per_case=12, match=["age", "sex"], age_within=1)
    rows, attrition, findings = sample(warehouses["duckdb"], study)

    def suits(person, case, offset):
        one, other = PEOPLE[person], PEOPLE[case]
        alike = one["sex"] == other["sex"] and abs(one["born"][0] - other["born"][0]) <= 1
        return alike and meets_criteria(person, offset)

    controls = rows[~rows["label"]]
    assert all(suits(row.person_id, row.matched_set, row.offset) for row in controls.itertuples())
    found, left = Counter(controls["matched_set"]), set(NON_CASES) - set(controls["person_id"])
    short = {case: on for case, on in reference_cases().items() if found[case] < 12}
    assert not any(suits(person, case, on) for case, on in short.items() for person in left)
    kept = sum(found[case] > 0 for case in short)
    assert kept > 0
    assert ("Of these, cases with fewer than 12 controls", 0, kept) in attrition
    assert kept in [finding.count for finding in findings if "fewer than 12" in finding.message]
    removed = {reason: count for reason, count, _ in attrition}
    assert removed.get("Cases: no control was found", 0) == len(short) - kept


def test_controls_match_on_the_year_that_observation_began(warehouses):
    rows, _, _ = sample(warehouses["duckdb"], study_of({}, per_case=1, match=["history"]))
    began = [
        next(day(start).year for start, end in PEOPLE[person]["periods"] if start <= on <= end)
        for person, on in zip(rows["person_id"], rows["offset"], strict=True)
    ]
    assert (rows.assign(began=began).groupby("matched_set")["began"].nunique() == 1).all()


@every_engine
def test_sick_cases_get_sick_controls(db):
    """People 0 to 9 are cases. The even ones have three records a day before their diagnosis."""
    events = [
        event("condition", person, OTHER + extra, -10)
        for person in range(40)
        for extra in range(1 if person % 2 else 3)
    ]
    events += [event("condition", case, DISEASE, 0) for case in range(10)]
    events += [event("drug", case, OTHER + n, 5) for case in range(10) for n in range(9)]
    span = {"observation_period_start_date": day(-50), "observation_period_end_date": day(50)}
    periods = [{"person_id": person} | span for person in range(40)]
    warehouse = write_tables(db, events, observation_period=periods)
    rows, _, _ = sample(warehouse, study_of({}, per_case=2, match=["sickness"]))
    assert len(rows) == 30
    assert (rows["person_id"] % 2 == rows["matched_set"] % 2).all()


def test_the_papers_dates_for_controls(warehouses, engine):
    rows, _, findings = sample(warehouses[engine], study_of({}, index_date="last_visit"))
    for row in rows[~rows["label"]].itertuples():
        days = PEOPLE[row.person_id]["days"]
        assert row.offset == max(days[EVER] + days[EARLIER] + days[OTHER])
    assert any("give the label away" in finding.message for finding in findings)

    study = make_study(
        cohort={"cases": "disease", "controls": {"index_date": "whole_record"}},
        codes=CODES,
        windows={},
        lead_times=[1, 200],
        training={"choose_from": ["lead_200"]},
    )
    rows, _, _ = sample(warehouses[engine], study)
    for row in rows[~rows["label"]].itertuples():
        assert row.offset - 200 == PEOPLE[row.person_id]["periods"][-1][1]


def test_what_defines_a_case_is_never_a_feature(warehouses, engine):
    matrix = omopfeat.build_features(study_of(), warehouses[engine])["all"]
    assert {key for _, _, key, _ in cells(matrix)} == {str(EARLIER), str(OTHER)}


def test_an_impossible_design_names_the_step_that_emptied_it(warehouses):
    with pytest.raises(InputError, match=r"No one can be a case .*Cases: not aged 5 to 6"):
        sample(warehouses["duckdb"], study_of({"age": [5, 6]}))
    with pytest.raises(InputError, match=r"No one can be a control .*days of follow-up"):
        sample(warehouses["duckdb"], study_of({"observed_after": 9}, index_date="whole_record"))


def test_a_run_with_gold_rows_stores_exact_ids_of_matched_sets(warehouses, engine):
    query = "SELECT person_id, DATE '2020-06-15' AS index_date, person_id < 0 AS y FROM cdm.person"
    study = make_study(
        cohort={"keywords": "disease", "controls": {"per_case": 1}},
        gold={"cohort": {"sql": f"{query} WHERE person_id % 5 = 0"}, "label": {"column": "y"}},
        codes=CODES,
        training={"models": ["lasso"], "bootstraps": 0, "folds": 2},
    )
    run_id = omopfeat.run(study, warehouses[engine]).run_id
    entries = omopfeat.read_run(run_id, warehouses[engine]).entries
    assert (entries["matched_set"].isna() == (entries["person_id"] % 5 == 0)).all()
    cases = entries.query("label and split == 'cv'")["person_id"].tolist()
    assert max(cases) > 2**62
    assert Counter(entries["matched_set"].dropna().tolist()) == dict.fromkeys(cases, 2)
