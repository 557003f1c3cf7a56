"""An audit in one process replaces the results, report and figures together, or none of them."""

import itertools
import shlex
import shutil
from pathlib import Path
from signal import SIGKILL

import pytest
from sqlalchemy import text

import bafis
from bafis.core.study import open_study, schema
from bafis.core.study.stored_audit import load_audit
from bafis_arena.spot_check.run import audit_command
from bafis_metrics.export import faces_table
from tests.metrics.publishing.traps import Command, Traps

pytestmark = pytest.mark.slow

OTHER = ("audit", "--labels", "other.csv")
NOTHING = ("audit", "--measure", "quality")  # Labels alone have no pictures.
KEPT = "The earlier results, report and figures were kept."
on_sqlite = pytest.mark.parametrize("database_url", [None], ids=["sqlite"])


@on_sqlite
def test_a_run_that_measures_nothing_says_so_and_changes_nothing(scene):
    good = scene.run("audit", "--json").json
    before = scene.state()
    failed = scene.run(*NOTHING, "--json", status=1)
    assert failed.json.keys() == good.keys()
    assert failed.json["results"] == []
    assert KEPT in failed.stderr
    assert "The study has no pictures." in failed.stderr
    assert f"{failed.json['report']} is not this run's report" in failed.json["warnings"][-1]
    assert bafis.audit(measure="quality")["warnings"] == failed.json["warnings"]
    assert scene.state() == before


@on_sqlite
def test_refusal_rates_alone_replace_only_their_like(scene):
    with open_study(scene.folder) as study, study.engine.begin() as connection:
        refused = {"model": "oak", "prompt_id": 1, "number": 9, "outcome": "refused"}
        connection.execute(schema.samples.insert(), refused)
    before = scene.state()
    assert KEPT in scene.run(*NOTHING, status=1).stderr
    assert scene.state() == before

    with open_study(scene.folder) as study, study.engine.begin() as connection:
        connection.execute(schema.audits.delete())
    for _ in range(2):
        assert {row["measure"] for row in scene.run(*NOTHING, "--json").json["results"]} == {
            "outcome"
        }


def test_an_audit_that_breaks_off_leaves_the_earlier_one(scene):
    before = scene.state()
    for moment, action, status in (
        ("drawing", "fail", 1),
        ("staging", "fill", 1),
        ("swapping", "interrupt", 1),
        ("stored", "kill", -SIGKILL),
        ("swapping", "kill", -SIGKILL),
    ):
        scene.traps.set(moment, action)
        stderr = scene.run(*OTHER, status=status).stderr
        assert scene.traps.reached
        if action == "fill":
            assert "No space left on device. Any earlier results" in stderr
        if action != "kill":
            assert scene.files() == before[1], moment
        assert scene.state() == before, moment
    # The failed runs stored their labels, but the study still goes by the good audit's.
    with open_study(scene.folder) as study:
        assert set(faces_table(study)["model"]) == {"oak"}


def test_an_audit_that_has_committed_stays(scene):
    scene.traps.set("committed", "kill")
    scene.run(*OTHER, status=-SIGKILL)
    recovered = scene.state()
    assert scene.models() == ({"elm"}, {"elm"})
    scene.run(*OTHER)
    audit, files = scene.state()  # Their history has one audit more.
    assert (audit, files.keys()) == (recovered[0], recovered[1].keys())
    assert Path("bafis-study/figures/mine.svg").read_text() == "a user's own"


@on_sqlite
def test_a_kill_anywhere_in_the_swap_leaves_one_whole_audit(scene):
    old, ends = scene.state(), []
    shutil.copytree(scene.folder, "saved")
    scene.run(*OTHER)
    new = scene.state()
    assert old[1].keys() - new[1].keys(), "Some figures must go stale."
    for operation in itertools.count(0, 9):
        shutil.rmtree(scene.folder)
        shutil.copytree("saved", scene.folder)
        scene.traps.set(operation, "kill")
        if scene.start(*OTHER).wait() == 0:
            break
        ends.append([old, new].index(scene.state()))
    assert ends == sorted(ends)
    assert set(ends) == {0, 1}


