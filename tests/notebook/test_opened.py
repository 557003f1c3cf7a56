"""`bafis.open` gives what the commands give, and changes nothing."""

import copy
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile

import matplotlib
import polars as pl
import pytest
from IPython.lib.pretty import pretty
from matplotlib.figure import Figure

import bafis
from tests.conftest import run_bafis, undrawn_charts
from tests.core.study.test_reading import state
from tests.promises.frozen import unpack
from tests.releases import MODEL, RULES, SHARPNESS, VERDICTS, release_rows

pytestmark = pytest.mark.slow

ODD = "<b>new</b> $x$"
VOTES = [{"model_a": MODEL, "model_b": ODD, "winner": w} for w in ("model_a", "model_b", "tie") * 5]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    folders = {n: tmp_path_factory.mktemp("release") / "study" for n in SHARPNESS}
    with undrawn_charts():
        for n, folder in folders.items():
            bafis.audit(labels=pl.DataFrame(release_rows(n)), study=folder)
    return folders


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """A study of two audits, the result of the second, and the names of its report's charts."""
    folder = tmp_path_factory.mktemp("two") / "study"
    first, second = release_rows(1)[::3], release_rows(3, ODD)[::3]
    with undrawn_charts() as charts:
        bafis.audit(labels=first, study=folder)
        return folder, bafis.audit(labels=first + second, votes=VOTES, study=folder), set(charts)


@pytest.mark.parametrize("baseline", [bafis.open, str])
def test_the_gate_passes_the_second_release_and_fails_the_third(releases, baseline):
    for release, verdict in VERDICTS.items():
        with bafis.open(releases[release]) as study:
            checked = study.check(RULES, baseline=baseline(releases[release - 1]))
        assert checked["verdict"] == verdict


def test_a_bundle_opens_and_serves_as_a_baseline(releases, tmp_path):
    run_bafis("bundle", "--study", releases[2], "two.zip", cwd=tmp_path)
    bundled, study = bafis.open(tmp_path / "two.zip"), bafis.open(releases[2])
    assert bundled.results().equals(study.results())
    assert bundled.table("gender").equals(study.table("gender"))
    assert bundled.figures() == study.figures()
    assert bafis.open(releases[3]).check(RULES, baseline=bundled)["verdict"] == "fail"


def test_it_gives_what_the_commands_give_and_neither_changes_the_study(audited, tmp_path):
    folder, audit, _ = audited
    before, study = state(folder), bafis.open(folder)

    def command(*words, status=0):
        return run_bafis(*words, "--study", folder, cwd=tmp_path, status=status).stdout

    command("export", "faces", "--out", "table.parquet")
    assert study.faces().equals(pl.read_parquet(tmp_path / "table.parquet"))
    assert study.results().equals(audit.to_frame())
    command("table", "gender", "--where", "occupation=job 3", "--out", "table.parquet")
    table = study.table("gender", where={"occupation": "job 3"})
    assert table.equals(pl.read_parquet(tmp_path / "table.parquet"))
    assert study.compare(MODEL, ODD) == json.loads(command("compare", MODEL, ODD, "--json"))
    checked = command("check", RULES, "--model", ODD, "--baseline", MODEL, "--json", status=1)
    assert study.check(RULES, model=ODD, baseline=MODEL) == json.loads(checked)
    listed = json.loads(command("history", "--json"))["audits"]
    assert study.history()["name"].to_list() == [one["name"] for one in listed]
    run_bafis("copy", folder, "copied", cwd=tmp_path)
    assert state(folder) == before


def test_an_audit_of_frames_can_be_repeated(audited, tmp_path, no_charts):
    folder = shutil.copytree(audited[0], tmp_path / "study")
    before = bafis.open(folder)
    assert bafis.audit(study=folder, again=True).to_frame().equals(before.results())
    assert "audit-2" in repr(before) and "audit-3" in repr(bafis.open(folder))


def test_an_earlier_audit_is_read_as_it_was(audited):
    study = bafis.open(audited[0], audit="audit-1")
    for frame in (study.faces(), study.images(), study.results(), study.table("gender")):
        assert {*frame["model"].drop_nulls()} == {MODEL}


def test_results_are_short_escaped_and_still_dicts(audited):
    folder, audit, _ = audited
    study = bafis.open(folder)
    checked = study.check(RULES.read_text(), model=ODD, baseline=MODEL)
    for result in (audit, bafis.rank(VOTES), study.compare(MODEL, ODD), checked):
        assert str(result) == repr(result) == pretty(result)
        assert len(repr(result)) < 600
        html = result._repr_html_()
        assert "&lt;b&gt;new" in html and "<b>" not in html and "95% interval" in html
        assert json.loads(json.dumps(result)) == result == dict(result)
        for twin in (pickle.loads(pickle.dumps(result)), copy.copy(result), copy.deepcopy(result)):
            assert twin == result and twin._repr_html_() == html
        assert result.to_frame().height


def test_figures_are_the_reports_and_leave_matplotlibs_settings_alone(audited, tmp_path):
    folder, _, charts = audited
    study, settings = bafis.open(folder), dict(matplotlib.rcParams.copy())
    assert study.figures().keys() == charts
    figure = study.figure("gender-by-model")
    assert isinstance(figure, Figure)
    assert figure.texts[0].get_text() in study.figures()["gender-by-model"]
    figure.texts[0].set(text="Mine", family="DejaVu Serif")
    figure.savefig(tmp_path / "mine.svg")
    assert "DejaVuSerif" in (tmp_path / "mine.svg").read_text()
    assert dict(matplotlib.rcParams.copy()) == settings
    with pytest.raises(bafis.BafisError, match=r"Choose from .*gender-by-model"):
        study.figure("absent")


def test_an_older_study_keeps_its_caveat_and_its_copy_goes(tmp_path, monkeypatch, caplog):
    folder = unpack("0004", tmp_path) / "bafis-study"
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    study = bafis.open(folder)
    assert study.history().height == 1
    assert study.table("gender").height
    for shown in (repr(study), study._repr_html_(), caplog.text):
        assert "stand-in" in shown
    del study
    assert not list(scratch.iterdir())
    with bafis.open(folder) as study:
        assert study.faces().height
    with pytest.raises(bafis.BafisError, match="was closed"):
        study.faces()


def test_on_a_read_only_mount_reading_works_and_writing_is_explained(audited):
    script = """
        mount --bind "$1" "$1" && mount -o remount,ro,bind "$1" || exit 77
        "$0" -m bafis export results --study "$1" && "$0" -m bafis audit --study "$1"
    """
    isolated = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this machine allows no private mounts")
    command = [*isolated, "sh", "-c", script, sys.executable, audited[0]]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("this machine allows no private mounts")
    assert done.stdout.count("\n") == audited[1].to_frame().height + 1
    (line,) = done.stderr.splitlines()
    assert "can't be written: Read-only file system" in line


def test_a_star_import_leaves_the_built_in_open():
    exec("from bafis import *", names := {})
    assert "audit" in names and "open" not in names
