import json

import pytest
from alembic import command
from sqlalchemy import text

from bafis.core.study.database import connected, postgres_engine, sqlite_engine
from bafis.core.study.upgrade import REVISIONS, UPGRADE_LOCKS, alembic_config
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow

WAITING = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"


@pytest.fixture
def engine(postgres):
    with connected(postgres_engine(postgres.new_database())) as engine:
        yield engine


def address(engine):
    return {"BAFIS_DATABASE_URL": engine.url.render_as_string(hide_password=False)}


def in_first_format(engine):
    with engine.begin() as connection:
        command.upgrade(alembic_config(connection), "0001")


def test_two_at_once_upgrade_once(engine, spawn):
    with engine.begin() as connection:
        connection.execute(text(UPGRADE_LOCKS["postgresql"]))
        both = [spawn("migrate", "--json", env=address(engine)) for _ in range(2)]
        wait_until(lambda: connection.scalar(text(WAITING)) == 2, "both wait for the lock")
    assert [one.wait() for one in both] == [0, 0]
    told = [json.loads(one.log()) for one in both]
    assert {one["previous_format"] for one in told} == {None, REVISIONS[-1]}
    assert {one["format"] for one in told} == {REVISIONS[-1]}
    assert not list(both[0].folder.iterdir())


def test_a_newer_version_that_wins_the_race_is_refused(engine, spawn, bafis):
    in_first_format(engine)
    with engine.begin() as connection:
        connection.execute(text(UPGRADE_LOCKS["postgresql"]))
        late = spawn("migrate", env=address(engine))
        wait_until(lambda: connection.scalar(text(WAITING)) == 1, "it waits for the lock")
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert late.wait() == 2
    assert "format 9999, from a newer bafis" in late.log()
    assert bafis("migrate", env=address(engine), status=2).stderr == late.log()


def test_it_waits_for_the_database_if_asked(engine, postgres, spawn, bafis):
    postgres.stop()
    try:
        patient = spawn("migrate", "--wait", 120, env=address(engine))
        assert "can't be used" in bafis("migrate", env=address(engine), status=1).stderr
        patient.wait_for_log("Waiting up to 120 s")
    finally:
        postgres.start()
    assert patient.wait() == 0
    assert "Made the tables" in patient.log()


def test_a_folder_is_upgraded_but_never_made(bafis, tmp_path):
    assert "no study in absent" in bafis("migrate", "--study", "absent", status=2).stderr
    with connected(sqlite_engine(tmp_path / "study.sqlite")) as engine:
        in_first_format(engine)
    assert f"from format 0001 to {REVISIONS[-1]}" in bafis("migrate", "--study", ".").stdout
