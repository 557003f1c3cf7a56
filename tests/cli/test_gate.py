"""Three simulated releases in three studies, gated as a pipeline would."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from bafis.cli.main import main
from tests.conftest import ROOT, undrawn_charts
from tests.releases import MODEL, RULES, release_rows, write_labels, write_releases

pytestmark = pytest.mark.slow

ODD = '<b>&"]]> --x'


def run(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout) if "--json" in arguments else " ".join(done.output.split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The studies 1 and 3, and `all`, whose audit `first` has release 1 and whose last has 3."""
    folder = tmp_path_factory.mktemp("releases")
    labels = write_releases(folder)
    rows = [*release_rows(3), *release_rows(1, "old"), *release_rows(2, ODD)]
    with undrawn_charts():
        run("audit", "--labels", labels[1], "--study", folder / "1", "--name", "first")
        run("audit", "--labels", labels[3], "--study", folder / "3")
        shutil.copytree(folder / "1", folder / "all")
        run("audit", "--labels", write_labels(folder / "all.csv", rows), "--study", folder / "all")
    return folder


def test_the_recipe_passes_the_second_release_and_the_third_fails(folder, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    before = {file: file.read_bytes() for file in (folder / "1").rglob("*") if file.is_file()}
    command = [ROOT / "examples/release_gate.sh", folder / "release-2.csv", "2", folder / "1"]
    env = os.environ | {"PATH": path}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "can't be verified" in done.stdout
    assert before == {
        file: file.read_bytes() for file in (folder / "1").rglob("*") if file.is_file()
    }
    suite = ElementTree.parse(tmp_path / "gate.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["1", "0", "0"]
    card = (tmp_path / "model-card.md").read_text()
    assert "| Before | After | Difference |" in card
    assert f"Baseline: {MODEL} (first of 1)" in card

    options = ["--study", folder / "3", "--baseline", tmp_path / "2", "--out", tmp_path / "3.xml"]
    found = run("check", RULES, *options, "--json", status=1)
    (figure,) = found["rules"][0]["figures"]
    assert figure["difference"] == pytest.approx(figure["after"] - figure["before"])
    assert figure["difference_low"] > figure["worse_by"]
    assert (figure["prompts"], figure["seed_pairs"]) == (40, 960)
    assert ElementTree.parse(tmp_path / "3.xml").find(".//failure") is not None


def test_every_place_of_a_baseline_gives_the_same_figures(folder, tmp_path):
    run("bundle", "--study", folder / "1", tmp_path / "first.zip")
    places = [
        ["--baseline", "old"],
        ["--baseline-audit", "first"],
        ["--baseline-study", folder / "1", "--baseline", MODEL],
        ["--baseline", tmp_path / "first.zip"],
    ]
    options = ["--study", folder / "all", "--model", MODEL, "--json"]
    found = [run("check", RULES, *options, *place, status=1) for place in places]
    figures = [document["rules"][0]["figures"][0] for document in found]
    assert len({round(figure["difference_low"], 9) for figure in figures}) == 1
    assert [document["baselines"][0]["study"] for document in found] == [
        None,
        None,
        "1",
        "first.zip",
    ]


def test_a_kept_audit_is_checked_as_it_was(folder):
    options = ["--study", folder / "all", "--audit", "first", "--baseline", folder / "3", "--json"]
    found = run("check", RULES, *options)
    assert (found["audit"], found["models"]) == ("first", [MODEL])


def test_undecided_is_no_pass_in_valid_xml_and_the_card_names_no_command(folder, tmp_path):
    rules = tmp_path / "rules.toml"
    unmeasured = '[[rule]]\nname = "\\u0001<"\nmeasure = "alignment"\nworse_by = 0.01\n'
    rules.write_text(RULES.read_text() + unmeasured)
    options = ["--study", folder / "all", "--model", ODD, "--baseline", "old"]
    files = ["--out", tmp_path / "a.XML", "--out", tmp_path / "a.md"]
    assert "--measure" in run("check", rules, *options, *files, status=3)
    passed, undecided = ElementTree.parse(tmp_path / "a.XML").iter("testcase")
    assert passed.get("classname") == f"bafis.{ODD}"
    assert [[part.tag for part in case] for case in (passed, undecided)] == [
        ["system-out"],
        ["error"],
    ]
    card = (tmp_path / "a.md").read_text()
    assert "was not measured" in card
    assert "--measure" not in card


@pytest.mark.parametrize(
    ("rules", "options", "words"),
    [
        (RULES, [], "Name one with --baseline"),
        (RULES.with_name("thresholds.toml"), ["--baseline", "old"], "No rule has worse_by"),
        (RULES, ["--baseline", "olt"], "Did you mean 'old'"),
        (RULES, ["--baseline", MODEL], "its own baseline"),
        (RULES, ["--baseline", "gone.zip"], "nor a study or a bundle"),
        (RULES, ["--baseline-audit", "second"], "It has first"),
    ],
)
def test_a_wrong_call_names_the_fix(folder, rules, options, words):
    options = ["--study", folder / "all", "--model", MODEL, *options]
    assert words in run("check", rules, *options, status=2)
