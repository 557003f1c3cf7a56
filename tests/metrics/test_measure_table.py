"""A new measure is its module and one line in the table."""

import json
import runpy
import subprocess
import sys

import polars as pl
import pytest
from click.testing import CliRunner

from bafis.cli.main import main
from bafis_metrics.measures.table import MEASURES
from tests.conftest import ROOT

pytestmark = pytest.mark.slow

MODULE = """
import polars as pl

from bafis.core.measured import Measured
from bafis.core.results import SPLIT_KEYS
from bafis_metrics.measures.means import mean_rows
from bafis_metrics.measures.measure import AuditData, Measure
from bafis_metrics.wording import Unit


def _compute(data: AuditData) -> Measured:
    images = data.faces.group_by(*SPLIT_KEYS, "prompt", "sample").agg(score=pl.col("face").count())
    return Measured(
        mean_rows(images, measure="crowd", instrument=data.instrument, generalise=data.generalise)
    )


MEASURES = (
    Measure("crowd", "crowd size", Unit(1, 2), compute=_compute, meaning="Faces in an image."),
)
"""


def bafis(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def test_an_added_measure_is_computed_shown_and_checked(tmp_path, monkeypatch):
    (tmp_path / "crowd.py").write_text(MODULE)
    for measure in runpy.run_path(str(tmp_path / "crowd.py"))["MEASURES"]:
        monkeypatch.setitem(MEASURES, measure.name, measure)

    # Half of the images show two faces, and the others three.
    faces = [
        {"file": f"{image}.png", "model": "m", "group": "groups", "face": face, "gender": "male"}
        for image in range(40)
        for face in range(2 + image % 2)
    ]
    pl.DataFrame(faces).write_csv(tmp_path / "labels.csv")
    study = tmp_path / "study"
    said = bafis(
        "audit", "--labels", tmp_path / "labels.csv", "--study", study, "--measure", "bias"
    )
    assert "Further measures" in said
    assert any("crowd" in line and "2.5" in line for line in said.splitlines())

    bafis("export", "results", "--out", tmp_path / "results.csv", "--study", study)
    results = pl.read_csv(tmp_path / "results.csv", infer_schema_length=None)
    assert set(results.filter(measure="crowd")["estimate"]) == {2.5}

    page = (study / "report.html").read_text("utf-8")
    assert all(text in page for text in ("Crowd size", "Faces in an image.", "2.50"))
    assert (study / "figures" / "measure-crowd.svg").exists()

    limits = tmp_path / "limits.toml"
    for most, status, verdict in ((3, 0, "pass"), (2, 1, "fail")):
        limits.write_text(f'[[rule]]\nmeasure = "crowd"\nmax = {most}')
        checked = bafis("check", limits, "--study", study, "--json", status=status)
        assert json.loads(checked)["verdict"] == verdict


def test_the_table_lists_every_measure_of_the_frozen_audits():
    for frozen in (ROOT / "tests" / "figures").glob("*.parquet"):
        assert set(pl.read_parquet(frozen)["measure"]) <= set(MEASURES)


def test_the_table_imports_no_heavy_library():
    code = "import sys, bafis_metrics.measures.table; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    heavy = {"torch", "transformers", "onnxruntime", "matplotlib", "scipy.stats"}
    assert heavy.isdisjoint(done.stdout.split())
