"""Kept audits, through the commands. The labels are made up."""

import csv
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import bafis as api
from bafis.cli.main import main
from bafis.core.progress import Progress
from bafis.core.study import Place, open_study
from bafis.core.study.frames import sample_frame
from bafis.core.study.stored_audit import audit_of_job, load_audit, write_audit
from bafis_arena.spot_check.run import prepare_check
from bafis_metrics.report.charts.files import draw_figures
from bafis_metrics.report.sections.history import releases
from tests.conftest import undrawn_charts

pytestmark = pytest.mark.slow

MARKUP = "<i>v1.10 $x$"


def bafis(*arguments, status=0):
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done


def audit(*options, **women):
    """Each model has 20 images, of which so many show a woman."""
    rows = [
        f"{model}/{n}.png,{model},nurse,{'female' if n < count else 'male'}"
        for model, count in women.items()
        for n in range(20)
    ]
    Path("labels.csv").write_text("\n".join(["file,model,occupation,gender", *rows]))
    return json.loads(bafis("audit", "--labels", "labels.csv", "--json", *options).stdout)


def listed(*arguments):
    return json.loads(bafis("history", "--json", *arguments).stdout)["audits"]


def names(*arguments):
    return [one["name"] for one in listed(*arguments)]


def women(rows):
    return {
        row["by"]["model"]: row["estimate"]
        for row in rows
        if row["value"] == "female" and row.get("measure", "share") == "share"
    }


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The folder, and each audit's document and charts."""
    folder, runs = tmp_path_factory.mktemp("history"), []
    with chdir(folder), undrawn_charts() as charts:
        for options, shares in (
            ((), {"v9": 10}),
            ((), {"v9": 10}),
            (("--name", MARKUP), {"v9": 5, "v10": 2}),
            (("--as-paper",), {"v9": 5, "v10": 2}),
        ):
            runs.append((audit(*options, **shares), dict(charts)))
    return folder, runs


@pytest.fixture
def runs(made, tmp_path, monkeypatch, no_charts):
    monkeypatch.chdir(shutil.copytree(made[0], tmp_path / "work"))
    return made[1]


def test_each_audit_is_listed_and_can_be_read_again(runs):
    audits = listed()
    assert names() == ["audit-1", "audit-2", MARKUP, "audit-4"]
    assert [one["models"] for one in audits] == [["v9"]] * 2 + [["v9", "v10"]] * 2
    assert (datetime.now(UTC) - datetime.fromisoformat(audits[0]["created"])).seconds < 3600
    assert women(audits[2]["headlines"]) == {"v9": 0.25, "v10": 0.1}
    assert all(one["bytes"] > 1000 and one["versions"]["bafis"] for one in audits)
    assert all(text in bafis("history").stdout for text in (MARKUP, "10% to 25%", "kB"))
    assert all(text in bafis("history", "audit-4").stdout for text in ("--as-paper", "25.0%"))

    rows = csv.DictReader(io.StringIO(bafis("export", "results", "--audit", "audit-1").stdout))
    assert {(r["model"], r["estimate"]) for r in rows if r["measure"] == "share"} <= {
        ("v9", "0.5"),
        ("", "0.5"),
    }
    table = json.loads(bafis("table", "gender", "--audit", "audit-1", "--json").stdout)
    assert (women(table["rows"]), table["warnings"]) == ({"v9": 0.5}, [])
    for wrong in ("nope", "", "\0"):
        assert "audit-1, audit-2" in bafis("export", "results", "--audit", wrong, status=2).stderr

    bafis("copy", "bafis-study", "copied")
    assert listed("--study", "copied") == audits


def test_a_taken_or_unusable_name_is_refused_before_anything_is_read(runs):
    for name in (MARKUP, "", " x", "-x", "a\nb", "x" * 101):
        assert " named " in bafis("audit", "no-such-folder", f"--name={name}", status=2).stderr
    with pytest.raises(api.BafisError, match="already"):
        api.audit(name="audit-1")


