import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import omopfeat
from omopfeat.cdm import codesets
from omopfeat.cdm.reader import open_cdm
from omopfeat.errors import InputError
from omopfeat.features.aligned import align, narrow
from omopfeat.features.build import build_matrices, plan_counts
from omopfeat.features.cells import cell_matrix, cell_queries
from omopfeat.study.features import ROLLUPS
from omopfeat.workflows import local_concepts
from tests.cdm import event, make_study, write_tables
from tests.representations import site as tiny
from tests.representations.conftest import write
from tests.representations.site import write_site
from tests.scoring.site import observed

WINDOWS = {"other": [-5, 25], "w": [-30, 1]}


def scored(warehouse, study, rows, columns):
    with open_cdm(warehouse) as cdm:
        codes = codesets.resolve(cdm, study, study.excluded_codes)
        counting = narrow(plan_counts(cdm, study, codes, None), columns, "w")
        matrix = build_matrices(cdm, study, rows, counting)["w"]
    return align(matrix, columns).toarray(), matrix.columns


def from_cells(warehouse, study, rows, columns):
    """The matrix as an executor builds it, two entries at a time."""
    with open_cdm(warehouse) as cdm:
        codes = codesets.resolve(cdm, study, study.excluded_codes)
        plan = narrow(plan_counts(cdm, study, codes, None), columns, "w")
        queries = cell_queries(cdm, study, rows, plan, columns, batch_size=2)
        cells = pa.concat_tables(map(cdm.session.fetch, queries), promote_options="permissive")
    batches = [cells.filter(pc.field("batch") == batch) for batch in range((len(rows) + 1) // 2)]
    return np.vstack([cell_matrix(batch, len(columns)).toarray() for batch in batches])


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({"normalise": "total"}, ["concept"]),
        ({"normalise": "total", "ontology": {"seeds": "s"}}, ["icd_code", "concept"]),
        ({"normalise": "record_days"}, ["concept", "atc3", "ancestor"]),
        ({"normalise": "follow_up", "ancestor_depth": 1}, [*ROLLUPS, "demographic"]),
        ({"count": "present"}, ["concept", "ancestor", "grid"]),
        ({}, ["grid", "demographic"]),
    ],
)
def test_some_features_of_some_people_get_their_training_values(site, engine, settings, kinds):
    features = {"rollups": [*ROLLUPS], "grid": True, "demographics": True, "exclude": ["out"]}
    codes = f"{tiny.EXCLUDE}\n[codes.s]\nconcepts = [11]"
    study = make_study(codes, windows=WINDOWS, features=features | settings)
    trained = omopfeat.build_features(study, site)["w"]
    taken = np.flatnonzero(trained.columns["kind"].isin(kinds))[::-2]
    columns = trained.columns.iloc[taken].reset_index(drop=True)

    X, counted = scored(site, study, trained.rows.iloc[1:4], columns)
    assert X.any()
    np.testing.assert_array_equal(X, trained.X[1:4, taken].toarray())
    assert set(counted["key"]) - {"age", "sex"} <= set(columns["key"])
    if engine != "postgres":  # which packs its rows
        np.testing.assert_array_equal(from_cells(site, study, trained.rows.iloc[1:4], columns), X)


def test_spark_builds_the_same_matrix(spark, kept):
    settings = {"normalise": "follow_up", "rollups": ["ancestor"], "grid": "concepts"}
    settings |= {"domains": ["condition", "drug"], "exclude": []}
    test_some_features_of_some_people_get_their_training_values(
        kept("spark", write), "spark", settings, ["concept", "ancestor", "grid"]
    )


def test_local_concepts_are_followed_to_another_site(new_db):
    def at_site(concept, parent):
        events = [event("condition", 1, concept), event("condition", 2, parent)]
        return write_site(
            new_db("duckdb"), events, concept_ancestor=tiny.ancestry({concept: [parent]})
        )

    a, b = 2_000_000_001, 2_000_000_002
    study = make_study(windows=WINDOWS, features={"rollups": ["ancestor"], "grid": True})
    trained = omopfeat.build_features(study, at_site(a, b))["w"]
    columns = local_concepts.in_columns(trained.columns, {a: b, b: a})
    X, _ = scored(at_site(b, a), study, trained.rows, columns)
    np.testing.assert_array_equal(X, trained.X.toarray())


def test_a_site_needs_only_the_hierarchies_that_the_model_takes(site, db):
    study = make_study(windows=WINDOWS, features={"rollups": ["atc1"], "grid": True})
    trained = omopfeat.build_features(study, site)["w"]
    by_kind = dict(list(trained.columns.groupby("kind")))
    bare = write_site(db, concept_ancestor=[])
    for kind in ("atc1", "grid"):
        with pytest.raises(InputError, match="vocabulary ATC"):
            scored(bare, study, trained.rows, by_kind[kind])
    # A model file from before features had kinds.
    columns = pd.DataFrame(by_kind["concept"]).drop(columns=["kind", "group", "bin"])
    X, _ = scored(bare, study, trained.rows, columns)
    np.testing.assert_array_equal(X, trained.X[:, columns.index].toarray())


def test_a_cnn_publishes_although_most_weeks_of_its_codes_are_empty(new_db):
    pytest.importorskip("torch")
    cohort = [{"person_id": n, "sick": n % 2 == 0} for n in range(40)]
    events = [event("condition", n, 11, -1 - 200 * (n % 2)) for n in range(40)]
    periods = [observed(n) for n in range(40)]
    warehouse = write_tables(new_db("duckdb"), events, cohort, observation_period=periods)
    cnn = {"hidden": 4, "epochs": 2}
    training = {"models": ["cnn"], "folds": 2, "bootstraps": 0, "settings": {"cnn": cnn}}
    study = make_study(label={"column": "sick"}, windows={"w": [-364, -1]}, training=training)
    run = omopfeat.run(study, warehouse)
    scores = omopfeat.score(run.run_id, warehouse, 1).scores
    tested = run.predictions.query("split == 'test'").merge(scores, on="person_id")
    assert list(tested["probability_x"]) == list(tested["probability_y"]) != []
    features = omopfeat.validate(run.run_id, study, warehouse).features
    assert list(features["entries"]) == [len(tested)]
