"""Small models with known weights, and plain ways to look at a database."""

import math
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg

from omopfeat.features.matrix import COLUMN_TYPES
from omopfeat.models.fitted import FittedModel
from omopfeat.models.steps import Linear, Sigmoid
from omopfeat.workflows.model import package
from tests.cdm import day, event, make_study, write_tables

SIGN, COMMON, DRUG = 11, 12, 21
WEIGHTS = {("condition", SIGN, None): 2, ("condition", COMMON, None): 0, ("drug", DRUG, None): 0}


def logistic(score):
    """The probability that `save_model`'s models give to a sum of weights."""
    return 1 / (1 + math.exp(1 - score))


def save_model(path, warehouse, weights=WEIGHTS, study=None, ranges=None):
    """Write a model of {(domain, concept, level): weight}, as a run on `warehouse` would."""
    study = study or make_study()
    rows = [(domain, str(i), i, level, f"Concept {i}") for domain, i, level in weights]
    columns = pd.DataFrame(rows, columns=list(COLUMN_TYPES), dtype=object).astype(COLUMN_TYPES)
    steps = (Linear(np.array(list(weights.values()), float), -1.0), Sigmoid(1.0, 0.0))
    model = FittedModel("lasso", next(iter(study.windows)), "plain", 0.5, columns, steps)
    path.write_bytes(package(model, study, warehouse, pd.DataFrame(), {}, ranges))
    return path


def observed(person, first=-1000, last=1000):
    return {
        "person_id": person,
        "observation_period_start_date": day(first),
        "observation_period_end_date": day(last),
    }


def write_site(db, sick, people=range(1, 21), treated=None):
    """A CDM in which `WEIGHTS` flags the `sick`. Everyone has a drug, unless `treated` is given."""
    events = [event("condition", person, SIGN) for person in sick]
    events += [event("condition", person, COMMON) for person in people]
    events += [event("drug", person, DRUG) for person in (people if treated is None else treated)]
    cohort = [{"person_id": person} for person in people]
    return write_tables(db, events, cohort, observation_period=map(observed, people))


def query(db, text):
    """Run SQL through the engine's own driver, and return any rows."""
    is_url = "://" in db
    with closing(psycopg.connect(db, autocommit=True) if is_url else duckdb.connect(db)) as link:
        cursor = link.execute(text)
        return cursor.fetchall() if cursor.description else None


def members(db, cohort_id=1, table="results.omopfeat_cohort"):
    text = f"SELECT subject_id FROM {table} WHERE cohort_definition_id = {cohort_id} ORDER BY 1"
    return [person for (person,) in query(db, text)]


def shared_table(db, subject="BIGINT"):
    query(db, "CREATE SCHEMA atlas")
    columns = f"COHORT_DEFINITION_ID INTEGER, subject_id {subject}"
    query(
        db, f"CREATE TABLE atlas.cohort ({columns}, cohort_start_date DATE, cohort_end_date DATE)"
    )
    return "atlas.cohort"