def test_removing_frees_space_but_not_a_name_and_spares_the_latest(runs):
    database = Path("bafis-study/study.sqlite")
    before, sizes = database.stat().st_size, [one["bytes"] for one in listed()]
    assert "latest" in bafis("history", "--remove", "audit-4", status=2).stderr
    bafis("history", "--remove", "audit-1", "--remove", "nope", status=2)
    assert names("--remove", "audit-2") == ["audit-1", MARKUP, "audit-4"]
    assert names("--keep", "1") == ["audit-4"]
    assert before - database.stat().st_size > 0.8 * sum(sizes[:3])
    assert "as audit-6." in bafis("audit", "--again", "--name", "audit-6").stdout
    assert api.audit().name == "audit-7"


def test_the_report_draws_only_what_changed_and_joins_only_what_is_comparable(runs):
    shown = [{"history", "releases"} & charts.keys() for _, charts in runs]
    assert shown == [set(), set(), {"history", "releases"}, {"history", "releases"}]
    charts = runs[-1][1]
    assert charts["releases"].draw.keywords["steps"] == ["v9", "v10"]
    panel = charts["history"].draw.keywords["panels"][0]
    lines = [[point.value for point in run] for run in panel.runs]
    assert (lines, panel.breaks) == ([[0.5, 0.5, 0.25], [0.1], [0.25], [0.1]], [2.5])
    assert b"&lt;i&gt;v1.10 $x$" in draw_figures([charts["history"]], "", Progress())["history"].svg
    assert "&lt;i&gt;v1.10" in Path("bafis-study/report.html").read_text("utf-8")


def test_releases_are_in_the_order_of_their_numbers():
    models = ["sd-2", "run_10k", "sd-1.10", "flux", "run_500", "sd-1.9", "other-3"]
    assert releases(models) == [["sd-1.9", "sd-1.10", "sd-2"], ["run_500", "run_10k"]]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_race_for_a_name_loses_no_audit_and_a_task_keeps_one(runs, database, request):
    with open_study(Path("bafis-study")) as study:
        kept, samples = replace(load_audit(study), name="same"), sample_frame(study)
    url = request.getfixturevalue("postgres").new_database() if database != "sqlite" else None
    with open_study(Place(Path("raced"), url), create=True) as study:

        def store(job):
            with study.engine.begin() as connection:
                return write_audit(connection, kept, samples, job=job).name

        with ThreadPoolExecutor(6) as pool:
            given = list(pool.map(store, "abcabc"))
        assert given[:3] == given[3:] == [audit_of_job(study, job).name for job in "abc"]
        assert set(given) == {"same", "audit-2", "audit-3"}
        assert "has taken the name" in load_audit(study).summary.warnings[-1]


def test_a_question_left_to_people_can_be_asked_though_nothing_was_kept(runs):
    Path("images/v9").mkdir(parents=True)
    Image.effect_noise((64, 64), 50).save("images/v9/extra.png")
    before = listed()
    asking = ("--ask", "place", "--judge", "people", "--measure", "second-opinion")
    bafis("audit", "images", *asking, "--name", "waits", status=1)
    assert listed() == before
    with open_study(Path("bafis-study")) as study:
        assert "place" in prepare_check(study, {"attributes": ["place"]}, Progress()).attributes
    assert "--ask place" in bafis("audit", "--again", status=1).stderr


def test_a_first_audit_that_fails_uses_up_no_name(tmp_path, monkeypatch, no_charts):
    monkeypatch.chdir(tmp_path)
    Image.effect_noise((64, 64), 50).save("one.png")
    bafis("audit", "one.png", "--measure", "second-opinion", "--name", "first", status=1)
    assert names() == []
    audit(m=3)
    audit("--name", "first", m=3)
    assert names() == ["audit-1", "first"]
