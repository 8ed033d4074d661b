"""A small CDM on a real server, its features worked out by hand, and ways to watch the server."""

import random
import time
from collections import Counter
from contextlib import contextmanager

import psycopg

import omopfeat
from omopfeat.study.domains import DOMAINS
from tests.cdm import cells, day, event, make_study, write_tables

COUNTED = ("condition", "drug", "procedure", "observation")
DIABETES = 201826
PEOPLE = [2**62 + n for n in range(40)]  # beyond what a float can tell apart
_draw = random.Random(1)
EVENTS = [
    (_draw.choice(COUNTED), _draw.choice(PEOPLE), _draw.randint(1, 4), _draw.randint(-12, 2))
    for _ in range(900)
] + [("condition", person, DIABETES, -3) for person in PEOPLE[:15]]
EXPECTED = Counter(
    (person, domain, str(concept), None)
    for domain, person, concept, offset in set(EVENTS)
    if -10 <= offset <= 0 and concept != DIABETES
)
STUDY = f"""
name = "site"
cohort.table = "study.cohort"
label.column = "label"
windows.recent = [-10, 0]
codes.diabetes.concepts = [{DIABETES}]
features = {{ exclude = ["diabetes"], demographics = false }}
training = {{ models = ["lasso"], bootstraps = 0 }}
"""


def build(db):
    names = {DIABETES: "Type 2 diabetes mellitus"} | {n: f"Concept {n}" for n in range(1, 5)}
    dates = {"observation_period_start_date": day(-20), "observation_period_end_date": day(5)}
    write_tables(
        db,
        [event(*row) for row in EVENTS],
        [{"person_id": person, "label": person in PEOPLE[:15]} for person in PEOPLE],
        concept=[{"concept_id": n, "concept_name": name} for n, name in names.items()],
        observation_period=[{"person_id": person} | dates for person in PEOPLE],
    )


def matrix(db, **options):
    return omopfeat.build_features(make_study(STUDY), omopfeat.connect(db, **options))["recent"]


def features(db, **options):
    return cells(matrix(db, **options))


def execute(db, sql):
    with psycopg.connect(db, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def as_role(db, role):
    return db.replace("postgres@", f"{role}@")


def database_name(db):
    return db.rpartition("/")[2]


def behind_views(db, condition):
    """Swap the event tables for views that have their rows only where `condition` holds."""
    execute(db, "CREATE SCHEMA stored")
    for table in (DOMAINS[name].table for name in COUNTED):
        execute(
            db,
            f"ALTER TABLE cdm.{table} SET SCHEMA stored;"
            f"CREATE VIEW cdm.{table} AS SELECT * FROM stored.{table} WHERE {condition}",
        )


def gate(number):
    """A condition that makes a query wait for as long as `closed` holds that gate."""
    return f"(SELECT pg_advisory_xact_lock_shared({number}) IS NOT NULL)"


@contextmanager
def closed(db, number):
    with psycopg.connect(db, autocommit=True) as keeper:
        keeper.execute(f"SELECT pg_advisory_lock({number})")
        yield


def guests(db, condition="TRUE"):
    """The process ids of omopfeat's connections."""
    own = "datname = current_database() AND application_name = 'omopfeat'"
    rows = execute(db, f"SELECT pid FROM pg_stat_activity WHERE {own} AND {condition}")
    return [pid for (pid,) in rows]


def waiting(db):
    return guests(db, "wait_event = 'advisory'")


def until(condition):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("It never happened.")
