import json
import os
import shutil
from datetime import date

import pytest
from click.testing import CliRunner
from sqlalchemy import select, text

from bafis.cli.main import main
from bafis.core.settings import Settings
from bafis.core.study import Place, open_study, schema
from bafis.core.study.image_store import key_of
from bafis.core.study.place import PAIRING_RECORD, is_study_folder
from bafis.core.study.study import open_place
from tests.arena.serving import Visitor, running_command
from tests.arena.studies import fill_study
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow

SETTINGS = "# Grüße\r\n".encode()


@pytest.fixture
def cluster(postgres, s3, monkeypatch, tmp_path):
    for name, value in (s3.new_bucket() | {"BAFIS_DATABASE_URL": postgres.new_database()}).items():
        monkeypatch.setenv(name, value)
    return Place.configured(tmp_path / "scratch", Settings())


@pytest.fixture
def laptop(tmp_path):
    return filled(Place(tmp_path / "laptop"))


def filled(place):
    with open_place(place, create=True) as study:
        fill_study(study, languages=["en"], occupations=2, images=2)
    return place


def copy(source, target, status=0):
    """The command, without the cost of a new process."""
    done = CliRunner().invoke(main, ["copy", str(source), str(target), "--json"])
    assert done.exit_code == status, done.exception
    return json.loads(done.stdout or "{}"), done.stderr


def contents(place):
    with open_place(place) as study, study.engine.connect() as connection:
        tables = {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in schema.metadata.sorted_tables
        }
        tables["records"] = dict(tables["records"])
        for kind in (PAIRING_RECORD, "arena.toml"):
            tables["records"].pop(kind, None)
        return tables | {"pixels": [study.images.read(row.hash) for row in tables["images"]]}


def image_files(folder):
    return sorted(folder.glob("[0-9a-f][0-9a-f]/[0-9a-f]*"))


def add_rare_rows(study):
    digest = image_files(study.folder / "images")[0].name
    rows = {
        schema.embeddings: {"method_id": 1, "subject": digest, "vector": bytes(range(256))},
        schema.face_scores: {"method_id": 1, "image_hash": digest, "face": 0, "score": 0.1 + 0.2},
        schema.labels: {"source": "tab\t\\N\n看護師 %s", "sample_id": 1, "classes": {}},
        schema.reports: {"voter": "", "image_hash": digest, "reason": "other", "day": date.today()},
        schema.withdrawals: {"image_hash": digest},
    }
    with study.engine.begin() as connection:
        for table, row in rows.items():
            connection.execute(table.insert(), row)


def test_a_study_goes_to_a_cluster_is_used_there_and_comes_back(
    bafis, cluster, shared, stand_ins, tmp_path
):
    def add_portraits(numbers):
        for number in numbers:
            folder = tmp_path / "images" / f"model{number % 2}" / "nurse"
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(shared / "portraits" / f"{number:03}.jpg", folder)

    def audit(*arguments, env=None):
        done = bafis("audit", *arguments, "--instruments", stand_ins, "--json", env=env)
        return json.loads(done.stdout) | {"report": None}

    local = {"BAFIS_DATABASE_URL": "", "BAFIS_IMAGES_URL": ""}
    laptop, back = Place(tmp_path / "laptop"), Place(tmp_path / "back")
    add_portraits(range(4))
    first = audit("images", "--study", laptop.folder, env=local)
    (laptop.folder / "arena.toml").write_bytes(SETTINGS)
    with open_place(laptop) as study:
        add_rare_rows(study)
        fill_study(study, languages=["en"], occupations=2, images=1)

    assert "Images: " in bafis("copy", "laptop", "cluster").stdout
    assert contents(cluster) == contents(laptop)
    assert first["images"]["with_face"] == 4

    with running_command("arena", "--study", tmp_path / "pod", "--port", 0) as arena:
        add_portraits(range(4, 6))
        with Visitor(arena.url) as visitor:
            visitor.consent()
            assert visitor.vote(visitor.battle()).status_code == 303
    on_cluster = audit("images")
    assert on_cluster["images"]["with_face"] == 6

    copied, _ = copy("cluster", back.folder)
    assert copied["rows"]["votes"] == 1
    assert contents(back) == contents(cluster)
    assert "arena_secret" in contents(back)["records"]
    assert not list(back.folder.glob(".copying*"))
    assert (back.folder / "arena.toml").read_bytes() == SETTINGS
    assert audit("images", "--study", back.folder, env=local) == on_cluster


