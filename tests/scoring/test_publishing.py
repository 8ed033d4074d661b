"""The checks before a cohort is replaced, its history, and shared tables."""

import datetime
import json
from pathlib import Path

import pytest

import omopfeat
from omopfeat.errors import InputError, PublicationRefusedError
from tests.cdm import day, make_study
from tests.pages import cli
from tests.scoring import jobs
from tests.scoring.site import WEIGHTS, members, query, save_model, shared_table, write_site

SICK = list(range(1, 11))


@pytest.fixture
def duck(new_db):
    return new_db("duckdb")


def published(db, folder, **site):
    warehouse = write_site(db, **{"sick": SICK} | site)
    model = save_model(folder / "model.omopfeat", warehouse)
    assert omopfeat.score(model, warehouse, 1).status == "published"
    return model, warehouse


def test_running_twice_changes_nothing(db, tmp_path):
    model, warehouse = published(db, tmp_path)
    before = omopfeat.publications(warehouse)
    assert omopfeat.score(model, warehouse, 1).status == "unchanged"
    assert omopfeat.publications(warehouse).equals(before)
    assert members(db) == SICK
    assert query(db, "SELECT COUNT(*) FROM results.omopfeat_score_history") == [(20,)]


def test_a_sharp_change_is_refused_shown_and_forced(db, tmp_path):
    model, warehouse = published(db, tmp_path)
    write_site(db, sick=[1, 2, 3, 4, 15])
    command = ("score", model, "--cohort-id", 1, "--db", db)
    assert "from 10 people to 5" in cli(*command, exit_code=5).stderr
    shown = json.loads(cli(*command, "--dry-run", "--json", exit_code=5).stdout)
    moves = {(change["subject_id"], change["change"]) for change in shown["changes"]}
    assert moves == {(15, "enters")} | {(person, "leaves") for person in range(5, 11)}
    assert members(db) == SICK

    summary = json.loads(cli(*command, "--force", "--json").stdout)
    assert (summary["entered"], summary["exited"], "changes" in summary) == (1, 6, False)
    assert members(db) == [1, 2, 3, 4, 15]
    assert "from 10 people to 5" in omopfeat.publications(warehouse)["overridden"].iloc[-1]


def test_a_change_within_the_limit_is_published(duck, tmp_path):
    model, warehouse = published(duck, tmp_path)
    write_site(duck, sick=range(1, 13))
    with pytest.raises(PublicationRefusedError):
        omopfeat.score(model, warehouse, 1, max_change=0.1)
    assert omopfeat.score(model, warehouse, 1).record["people"] == 12


def test_an_empty_cohort_or_population_is_refused(db, tmp_path):
    model, warehouse = published(db, tmp_path)
    write_site(db, sick=[])
    with pytest.raises(PublicationRefusedError, match="The cohort is empty"):
        omopfeat.score(model, warehouse, 1)
    assert members(db) == SICK
    omopfeat.score(model, warehouse, 1, force=True)
    assert members(db) == []
    query(db, "DELETE FROM study.cohort")
    with pytest.raises(PublicationRefusedError, match="no rows in"):
        omopfeat.score(model, warehouse, 1)
    long_observed = make_study(cohort={"table": "study.cohort", "observed_before": 5000})
    with pytest.raises(PublicationRefusedError, match="were left out"):
        omopfeat.score(
            model, warehouse, 1, population=long_observed, index="everyone", as_of=day(0)
        )


def test_a_cohort_is_not_cut_to_single_days_by_missing_observation_periods(db, tmp_path):
    model, warehouse = published(db, tmp_path)
    query(db, "DELETE FROM cdm.observation_period WHERE person_id <= 3")
    with pytest.raises(PublicationRefusedError, match="3 of the cohort's 10 periods"):
        omopfeat.score(model, warehouse, 1)
    omopfeat.score(model, warehouse, 1, force=True)
    query(db, "DELETE FROM cdm.observation_period WHERE person_id = 4")
    assert omopfeat.score(model, warehouse, 1).status == "published"


def test_a_half_finished_etl_is_refused_though_the_cohort_is_the_same(duck, tmp_path):
    people = range(1, 601)
    model, warehouse = published(duck, tmp_path, people=people)
    write_site(duck, SICK, people, treated=people[:300])
    with pytest.raises(PublicationRefusedError, match=r"0\.5 of the model's drug features"):
        omopfeat.score(model, warehouse, 1)
    query(duck, "DROP TABLE cdm.drug_exposure")
    with pytest.raises(PublicationRefusedError, match="1 of the model's 3 features"):
        omopfeat.score(model, warehouse, 2)
    with pytest.raises(PublicationRefusedError, match="None of the model's drug features"):
        omopfeat.score(model, warehouse, 2, max_missing=0.5)
    result = omopfeat.score(model, warehouse, 2, max_missing=1)
    assert result.drift.values.tolist() == [["condition", 2, 0, 610 / 600], ["drug", 1, 1, 0]]


def test_rare_features_may_be_absent_from_a_small_population(duck, tmp_path):
    warehouse = write_site(duck, SICK)
    rare = {("procedure", concept, None): 0 for concept in range(30, 36)}
    model = save_model(tmp_path / "model.omopfeat", warehouse, WEIGHTS | rare)
    assert omopfeat.score(model, warehouse, 1).record["missing_share"] == 6 / 9


def test_an_earlier_date_or_another_study_needs_force(duck, tmp_path):
    model, warehouse = published(duck, tmp_path)
    omopfeat.score(model, warehouse, 1, as_of=day(100))
    with pytest.raises(PublicationRefusedError, match=f"as of a later date, {day(100)}"):
        omopfeat.score(model, warehouse, 1, as_of=day(99))
    jobs.put(duck, SICK, cohort_id=2)
    query(duck, "UPDATE results.omopfeat_publication SET study = 'asthma' WHERE version = 1")
    with pytest.raises(PublicationRefusedError, match="another study, 'asthma'"):
        omopfeat.score(model, warehouse, 2)


