"""Real database servers on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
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
