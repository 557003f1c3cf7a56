"""The served report of the real study, with its authors' labels."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from fastapi.testclient import TestClient

from bafis.core.study import Place
from bafis.core.study.frames import sample_frame
from bafis.core.study.reading import read_study
from bafis_metrics.explorer.app import create_explorer
from bafis_metrics.report.crops import Crops
from tests.conftest import undrawn_charts
from tests.metrics.bundle.bundles import run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_charts")]

CELL = re.compile(r'<a href="(/\?[^"]+)">(?:(?!</td>).)*?n = (\d+)', re.DOTALL)


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links") / "study"
    labels = [word for file in sorted(shared.glob("study/*/*.csv")) for word in ("--labels", file)]
    with undrawn_charts():
        run("audit", shared / "study", *labels, "--measure", "bias", "--study", folder)
    return folder


@pytest.fixture
def study(folder):
    with read_study(folder) as study:
        yield study


def explorer(study):
    return TestClient(create_explorer(study, Place(study.folder)), base_url="http://localhost")


def occupation_cells(page):
    table = re.search(r'<section id="occupations">.+?</section>', page, re.DOTALL)[0]
    return [(html.unescape(address), int(n)) for address, n in CELL.findall(table)]


def test_each_cell_of_the_occupation_table_shows_the_images_that_it_counted(study):
    client, samples = explorer(study), sample_frame(study)
    cells = occupation_cells(client.get("/report").text)
    assert len(cells) == 15
    for address, n in cells:
        shown = {int(one) for one in re.findall(r'href="/image/(\d+)', client.get(address).text)}
        keys = dict(parse_qsl(urlsplit(address).query))
        own = samples.filter(model=keys["model"], occupation=keys["occupation"])["sample"]
        assert len(shown) == n and shown <= set(own)


def test_the_stored_report_has_no_link_to_the_explorer_and_is_served_as_it_is(study):
    path = study.folder / "report.html"
    stored = path.read_text("utf-8")
    assert "data-query" in stored and 'href="/' not in stored
    path.write_text(stored + "<!-- kept -->", "utf-8")
    client = explorer(study)
    served = client.get("/report").text
    assert served.endswith("<!-- kept -->") and "<a data-query" not in served
    for address in re.findall(r'href="(/report\?[^"]+)', served)[:2]:
        assert client.get(html.unescape(address)).status_code == 200
    assert client.get("/report", params={"file": "report.html/../study.db"}).status_code == 404


def test_a_missing_or_foreign_report_is_drawn_anew(study, monkeypatch):
    monkeypatch.setattr(Crops, "_make", lambda *_: False)  # Cropping is slow, and no matter here.
    path = study.folder / "report.html"
    stored, cells = path.read_bytes(), occupation_cells(explorer(study).get("/report").text)
    try:
        path.write_text("<main>Another audit's.</main>")
        assert occupation_cells(explorer(study).get("/report").text) == cells
        path.unlink()
        assert occupation_cells(explorer(study).get("/report").text) == cells
        assert not path.exists()
    finally:
        path.write_bytes(stored)