def test_a_dry_run_makes_no_results_file(duck, tmp_path):
    model = save_model(tmp_path / "model.omopfeat", write_site(duck, SICK))
    before = Path(duck).read_bytes()
    for results in (None, tmp_path / "results.duckdb"):
        warehouse = omopfeat.connect(duck, results_db=results)
        assert list(omopfeat.score(model, warehouse, 1, dry_run=True).cohort["subject_id"]) == SICK
    assert Path(duck).read_bytes() == before and not results.exists()
    omopfeat.score(model, warehouse, 1)
    assert query(str(results), "SELECT COUNT(*) FROM results.results.omopfeat_score") == [(20,)]


def test_rollbacks_walk_back_through_what_is_kept(db):
    warehouse = omopfeat.connect(db)
    jobs.put(db, [99], cohort_id=2)
    for version in range(1, 5):
        jobs.put(db, [version], keep=3 if version == 1 else None)

    def state():
        scored = "SELECT person_id FROM results.omopfeat_score WHERE cohort_definition_id = 1"
        stored = "SELECT person_id FROM results.omopfeat_score_history ORDER BY 1"
        assert [person for (person,) in query(db, scored)] == members(db)
        versions = list(omopfeat.publications(warehouse, 1)["version"])
        return members(db), versions, [person for (person,) in query(db, stored)]

    assert state() == ([4], [2, 3, 4], [2, 3, 4, 99])
    assert omopfeat.rollback(warehouse, 1, dry_run=True).record["rows_version"] == 3
    omopfeat.rollback(warehouse, 1)
    assert state() == ([3], [3, 4, 5], [3, 4, 99])
    with pytest.raises(InputError, match="no earlier version"):
        omopfeat.rollback(warehouse, 1)
    assert omopfeat.rollback(warehouse, 1, to=3).status == "unchanged"
    omopfeat.rollback(warehouse, 1, to=4)
    omopfeat.rollback(warehouse, 1, to=5)
    assert state() == ([3], [5, 6, 7], [3, 4, 99])
    assert jobs.put(db, [3], keep=1).status == "unchanged"
    assert state() == ([3], [7], [3, 99])
    with pytest.raises(InputError, match="never published"):
        omopfeat.rollback(warehouse, 3)


def test_a_shared_table_keeps_other_peoples_rows(db):
    table = shared_table(db)
    date = datetime.date(2020, 6, 15)
    query(db, f"INSERT INTO {table} VALUES (7, 70, '{date}', '{date}')")
    with pytest.raises(PublicationRefusedError, match="omopfeat did not write"):
        jobs.put(db, [70], cohort_id=7, cohort_table=table)
    jobs.put(db, [1, 2], cohort_table=table)
    jobs.put(db, [2, 3])
    assert (members(db, 1, table), members(db, 7, table)) == ([2, 3], [70])

    query(db, f"DELETE FROM {table} WHERE subject_id = 3")  # as ATLAS would
    assert jobs.put(db, [2, 3]).status == "published"
    omopfeat.rollback(omopfeat.connect(db), 1, to=1)
    assert members(db, 1, table) == members(db) == [1, 2]

    query(db, f"CREATE TABLE atlas.other AS SELECT * FROM {table} WHERE FALSE")
    with pytest.raises(InputError, match="would go stale"):
        jobs.put(db, [4], cohort_table="atlas.other")
    query(db, f"INSERT INTO {table} VALUES (1, 2, '{date}', '{date}')")
    with pytest.raises(PublicationRefusedError, match="holds 1 row"):
        jobs.put(db, [4])


def test_a_cohort_can_go_on_without_a_shared_table_that_is_gone(duck):
    jobs.put(duck, [1], cohort_table=shared_table(duck))
    query(duck, "DROP TABLE atlas.cohort")
    with pytest.raises(InputError, match=r"--cohort-table results\.omopfeat_cohort"):
        jobs.put(duck, [2])
    jobs.put(duck, [2], cohort_table="results.omopfeat_cohort")
    assert jobs.put(duck, [3]).record["cohort_table"] is None and members(duck) == [3]


@pytest.mark.parametrize("subject", ["INTEGER", "DOUBLE PRECISION"])
def test_a_shared_table_that_would_change_an_id_gets_nothing(db, subject):
    table = shared_table(db, subject)
    with pytest.raises(InputError, match=r"range|exact number"):
        jobs.put(db, [1, 2**53 + 1], cohort_table=table)
    assert members(db) == members(db, table=table) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--keep 0", "--keep is 0"),
        ("--max-change nan", "--max-change is nan"),
        ("--max-missing 25", "--max-missing is 25"),
        ("--days -1", "--days is -1"),
        ("--index everyone", "Add --as-of"),
        (f"--cohort-id {2**63}", "BIGINT"),
    ],
)
def test_a_wrong_option_is_named_before_any_work(options, message, tmp_path):
    db = tmp_path / "none.duckdb"
    result = cli("score", 1, "--cohort-id", 1, "--db", db, *options.split(), exit_code=2)
    assert message in result.stderr and not db.exists()


def test_a_mistyped_database_is_not_created(tmp_path):
    db = tmp_path / "none.duckdb"
    cli("score", 1, "--cohort-id", 1, "--db", db, exit_code=3)
    cli("rollback", "--cohort-id", 1, "--db", db, exit_code=3)
    assert not db.exists()
