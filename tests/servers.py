"""Real database servers on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path


def find_program(name):
    """A server's program, on PATH or where Debian puts it; None if it is not installed."""
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server_folder():
    """A temporary folder and the user who owns it. The servers refuse to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="omopfeat-server-") as folder:
        if user:
            shutil.chown(folder, user)
        yield Path(folder), user


@contextmanager
def postgres_server(**settings):
    """Start a throw-away PostgreSQL, and yield its URL without a database name."""
    port = free_port()
    settings = {"port": port, "listen_addresses": "127.0.0.1", "fsync": "off", **settings}
    with server_folder() as (folder, user):

        def run(program, *arguments):
            command = [find_program(program), "-D", folder / "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale")
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        run("pg_ctl", "start", "-w", "-l", folder / "log", "-o", f"{options} -k {folder}")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def spark_settings(folder):
    """Settings that keep a Spark on loopback and in one folder."""
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.local.dir": folder,
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
        "spark.sql.shuffle.partitions": os.cpu_count(),
    }


def spark_environment():
    """Executors run this Python, and so have omopfeat."""
    return os.environ | {
        "SPARK_HOME": str(Path(find_spec("pyspark").origin).parent),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }


@contextmanager
def spark_server(master="local[*]", **settings):
    """Start a throw-away Spark Connect server, and yield its URL."""
    port, environment = free_port(), spark_environment()
    with tempfile.TemporaryDirectory(prefix="omopfeat-server-") as folder:
        settings = spark_settings(folder) | {
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": port,
            "spark.driver.memory": "6g",
            **settings,
        }
        command = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", master]
        for name, value in settings.items():
            command += ["--conf", f"{name}={value}"]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        log = Path(folder, "log")
        with log.open("w") as output:
            environment["SPARK_WORKER_DIR"] = folder
            server = subprocess.Popen(
                [*command, "spark-internal"],
                cwd=folder,
                env=environment,
                stdout=output,
                stderr=output,
            )
        try:
            while not _listens(port):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
