import os
import shutil
import uuid
from importlib.util import find_spec
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from tests import servers

# gRPC, which Spark's client uses, restarts its threads in a forked child. They can abort one that
# is only on its way to another program, such as Java or pg_ctl (github.com/grpc/grpc/issues/43055).
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def require(present, what):
    """Skip a test whose prerequisite is absent."""
    if not present:
        pytest.skip(f"needs {what}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give each file to one worker, and all that needs Spark to one, since it is slow to start."""
    for item in items:
        engine = getattr(item, "callspec", None) and item.callspec.params.get("engine")
        on_spark = engine == "spark" or "spark" in item.fixturenames
        item.add_marker(pytest.mark.xdist_group("spark" if on_spark else item.nodeid.split(":")[0]))


def pytest_sessionfinish(session):
    """In CI, a skipped test fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    require(folder.is_dir(), "the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="module")
def one_thread():
    """PyTorch is quickest on one thread for networks as small as the tests'."""
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def postgres():
    """The URL of a real server, without a database name."""
    require(servers.find_program("initdb"), "PostgreSQL's server programs (initdb)")
    with servers.postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def spark():
    """A real Spark Connect server, set up for tiny tables."""
    require(find_spec("pyspark") and shutil.which("java"), "the spark extra and Java")
    from tests.spark.server import Server, small_server

    with small_server() as url:
        server = Server(url)
        yield server
        server.session.stop()  # left to the interpreter's exit, this can wait for ever


@pytest.fixture(scope="session")
def new_db(request, tmp_path_factory):
    """A function from an engine's name to the address of a new, empty database.

    Spark has one catalog, so there a new database is the end of the last.
    """

    def create(engine):
        if engine == "spark":
            return request.getfixturevalue("spark").emptied()
        if engine == "duckdb":
            return str(tmp_path_factory.mktemp("db") / "omop.duckdb")
        server, name = request.getfixturevalue("postgres"), f"db_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    return create


@pytest.fixture(scope="session")
def kept(new_db, request):
    """A function from an engine and `write(db)` to what that returned, for tests that only read."""
    made = {}

    def keep(engine, write):
        def key():
            return engine, write, engine == "spark" and request.getfixturevalue("spark").databases

        if key() not in made:
            written = write(new_db(engine))
            made[key()] = written
        return made[key()]

    return keep


@pytest.fixture(scope="session", params=os.environ.get("TEST_ENGINES", "duckdb postgres").split())
def engine(request):
    return request.param


@pytest.fixture
def db(new_db, engine):
    """The address of an empty database, once for each engine."""
    return new_db(engine)
