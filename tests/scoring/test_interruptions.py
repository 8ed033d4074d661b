"""Whatever happens to a job, a reader sees the old cohort or the new one."""

import itertools
import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import omopfeat
from omopfeat.errors import DatabaseError, LockError
from omopfeat.results import publishing
from omopfeat.results.publishing import Target, publish, version_in_force
from tests.scoring import jobs
from tests.scoring.site import members, query, shared_table

OLD, NEW = [1, 2, 3], [3, 4, 5, 6]


@pytest.fixture(scope="module")
def in_a_process():
    context = multiprocessing.get_context("forkserver")
    engines = ["omopfeat.warehouse.duckdb", "omopfeat.warehouse.postgres"]
    context.set_forkserver_preload(["omopfeat.results.publishing", "pytest", *engines])

    def run(job, *arguments):
        process = context.Process(target=job, args=arguments)
        process.start()
        process.join()
        return process.exitcode

    return run


def state(db, tables=("results.omopfeat_cohort",)):
    """The people in every table that a publication writes to, and the versions."""
    places = [(table, "subject_id") for table in (*tables, "results.omopfeat_cohort_history")]
    places += [(f"results.omopfeat_{name}", "person_id") for name in ("score", "score_history")]
    places.append(("results.omopfeat_publication", "version"))
    parts = [f"SELECT {n}, {column} FROM {table}" for n, (table, column) in enumerate(places)]
    rows = sorted(query(db, " UNION ALL ".join(parts)))
    return [[value for place, value in rows if place == n] for n in range(len(places))]


def test_a_kill_after_any_statement_leaves_the_old_cohort(db, in_a_process):
    options = {"cohort_table": shared_table(db), "keep": 1}
    tables = ("results.omopfeat_cohort", "atlas.cohort")
    jobs.put(db, OLD, **options)
    for writes in itertools.count(1):
        code = in_a_process(jobs.die_after, writes, db, NEW, options)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        assert state(db, tables) == [OLD] * 5 + [[1]], f"killed after statement {writes}"
    assert writes > 12, "history, both tables, the record and pruning were each interrupted"
    assert state(db, tables) == [NEW] * 5 + [[2]]


def test_a_full_disk_leaves_the_old_cohort(db, engine, in_a_process):
    jobs.put(db, OLD)
    if engine == "duckdb":
        assert in_a_process(jobs.fill_the_disk, db, NEW) == DatabaseError.exit_code
    else:
        query(
            db,
            """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
            CREATE TRIGGER no_room AFTER INSERT ON results.omopfeat_publication
                EXECUTE FUNCTION no_room()""",
        )
        with pytest.raises(DatabaseError, match="No space left"):
            jobs.put(db, NEW)
        query(db, "DROP FUNCTION no_room CASCADE")
    assert state(db) == [OLD] * 4 + [[1]]
    jobs.put(db, NEW, keep=1)
    assert state(db) == [NEW] * 4 + [[2]]


def test_a_lost_connection_leaves_the_old_cohort(new_db):
    db = new_db("postgres")
    jobs.put(db, OLD)

    def cut_once_cleared(session):
        if not session.connection.execute("TABLE results.omopfeat_cohort").fetchall():
            query(db, f"SELECT pg_terminate_backend({session.connection.info.backend_pid}, 5000)")

    with pytest.raises(DatabaseError):
        jobs.put(db, NEW, after_write=cut_once_cleared)
    assert state(db) == [OLD] * 4 + [[1]]


def test_a_slow_job_does_not_overwrite_one_that_overtook_it(db):
    warehouse, target = omopfeat.connect(db), Target(1, force=True)
    jobs.put(db, OLD)
    over = version_in_force(warehouse, target)
    jobs.put(db, NEW)
    with pytest.raises(LockError, match="Another job published version 2"):
        publish(warehouse, target, jobs.candidate([7, 8]), over)
    assert publish(warehouse, target, jobs.candidate(NEW), over).status == "unchanged"
    assert members(db) == NEW


def test_racing_jobs_never_show_a_reader_a_mix_or_a_gap(new_db):
    db = new_db("postgres")
    cohorts = {n: range(n * 10_000, n * 10_000 + 500 + n) for n in range(1, 14)}
    whole = {(len(people), sum(people)) * 2 for people in cohorts.values()}
    jobs.put(db, cohorts[1], keep=100)
    seen, finished, together = set(), threading.Event(), threading.Barrier(2)

    def poll():
        with psycopg.connect(db, autocommit=True) as reader:
            while not finished.wait(0.001):
                row = reader.execute(
                    """SELECT * FROM
                    (SELECT COUNT(*), SUM(subject_id) FROM results.omopfeat_cohort) AS cohort,
                    (SELECT COUNT(*), SUM(person_id) FROM results.omopfeat_score) AS scores"""
                )
                seen.add(row.fetchone())

    def race(number):
        warehouse, target = omopfeat.connect(db), Target(1, force=True)
        over = version_in_force(warehouse, target)
        together.wait(30)
        try:
            return publish(warehouse, target, jobs.candidate(cohorts[number]), over).status
        except LockError:
            return "lost"

    with ThreadPoolExecutor(3) as pool:
        reader = pool.submit(poll)
        try:
            rounds = [sorted(pool.map(race, (n, n + 1))) for n in range(2, 14, 2)]
        finally:
            finished.set()
        reader.result()
    assert rounds == [["lost", "published"]] * 6
    assert len(seen) > 3 and seen <= whole
    assert list(omopfeat.publications(omopfeat.connect(db))["version"]) == list(range(1, 8))


def test_only_a_job_for_the_same_id_waits(new_db, monkeypatch):
    db = new_db("postgres")
    jobs.put(db, OLD)
    monkeypatch.setattr(publishing, "WAIT_SECONDS", 1)
    outcomes = []

    def run_others_before_the_commit(session):
        versions = session.connection.execute("TABLE results.omopfeat_publication").fetchall()
        if len(versions) == 2:
            outcomes.append(jobs.put(db, [7], cohort_id=2).status)
            with pytest.raises(LockError):
                jobs.put(db, [8])

    jobs.put(db, NEW, after_write=run_others_before_the_commit)
    assert outcomes == ["published"]
    assert (members(db, 1), members(db, 2)) == (NEW, [7])