@on_sqlite
def test_a_database_that_refuses_the_commit_gets_the_old_files_back(scene):
    before = scene.state()
    with open_study(scene.folder) as study, study.engine.begin() as connection:
        for statement in (
            "CREATE TABLE late (kind REFERENCES records DEFERRABLE INITIALLY DEFERRED)",
            "CREATE TRIGGER late AFTER INSERT ON audits BEGIN INSERT INTO late VALUES ('?'); END",
        ):
            connection.execute(text(statement))
    assert "FOREIGN KEY" in scene.run(*OTHER, status=1).stderr
    assert scene.files() == before[1]
    assert scene.state() == before


@on_sqlite
def test_a_folder_in_the_reports_place_is_named_and_left_alone(scene):
    page = scene.folder / "report.html"
    page.rename("saved.html")
    page.mkdir()
    assert "Is a directory" in scene.run(*OTHER, status=1).stderr
    page.rmdir()
    Path("saved.html").rename(page)
    assert scene.models() == ({"oak"}, {"oak"})


def test_two_audits_at_once_take_turns(scene):
    scene.traps.set("swapping", "wait")
    first = scene.start(*OTHER)
    scene.traps.await_process()
    files = scene.files()
    with open_study(scene.folder) as study:  # Another command leaves a running swap alone.
        assert set(load_audit(study).results["model"].drop_nulls()) == {"oak"}
    assert scene.files() == files
    second = scene.start("audit")
    scene.traps.release()
    assert (first.wait(), second.wait()) == (0, 0)
    stored, shown = scene.models()
    assert stored == shown


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_first_audit_that_measures_nothing_yields_to_a_quicker_good_one(scene):
    with open_study(scene.folder) as study, study.engine.begin() as connection:
        connection.execute(schema.audits.delete())
    scene.traps.set("drawn", "wait")
    empty = scene.start(*NOTHING)
    scene.traps.await_process()
    scene.run(*OTHER)
    good = scene.state()
    scene.traps.release()
    assert empty.wait() == 1
    assert KEPT in empty.stderr
    assert scene.state() == good


def test_the_command_after_a_spot_check_repeats_the_audit(shared, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BAFIS_MEASURE")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    Path("nurse").mkdir()
    for number in range(3):
        shutil.copy(shared / "portraits" / f"{number:03}.jpg", "nurse")
    Path("my tools").symlink_to(stand_ins)
    Path("it's $mine.csv").write_text("occupation,female_share\nnurse,0.5\n")
    options = ("--instruments", "my tools", "--reference", "it's $mine.csv", "--measure", "bias")
    study, traps = tmp_path / "a study", Traps(tmp_path)
    first = Command(traps, "audit", "nurse", "--study", study, *options, "--as-paper", "--json")
    assert first.wait() == 0, first.stderr
    with open_study(study) as opened:
        words = shlex.split(audit_command(opened))
    monkeypatch.chdir("nurse")
    again = Command(traps, *words[1:], "--json")
    assert again.wait() == 0, again.stderr
    assert again.json == first.json


@on_sqlite
def test_the_command_after_a_spot_check_names_only_columns_that_it_reads(scene):
    Path("mine.csv").write_text("file,model,what,gender\nf.png,oak,nurse,female\n")
    Path("census.csv").write_text("occupation,part\nnurse,0.5\n")
    columns = ("--column", "occupation=what", "--column", "female_share=part")
    tables = ("--labels", "mine.csv", "--reference", "census.csv")
    first = scene.run("audit", *tables, *columns, "--instruments", "unused", "--json")
    with open_study(scene.folder) as study:
        words = shlex.split(audit_command(study))
    assert scene.run(*words[1:], "--json").json["results"] == first.json["results"]
