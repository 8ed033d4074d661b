import pytest

from tests.cdm import day
from tests.representations.site import write_site

PERIODS = [(1, -100, -20), (1, -30, -25), (1, -22, 4), (1, 8, 60), (2, -400, 400), (3, -3, 3)]


def write(db):
    periods = [
        {
            "person_id": person,
            "observation_period_start_date": day(first),
            "observation_period_end_date": day(last),
        }
        for person, first, last in PERIODS
    ]
    return write_site(db, observation_period=periods)


@pytest.fixture
def site(kept, engine):
    return kept(engine, write)
