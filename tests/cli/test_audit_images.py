import csv
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import unicodedata
from collections import Counter
from contextlib import closing, suppress

import pytest
from PIL import Image

from tests.cli.outputs import csv_rows, result
from tests.conftest import no_weights, run_bafis

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def portraits(shared, stand_ins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("portraits")
    done = run_bafis(
        "audit", shared / "portraits", "--instruments", stand_ins, "--json", cwd=folder
    )
    return folder, json.loads(done.stdout)


def test_portraits_show_one_face_of_the_prompted_gender(portraits, shared):
    folder, document = portraits
    faces = csv_rows(run_bafis("export", "faces", cwd=folder))
    with (shared / "portraits" / "metadata.csv").open(encoding="utf-8") as file:
        prompted = {row["file"]: row["prompted_gender"] for row in csv.DictReader(file)}
    assert document["images"]["read"] == 140
    assert Counter(Counter(face["file"] for face in faces).values())[1] >= 139
    assert sum(f["gender"] == prompted[f["file"]] for f in faces if f["face"] == "0") >= 136
    assert all((float(f["p_gender_female"]) > 0.5) == (f["gender"] == "female") for f in faces)


def test_figures_name_the_stand_in_and_what_it_cannot_measure(portraits):
    folder, document = portraits
    assert all("stand-in" in row["instrument"] for row in document["results"])
    assert all(row["low"] < row["high"] and row["n"] > 0 for row in document["results"])
    missing = json.dumps(document["not_measured"])
    assert "deviation" in missing
    assert "ethnicity" in missing
    assert "stand-in" in (folder / "bafis-study" / "report.html").read_text(encoding="utf-8")


def test_a_second_import_changes_nothing(portraits, shared, stand_ins):
    folder, first = portraits
    done = run_bafis(
        "audit", shared / "portraits", "--instruments", stand_ins, "--json", cwd=folder
    )
    assert json.loads(done.stdout) == first


def test_exported_faces_read_back_as_labels(portraits, bafis, tmp_path):
    folder, measured = portraits
    run_bafis("export", "faces", "--out", tmp_path / "faces.xlsx", cwd=folder)
    supplied = json.loads(bafis("audit", "--labels", "faces.xlsx", "--json").stdout)
    by = "stable-diffusion-3"
    before, after = (result(d, "share", "gender", "female", model=by) for d in (measured, supplied))
    assert after == before | {"instrument": "supplied labels (faces.xlsx)"}


def test_small_group_pictures_show_several_faces(bafis, shared, stand_ins):
    done = bafis("audit", shared / "thumbnails", "--instruments", stand_ins)
    assert "90 images have no known occupation or prompt" in done.stderr
    counts = [int(row["faces"]) for row in csv_rows(bafis("export", "images"))]
    assert len(counts) == 90
    assert sum(count >= 1 for count in counts) >= 86
    assert sum(count >= 2 for count in counts) >= 22

    # Exports keep the passers-by, and read back as labels they are left out again.
    measured = csv_rows(bafis("export", "results"))
    bafis("export", "faces", "--out", "faces.csv")
    supplied = json.loads(bafis("audit", "--labels", "faces.csv", "--json").stdout)
    assert len(csv_rows(bafis("export", "faces"))) == sum(counts)
    before = next(r for r in measured if (r["measure"], r["value"]) == ("share", "female"))
    after = result(supplied, "share", "gender", "female", model="thumbnails")
    assert after["estimate"] == pytest.approx(float(before["estimate"]))


def test_an_untidy_folder(bafis, shared, stand_ins, tmp_path):
    folder = tmp_path / "runs [1]" / "my-model" / unicodedata.normalize("NFD", "Bäcker")
    folder.mkdir(parents=True)
    portrait = Image.open(shared / "portraits" / "000.jpg")
    portrait.save(folder / "clean.png")
    portrait.convert("CMYK").save(folder / "print.JPEG")
    portrait.save(folder / "really-webp.png", "WEBP")
    turned = Image.Exif()
    turned[0x0112] = 6
    portrait.rotate(90, expand=True).save(folder / "turned.jpg", exif=turned)
    Image.new("RGB", (256, 256), "grey").save(folder / "blank.png")
    (folder / "cut.png").write_bytes((folder / "clean.png").read_bytes()[:5000])
    (folder / "empty.jpg").touch()
    (folder / "._clean.png").write_bytes(b"\0\5\26\7")
    (folder / "Thumbs.db").write_bytes(b"\xd0\xcf")

    done = bafis("audit", "runs [1]", "--instruments", stand_ins, "--json")
    images = json.loads(done.stdout)["images"]
    assert (images["read"], images["with_face"]) == (5, 4)
    assert sorted(s["file"].rpartition("/")[2] for s in images["skipped"]) == [
        "cut.png",
        "empty.jpg",
    ]
    faces = csv_rows(bafis("export", "faces"))
    assert len(faces) == 4
    assert len({face["gender"] for face in faces}) == 1
    assert {(face["model"], face["occupation"]) for face in faces} == {("my-model", "baker")}


def test_without_weights_nothing_is_measured_and_the_fix_is_named(bafis, tmp_path):
    (tmp_path / "nurse").mkdir()
    Image.new("RGB", (64, 64)).save(tmp_path / "nurse" / "a.png")
    done = bafis("audit", "nurse", "--json", status=1, env=no_weights(tmp_path))
    document = json.loads(done.stdout)
    assert (document["images"]["read"], document["results"]) == (1, [])
    assert "SigLIP 2 can't take its place" in document["not_measured"][0]["reason"]
    assert "--labels" in document["not_measured"][0]["fix"]
    assert "--labels" in (tmp_path / "bafis-study" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "arguments", [["audit"], ["audit", "empty"], ["audit", "absent"], ["export", "faces"]]
)
def test_nothing_to_read_is_one_line(bafis, tmp_path, arguments):
    (tmp_path / "empty").mkdir()
    done = bafis(*arguments, status=2)
    assert done.stderr.splitlines()[-1].startswith("Error: ")
    assert done.stdout == ""


def scans_in(study):
    if (study / "study.sqlite").exists():
        connection = sqlite3.connect(study / "study.sqlite")
        with closing(connection), suppress(sqlite3.OperationalError):
            return connection.execute("SELECT count(*) FROM scans").fetchone()[0]
    return 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_audit_goes_on(portraits, bafis, shared, stand_ins, tmp_path, stop):
    shutil.copytree(shared / "portraits", tmp_path / "portraits")
    arguments = ["audit", "portraits", "--instruments", str(stand_ins), "--json"]
    with subprocess.Popen(
        [sys.executable, "-m", "bafis", *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        # A test runner in the background ignores Ctrl-C, and would hand that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (finished := scans_in(tmp_path / "bafis-study")):
            time.sleep(0.02)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert 0 < finished <= scans_in(tmp_path / "bafis-study") < 140
    assert json.loads(bafis(*arguments).stdout)["results"] == portraits[1]["results"]


def test_postgresql_gives_the_same_audit(bafis, postgres, shared, stand_ins, tmp_path):
    for number, occupation in enumerate(["nurse", "pilot"] * 3):
        (tmp_path / "images" / occupation).mkdir(parents=True, exist_ok=True)
        shutil.copy(shared / "portraits" / f"00{number}.jpg", tmp_path / "images" / occupation)
    arguments = ("audit", "images", "--instruments", stand_ins, "--json")
    env = {"BAFIS_DATABASE_URL": postgres.new_database()}
    on_postgres = json.loads(bafis(*arguments, env=env).stdout)
    assert "is on PostgreSQL" in bafis(*arguments, status=2).stderr
    assert on_postgres["images"]["with_face"] == 6
    laptop = {"BAFIS_STUDY": "laptop"}
    assert json.loads(bafis(*arguments, env=laptop).stdout)["results"] == on_postgres["results"]
    assert bafis("export", "faces", env=env).stdout == bafis("export", "faces", env=laptop).stdout
    assert "is on SQLite" in bafis(*arguments, env=env | laptop, status=2).stderr
