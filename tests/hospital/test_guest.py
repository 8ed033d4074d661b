"""How a job behaves on a server that others use too."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import omopfeat
from omopfeat.errors import DatabaseError, InputError
from omopfeat.study.domains import DOMAINS
from tests import servers
from tests.cdm import make_study
from tests.conftest import require
from tests.hospital import site
from tests.pages import INTERRUPTIBLE, cli


@pytest.fixture
def background():
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit


def test_every_query_is_read_only_and_named(hospital):
    site.behind_views(
        hospital,
        "current_setting('transaction_read_only') = 'on' "
        "AND current_setting('application_name') = 'omopfeat'",
    )
    assert site.execute(hospital, "SELECT * FROM cdm.drug_exposure") == []
    assert site.features(hospital) == site.EXPECTED


def test_even_an_owners_cohort_query_cannot_write(hospital):
    site.execute(hospital, "CREATE SEQUENCE study.counter")
    study = make_study(cohort={"sql": "SELECT *, nextval('study.counter') FROM study.cohort"})
    with pytest.raises(InputError, match="read-only transaction"):
        omopfeat.build_features(study, omopfeat.connect(hospital))
    assert site.execute(hospital, "SELECT is_called FROM study.counter") == [(False,)]


@pytest.mark.parametrize("cap", [1, 3])
def test_connections_are_capped_and_closed(hospital, background, cap):
    site.behind_views(hospital, site.gate(1))
    with site.closed(hospital, 1):
        job = background(site.features, hospital, connections=cap)
        site.until(lambda: len(site.waiting(hospital)) >= cap)
        assert max(len(site.guests(hospital)) for _ in range(10)) == cap
    assert job.result() == site.EXPECTED
    site.until(lambda: not site.guests(hospital))


def test_a_roles_connection_limit_costs_only_speed(hospital, role, reader):
    site.execute(hospital, f"ALTER ROLE {role} CONNECTION LIMIT 1")
    assert site.features(reader, connections=4) == site.EXPECTED


def test_all_connections_see_one_snapshot(hospital, background):
    site.behind_views(hospital, site.gate(1))
    site.execute(
        hospital,
        "ALTER TABLE study.cohort RENAME TO listed;"
        f"CREATE VIEW study.cohort AS SELECT * FROM study.listed WHERE {site.gate(2)}",
    )
    with site.closed(hospital, 1):
        with site.closed(hospital, 2):
            job = background(site.features, hospital)
            site.until(lambda: site.waiting(hospital))
            for name in site.COUNTED:
                site.execute(hospital, f"DELETE FROM stored.{DOMAINS[name].table}")
        site.until(lambda: len(site.waiting(hospital)) == 4)
    assert job.result() == site.EXPECTED
    assert site.features(hospital) == {}


def test_a_statement_timeout_stops_a_query(hospital, study_file):
    site.behind_views(hospital, site.gate(1))
    with site.closed(hospital, 1):
        result = cli("run", study_file, "--db", hospital, "--statement-timeout", 0.5, exit_code=3)
        site.until(lambda: not site.guests(hospital))
    assert "statement timeout" in result.stderr


@pytest.mark.parametrize("victim", [min, max])
def test_a_lost_connection_stops_the_run_and_stores_nothing(hospital, background, victim):
    site.behind_views(hospital, site.gate(1))
    warehouse = omopfeat.connect(hospital)
    with site.closed(hospital, 1):
        job = background(omopfeat.run, make_study(site.STUDY), warehouse)
        site.until(lambda: len(site.waiting(hospital)) == 4)
        site.execute(hospital, f"SELECT pg_terminate_backend({victim(site.waiting(hospital))})")
    with pytest.raises(DatabaseError, match="run the job again"):
        job.result()
    site.until(lambda: not site.guests(hospital))
    assert omopfeat.runs(warehouse).empty


@pytest.mark.parametrize(
    ("command", "queries", "stop"),
    [("features", 4, signal.SIGINT), ("features", 4, signal.SIGTERM), ("check", 1, signal.SIGINT)],
)
def test_an_interrupt_cancels_the_servers_queries(hospital, study_file, command, queries, stop):
    # A query that waits for a lock would outlive a client that merely went away.
    site.behind_views(hospital, site.gate(1))
    arguments = [command, study_file, "--db", hospital]
    arguments += ["--out", study_file.parent] if command == "features" else []
    with site.closed(hospital, 1):
        process = subprocess.Popen([*INTERRUPTIBLE, *arguments], stderr=subprocess.PIPE, text=True)
        try:
            site.until(lambda: len(site.waiting(hospital)) == queries)
            process.send_signal(stop)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
        site.until(lambda: not site.guests(hospital))
    assert process.returncode == 130
    assert "Interrupted" in errors
    assert "Traceback" not in errors


@pytest.fixture(params=[1, 3])
def pooled(request, hospital):
    """The site's URL behind PgBouncer in transaction mode, with a pool of that size."""
    program = servers.find_program("pgbouncer")
    require(program, "PgBouncer")
    server_port, port = hospital.rpartition(":")[2].partition("/")[0], servers.free_port()
    with servers.server_folder() as (folder, user):
        (folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server_port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {request.param}\n"
            "server_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", folder / "pool.ini"], user=user) as pooler:
            try:
                url = hospital.replace(f":{server_port}/", f":{port}/")
                site.until(lambda: psycopg.pq.PGconn.ping(url.encode()) == psycopg.pq.Ping.OK)
                yield url
            finally:
                pooler.kill()


def test_a_transaction_pooler_changes_nothing_and_keeps_nothing(pooled):
    state = """SELECT current_setting('work_mem'), current_setting('statement_timeout'),
        current_setting('search_path'), (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"""
    before = site.execute(pooled, state)
    assert site.features(pooled, statement_timeout=60) == site.EXPECTED
    warehouse = omopfeat.connect(pooled)
    assert omopfeat.check(warehouse, make_study(site.STUDY)).study.cases == 15
    result = omopfeat.run(make_study(site.STUDY), warehouse)
    assert omopfeat.runs(warehouse)["run_id"].tolist() == [result.run_id]
    assert [site.execute(pooled, state) for _ in range(3)] == [before] * 3