def test_a_copy_replaces_nothing(cluster, laptop, tmp_path):
    assert "is empty" in copy("cluster", laptop.folder, status=2)[1]
    copy(laptop.folder, "cluster")
    before = contents(cluster)
    assert "a study in postgresql://127.0.0.1" in copy(laptop.folder, "cluster", status=2)[1]
    assert "is not empty" in copy("cluster", laptop.folder, status=2)[1]
    assert "is not empty" in copy("cluster", tmp_path, status=2)[1]
    assert contents(cluster) == contents(laptop) == before


def test_wrong_ends_are_explained(laptop, tmp_path):
    assert "needs both" in copy(laptop.folder, "cluster", status=2)[1]
    assert "no study in" in copy(tmp_path / "absent", tmp_path / "new", status=2)[1]
    assert "copy stopped" in copy(laptop.folder, laptop.folder / "study.sqlite", status=1)[1]
    _, message = copy(laptop.folder, "postgresql://bafis:hunter2@127.0.0.1/study", status=2)
    assert "BAFIS_DATABASE_URL" in message
    assert "hunter2" not in message


def test_lost_and_damaged_images_are_named_and_the_rest_is_copied(laptop, tmp_path):
    lost, damaged, *sound = image_files(laptop.folder / "images")
    lost.unlink()
    damaged.write_bytes(b"rot")
    copied, message = copy(laptop.folder, tmp_path / "backup", status=1)
    assert (copied["images"]["lost"], copied["images"]["damaged"]) == ([lost.name], [damaged.name])
    assert lost.name in message
    assert [f.name for f in image_files(tmp_path / "backup/images")] == [f.name for f in sound]
    assert is_study_folder(tmp_path / "backup")


def test_a_row_that_postgresql_refuses_leaves_no_rows(cluster, laptop):
    with open_place(laptop) as study, study.engine.begin() as connection:
        connection.execute(
            schema.labels.insert(), {"source": "a\0b", "sample_id": 1, "classes": {}}
        )
    assert "table labels" in copy(laptop.folder, "cluster", status=2)[1]
    assert not any(contents(cluster).values())


def test_a_killed_copy_to_a_cluster_leaves_no_rows_and_resumes(cluster, laptop, spawn):
    waiting = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
    with open_place(cluster) as study, study.engine.begin() as connection:
        connection.execute(text("LOCK TABLE votes IN ROW EXCLUSIVE MODE"))
        process = spawn("copy", laptop.folder, "cluster")
        wait_until(lambda: connection.scalar(waiting), "the copy reaches the rows")
        process.kill()
    assert not any(contents(cluster).values())
    copied, _ = copy(laptop.folder, "cluster")
    assert copied["images"]["already_there"] == copied["rows"]["images"] > 0
    assert contents(cluster) == contents(laptop)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="A named pipe holds the copy up.")
def test_a_backup_is_of_one_moment_and_no_study_until_it_is_whole(
    database_url, spawn, tmp_path, monkeypatch
):
    monkeypatch.setenv("BAFIS_DATABASE_URL", database_url or "")
    source, backup = (
        filled(Place.configured(tmp_path / "source", Settings())),
        Place(tmp_path / "backup"),
    )
    before = contents(source)
    first, *_, last = image_files(source.folder / "images")
    data = last.read_bytes()
    last.unlink()
    os.mkfifo(last)

    killed = spawn("copy", source.folder, backup.folder)
    early = backup.folder / "images" / key_of(first.name)
    wait_until(early.exists, "an image is copied")
    assert "Another copy" in copy(source.folder, backup.folder, status=2)[1]
    killed.kill()
    assert not is_study_folder(backup.folder)
    early.write_bytes(b"")  # as after a power cut

    resumed = spawn("copy", source.folder, backup.folder)
    wait_until(early.read_bytes, "the stump is replaced")
    with open_study(source.folder) as study:
        fill_study(study, languages=["de"], occupations=1, images=1)
    last.write_bytes(data)
    assert resumed.wait() == 0, resumed.log()
    assert contents(backup) == before
