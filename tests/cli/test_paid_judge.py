"""A judge behind an imitated endpoint, as the first or the second opinion."""

import json
import os
import re
import subprocess
import sys
from html import unescape

import pytest
from PIL import Image

import bafis as api
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import Place
from bafis.core.study.frames import sample_frame
from bafis.wiring import ports
from bafis_metrics.audit.inputs import read_inputs, study_with_inputs
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.stages import run_stages
from tests.chat_api import KEY, chat_api
from tests.cli.outputs import result

pytestmark = pytest.mark.slow


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with chat_api() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def files(tmp_path):
    """The imitation sees five men and five women. The labels agree on all but one of each."""
    (images := tmp_path / "images").mkdir()
    rows = ["file,model,occupation,gender,ethnicity"]
    for n in range(10):
        Image.new("L", (32, 32), 15 + 25 * n).save(images / f"{n}.png")
        gender = "female" if (n >= 5) != (n in (0, 9)) else "male"
        rows.append(f"{n}.png,m,{'nurse' if n else ''},{gender},{'white' if n > 7 else 'black'}")
    Image.new("L", (32, 32)).save(images / "pair.png")
    rows += ["pair.png,m,nurse,female,white", "pair.png,m,nurse,male,white"]
    (labels := tmp_path / "labels.csv").write_text("\n".join(rows))
    return images, labels


def measure(files, **options):
    images, labels = files
    request = AuditRequest(
        Place(images.parent / "study"),
        [images],
        [labels],
        measures=["bias"],
        confirm_paid=lambda requests: None,
        **options,
    )
    wired, progress = ports(Settings()), Progress()
    inputs = read_inputs(request, wired, progress)
    with study_with_inputs(request, inputs, wired, progress) as study:
        return run_stages(study, sample_frame(study), request, inputs, wired, progress)[1]


def gaps(measured):
    return {gap.measure: gap.reason for gap in measured.not_measured}


def test_a_paid_second_opinion_asks_first_and_is_named(bafis, server, files, tmp_path):
    command = ("audit", files[0], "--labels", files[1], "--second-opinion", "openai:m")
    assert "20 requests" in bafis(*command, status=2).stderr
    with pytest.raises(api.BafisError, match="yes=True"):
        api.audit(study=tmp_path / "bafis-study", labels=files[1], second_opinion="openai:m")
    assert not server.requests

    done = bafis(*command, "--yes", "--json")
    kappa = result(json.loads(done.stdout), "kappa", "gender")
    assert kappa["estimate"] == pytest.approx(0.6) and kappa["n"] == 10
    assert kappa["instrument"].endswith(" against openai:m")
    assert len(server.requests) == 20 and "several faces and no boxes: 1." in done.stderr
    page = unescape((tmp_path / "bafis-study/report.html").read_text(encoding="utf-8"))
    assert "openai:m read the same faces" in page and "among captions" not in page
    kept = b"".join(f.read_bytes() for f in (tmp_path / "bafis-study").rglob("*") if f.is_file())
    assert KEY.encode() not in kept and KEY not in done.stderr + done.stdout
    assert b"--second-opinion" in kept  # for the commands that repeat this audit


def test_a_terminal_is_asked(server, files, tmp_path):
    command = ["audit", files[0], "--ask", "smiling", "--judge", "openai:m", "--labels", files[1]]
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        keys.write(b"n\n")
        done = subprocess.run(
            [sys.executable, "-m", "bafis", *command],
            cwd=tmp_path,
            stdin=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert "11 requests" in done.stderr and "Go on?" in done.stderr
    assert done.returncode and not server.requests


def test_a_judge_is_compared_with_another_but_never_with_itself(server, files):
    first = {"ask": ["gender", "shows_occupation"], "judge": "openai:one"}
    files[1].write_text(re.sub(",(fe)?male,", ",,", files[1].read_text()))
    measured = measure(files, **first, second_opinion="openai:two")
    kappas = measured.results.filter(measure="kappa", attribute="gender")
    assert {*kappas.select("instrument", "estimate").rows()} == {
        ("openai:one against openai:two", 1)
    }
    assert any(
        "without an occupation, which the question needs: 1." in w for w in measured.warnings
    )

    before = len(server.requests)
    measured = measure(files, **first, second_opinion="openai:one")
    assert len(server.requests) == before + 10
    assert "first opinion too" in gaps(measured)["second-opinion (gender)"]
    second = measured.results.filter(measured.results["measure"].str.contains("^(kappa|second_)"))
    assert {*second["attribute"]} == {"ethnicity", "ethnicity_four"}


def test_own_classes_get_no_second_opinion(server, files, tmp_path):
    own = '[[attribute]]\nname = "gender"\nclasses = ["female", "male", "nonbinary"]\n'
    (tmp_path / "own.toml").write_text(own)
    server.script = lambda number, request: {0: "refusal", 1: "outside", 2: "outside"}.get(number)
    measured = measure(files, ask=[str(tmp_path / "own.toml")], second_opinion="openai:m")
    assert any("refused 1, and answered outside the classes for 2" in w for w in measured.warnings)
    assert "own definition" in gaps(measured)["second-opinion (gender)"]
    assert {*measured.results.filter(measure="kappa")["attribute"]} <= {
        "ethnicity",
        "ethnicity_four",
    }
    assert len(server.requests) == 10
