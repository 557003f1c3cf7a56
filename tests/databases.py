"""A real PostgreSQL server, started for the tests."""

import tempfile
from pathlib import Path

import pytest

from scripts.stack.ports import free_port
from scripts.stack.postgres import Postgres

__all__ = ["free_port"]


@pytest.fixture(scope="session")
def postgres():
    from tests.servers.fixtures import running

    # Not under pytest's own folder, which another user can't enter.
    with tempfile.TemporaryDirectory() as folder, running(Postgres, Path(folder)) as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.server)])
def database_url(request):
    """None for SQLite."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database()
