"""`read_study` changes nothing, and sees all that is committed."""

import subprocess
import sys
import tempfile

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from bafis.core.errors import BafisError
from bafis.core.study import Place, open_study, read_study, schema
from bafis.core.study.database import connected, postgres_engine
from bafis.core.study.stored_audit import load_audit
from bafis.core.study.upgrade import stored_revision, upgrade
from tests.promises.frozen import unpack

WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute("INSERT INTO records VALUES ('note', '[1]')")
print(flush=True)
input()
"""


def state(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in (folder, *folder.rglob("*"))
    }


@pytest.fixture
def folder(tmp_path):
    with open_study(tmp_path / "a study? 100% #1", create=True) as study:
        return study.folder


@pytest.mark.parametrize("snapshot", [False, True])
@pytest.mark.parametrize("writer", ["live", "killed", "backed up", "finished"])
def test_it_sees_what_is_only_in_the_log(folder, writer, snapshot):
    command = [sys.executable, "-S", "-c", WRITER, folder / "study.sqlite"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        if writer == "finished":
            process.communicate(b"\n")
        elif writer != "live":
            process.kill()
            process.wait()
        if writer == "backed up":
            (folder / "study.sqlite-shm").unlink()
        assert (folder / "study.sqlite-wal").exists() == (writer != "finished")
        before = state(folder)
        with read_study(folder, snapshot=snapshot) as study:
            assert study.read_record("note") == [1]
            with pytest.raises(DBAPIError, match="readonly"):
                study.write_record("note", [2])
        assert state(folder) == before
        process.kill()


def test_a_later_writer_is_seen_and_not_held_up(folder):
    with read_study(folder) as reader:
        assert reader.read_record("note") is None
        with open_study(folder) as writer:
            writer.write_record("note", [1])
            assert reader.read_record("note") == [1]
        assert reader.read_record("note") == [1]
    assert not list(folder.glob("study.sqlite-*"))


def test_a_read_that_a_writer_overtakes_is_refused(folder):
    refusal = pytest.raises(BafisError, match="changed while it was read")
    with read_study(folder) as reader, refusal, reader.engine.connect() as connection:
        connection.execute(select(schema.records)).all()
        with open_study(folder) as writer:
            writer.write_record("note", [1])


def test_an_older_format_is_upgraded_in_a_copy_that_is_removed(tmp_path, monkeypatch):
    folder = unpack("0004", tmp_path) / "bafis-study"
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("BAFIS_DATABASE_URL", "not for a path")
    before = state(folder)
    with read_study(folder) as study:
        assert load_audit(study).results.height
        assert list(scratch.iterdir())
    assert state(folder) == before
    assert not list(scratch.iterdir())


def test_a_damaged_study_is_explained(folder):
    (folder / "study.sqlite").write_text("not a database" * 100)
    with pytest.raises(BafisError, match="can't be opened: file is not a"), read_study(folder):
        pass


def test_postgresql_is_only_read_and_keeps_its_format(postgres, tmp_path):
    place = Place(tmp_path / "absent", postgres.new_database(), str(tmp_path / "images"))
    with connected(postgres_engine(place.database_url)) as engine:
        upgrade(engine, to="0005")
        with engine.begin() as connection:
            connection.execute(text("INSERT INTO records VALUES ('note', '[1]')"))
        with read_study(place) as study:
            assert study.read_record("note") == [1]
            assert study.where.startswith("postgresql://")
        with engine.connect() as connection:
            assert stored_revision(connection) == "0005"
        upgrade(engine)
    with read_study(place) as study:
        assert study.read_record("note") == [1]
        with pytest.raises(DBAPIError, match="read-only"):
            study.write_record("note", [2])
    assert not list(tmp_path.iterdir())
