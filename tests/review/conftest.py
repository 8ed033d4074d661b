from types import SimpleNamespace

import numpy as np
import pytest

import omopfeat
from tests.cdm import INDEX, day, event, make_study, write_tables

SIGN, CODE, HIDDEN = 101, 102, 103
HOSTILE = '=HYPERLINK("x");@SUM(1)\x07 é'
STUDY = """
[label]
column = "label"

[features]
exclude = ["hidden"]

[codes]
code = { concepts = [102] }
hidden = { concepts = [103] }

[baselines]
code = { codes = "code" }
hidden = { codes = "hidden" }

[training]
models = ["lasso"]
bootstraps = 0
test_fraction = 0.4
folds = 3
"""


def build(db):
    """600 people with 19-digit ids, of whom 400 have a label and 50 a second entry.

    The model sees a sign and a code. It never sees HIDDEN, which marks exactly the cases.
    """
    rng = np.random.default_rng(1)
    people = [(-1) ** n * (2**62 + n) for n in range(600)]
    cases = dict(zip(people, (rng.random(600) < 0.3).tolist(), strict=True))
    chances = {SIGN: (0.2, 0.7), CODE: (0.1, 0.6), HIDDEN: (0, 1)}
    having = {c: {p for p in people if rng.random() < chances[c][cases[p]]} for c in chances}
    cohort = [
        {"person_id": person, "index_date": date, "label": cases[person] if n < 400 else None}
        for n, person in enumerate(people)
        for date in [INDEX, *[day(30)] * (n % 12 == 0)]
    ]
    numbers = {person: f"{n:08}" for n, person in enumerate(people)}
    born = {"year_of_birth": 1960, "gender_concept_id": 8507}
    names = {SIGN: "Sign", CODE: HOSTILE, HIDDEN: "Hidden"}
    warehouse = write_tables(
        db,
        [event("condition", person, concept) for concept in having for person in having[concept]],
        cohort,
        person=[{"person_id": p, "person_source_value": numbers[p]} | born for p in people],
        concept_ancestor=[{"ancestor_concept_id": c, "descendant_concept_id": c} for c in names],
        concept=[
            {"concept_id": c, "concept_name": name, "domain_id": "Condition"}
            for c, name in names.items()
        ],
    )
    run = omopfeat.run(make_study(STUDY), warehouse)
    trained = set(run.entries.loc[run.entries["split"] == "cv", "person_id"])
    return SimpleNamespace(**locals())


@pytest.fixture(scope="session")
def site(new_db):
    return build(new_db("duckdb"))


@pytest.fixture(scope="session")
def each_site(site, new_db, engine):
    return site if engine == "duckdb" else build(new_db(engine))
