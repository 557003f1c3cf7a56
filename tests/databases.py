"""A real PostgreSQL server, started for the tests."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


def find_programs():
    folders = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin")),
        *os.get_exec_path(),
        Path(__file__).parent.parent / ".cache" / "servers" / "bin",
    ]
    found = shutil.which("initdb", path=os.pathsep.join(map(str, folders)))
    return Path(found).parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.names = (f"study{number}" for number in itertools.count())
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "-D", "data", "-U", "bafis", "-A", "trust", "-E", "UTF8", "--no-locale")

    def run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.PIPE)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "fast")

    def new_database(self):
        name = next(self.names)
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "bafis", name)
        return f"postgresql://bafis@127.0.0.1:{self.port}/{name}"


@pytest.fixture(scope="session")
def postgres():
    from tests.conftest import missing

    programs = find_programs()
    if programs is None:
        missing("PostgreSQL is absent: install it, or micromamba and run `make servers`.")
    # Not under pytest's own folder, which another user can't enter.
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(programs, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None for SQLite."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database()
