import pytest

from tests.cdm import day, event, write_tables

CONCEPTS = [
    (10, "Asthma", "SNOMED", "195967001", "S"),
    (11, "Asthmatic bronchitis", "SNOMED", "405944004", "S"),
    (12, "Nonasthma wheeze", "SNOMED", "12", "S"),
    (13, "Asthma action plan", "SNOMED", "13", "S"),
    (14, "Severe asthma, never recorded", "SNOMED", "14", "S"),
    (20, "Asthma, unspecified", "ICD10CM", "J45.909", None),
    (30, 'It\'s 100% "odd"\n[x] \\ {y}', "SNOMED", "30", "S"),
]


def period(person, first, last):
    dates = {"observation_period_start_date": day(first), "observation_period_end_date": day(last)}
    return {"person_id": person} | dates


@pytest.fixture(scope="session")
def clinic(new_db, engine):
    """Tests must not change it."""
    return write_clinic(new_db(engine))


def write_clinic(db):
    """Thirty people, of whom the first ten have asthma."""
    events = [
        *(event("condition", p, 10, -p, "J45.909", 20) for p in range(1, 11)),
        event("condition", 1, 10, -50, "J45.909", 20),
        event("observation", 1, 10),
        *(event("condition", p, 11) for p in (1, 2)),
        *(event("condition", p, 12) for p in range(1, 17)),
        *(event("condition", p, 30) for p in range(3, 9)),
        *(event("condition", p, 0, 0, " 493.90 ") for p in range(21, 26)),
        *(event("procedure", p, 13) for p in (3, 4, 5)),
        event("drug", 1, 40, None),
        event("measurement", 1, 50, value_as_number=1, range_high=2),
        event("measurement", 1, 50, value_as_number=1, value_as_concept_id=4328749),
        event("measurement", 1, 50, value_as_number=1, range_low=0, range_high=0),
        *(event("measurement", p, 50, value_as_number=p) for p in range(1, 6)),
        event("measurement", 1, 50, range_low=1, range_high=2),
    ]
    periods = [period(p, -100, p) for p in range(1, 29)]
    periods += [period(1, -90, -80), period(1, -70, -60), period(2, -200, -300), period(99, 0, 1)]
    periods += [period(3, 10, 90_000)]
    keys = ("concept_id", "concept_name", "vocabulary_id", "concept_code", "standard_concept")
    return write_tables(
        db,
        events,
        person=[{"person_id": p, "year_of_birth": 1950 + p % 7} for p in range(1, 31)],
        observation_period=periods,
        concept=[dict(zip(keys, row, strict=True)) for row in CONCEPTS],
    )
