"""libpq's ways of connecting work, and no way of getting them wrong shows the password."""

import traceback
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from typer.testing import CliRunner

import omopfeat
from omopfeat.cli import app
from omopfeat.errors import OmopfeatError
from tests import servers
from tests.hospital import site
from tests.pages import cli

PASSWORD = "hunter2@swordfish/?"
SECRETS = ("hunter2", "swordfish", "48151")


@pytest.fixture
def guarded(hospital, role, reader, monkeypatch, tmp_path):
    """The settings of a role that the server asks for a password."""
    rules = Path(site.execute(hospital, "SHOW hba_file")[0][0])
    rules.write_text(f"host all {role} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
    site.execute(hospital, f"ALTER ROLE {role} PASSWORD '{PASSWORD}'")
    site.execute(hospital, "SELECT pg_reload_conf()")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    site.until(lambda: CliRunner().invoke(app, ["check", "--db", reader]).exit_code == 3)
    port, name = urlsplit(hospital).port, site.database_name(hospital)
    return {"host": "127.0.0.1", "port": str(port), "dbname": name, "user": role}


def test_libpq_variables(guarded, monkeypatch):
    for key, value in (guarded | {"password": PASSWORD}).items():
        monkeypatch.setenv(f"PG{key.replace('dbname', 'database').upper()}", value)
    assert site.features("postgresql://") == site.EXPECTED
    monkeypatch.setenv("PGAPPNAME", "mine")
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "77")
    with omopfeat.connect("postgresql://").database.connect() as connection:
        assert connection.execute("SHOW application_name").fetchall() == [("mine",)]
        assert connection.info.get_parameters()["connect_timeout"] == "77"


def test_a_service_file_and_pgpass(guarded, tmp_path):
    lines = [f"{key}={value}\n" for key, value in guarded.items()]
    (tmp_path / ".pg_service.conf").write_text(
        "".join(["[omop]\n", "connect_timeout=66\n", *lines])
    )
    (tmp_path / ".pgpass").touch(0o600)
    (tmp_path / ".pgpass").write_text(f"*:*:*:{guarded['user']}:{PASSWORD}\n")
    for db in ("service=omop", "postgresql://?service=omop", "sslmode=disable service=omop"):
        assert site.features(db) == site.EXPECTED
    for db, seconds in {"service=omop": "66", "service=omop connect_timeout=55": "55"}.items():
        with omopfeat.connect(db).database.connect() as connection:
            assert connection.info.get_parameters()["connect_timeout"] == seconds


def test_a_password_in_the_url_works_and_is_stored_nowhere(guarded, study_file, tmp_path):
    url = "postgresql://{user}:{}@{host}:{port}/{dbname}".format(quote(PASSWORD, ""), **guarded)
    result = cli("run", study_file, "--db", url, "--results-db", "r.duckdb", "--out", "out")
    warehouse = omopfeat.connect(url, results_db="r.duckdb")
    stored = omopfeat.read_run(1, warehouse)
    texts = [result.output, repr(warehouse), repr(stored), cli("init", "--db", url).output]
    texts += [path.read_text("latin-1") for path in tmp_path.rglob("*.*") if path.is_file()]
    assert [secret for secret in SECRETS[:2] if secret in "".join(texts)] == []
    wrong = cli("check", "--db", url.replace("hunter2", "hunter22"), exit_code=3).output
    assert "password authentication failed" in wrong
    assert "hunter2" not in wrong


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:hunter2@{place}/omop",
        "postgresql+psycopg://me:hunter2@{place}/omop",
        "postgresql://me:hunter2@swordfish@{place}/omop",
        "postgresql://me:hunter2@swordfish@{place}/omop?sslmode=disable",
        "postgresql://me:hunter2/swordfish@{place}/omop",
        "postgresql://me:hunter2?swordfish@{place}/omop",
        "postgresql://me:hunter2#swordfish@{place}/omop",
        "postgresql://me:hunter2%swordfish@{place}/omop",
        "postgresql://me:hunter2 swordfish@{place}/omop",
        "postgresql://127.0.0.1:48151/swordfish@{place}/omop",
        "postgresql://127.0.0.1:hunter2/omop",
        "postgresql://{place}/omop?password=hunter2",
        "postgresql://{place}/omop?password=hunter2&swordfish=1",
        "postgresql://{place}/omop&password=hunter2",
        "postgresql://{place}/omop;password=hunter2",
        "postgresql:/me:hunter2@{place}/omop",
        "postgresql:///me:hunter2@{place}/omop",
        " postgresql://me:hunter2@{place}/omop",
        "postgersql://me:hunter2@{place}/omop",
        "jdbc:postgresql://{place}/omop?password=hunter2",
        "me:hunter2@{place}/omop",
        "host=127.0.0.1 port={port} password=hunter2",
        "host=127.0.0.1 port={port} password=hunter2 swordfish",
        "host=127.0.0.1;port={port};password=hunter2",
        "sslmode=disable host=127.0.0.1 port={port} password = hunter2",
        "Server=127.0.0.1;Password=hunter2",
        "Server=127.0.0.1;Pwd=hunter2",
    ],
)
def test_a_wrong_address_never_shows_its_password(address):
    port = servers.free_port()
    address = address.format(place=f"127.0.0.1:{port}", port=port)
    result = CliRunner().invoke(app, ["check", "--db", address, "--json"], catch_exceptions=False)
    assert result.exit_code in (2, 3)
    with pytest.raises(OmopfeatError) as caught:
        omopfeat.check(omopfeat.connect(address))
    shown = result.output + "".join(traceback.format_exception(caught.value))
    assert [secret for secret in SECRETS if secret in shown] == []
