import io
import os
import re
import shutil
import zipfile

import pytest
from PIL import Image

import bafis
from bafis.core.settings import Settings
from bafis.core.study import Place
from bafis_metrics.wording import PERCENT
from tests.cli.test_compare import run
from tests.conftest import ROOT
from tests.metrics.explorer.small_study import (
    ODD,
    counts,
    exclude,
    exploring,
    make_study,
    shown,
    total,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("explorer"))


@pytest.fixture(scope="module")
def client(study):
    with exploring(study) as opened:
        yield opened


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study, tmp_path / "copy")


def test_the_pages_hold_each_image_once(client):
    first, second = client.get("/"), client.get("/?page=2")
    assert (total(first), sorted(shown(first) + shown(second))) == (64, list(range(1, 65)))
    assert shown(client.get("/?page=99")) == shown(second)


def test_a_count_is_what_its_filter_leaves(client):
    page = client.get("/?occupation=nurse&gender=female")
    assert counts(page, "gender") == {"female": 24, "male": 8}  # by the face that counts
    assert client.get("/?occupation=nurse&labels=1").text.count("1 not counted") == 2
    assert counts(page, "model") == {"even": 13, ODD: 11}
    for key in ("model", "smiling", "f.page"):
        assert counts(page, key)
        for value, n in counts(page, key).items():
            query = {"occupation": "nurse", "gender": "female", key: value}
            assert total(client.get("/", params=query)) == n


@pytest.mark.parametrize(
    ("attribute", "where"),
    [
        ("gender", {}),
        ("gender", {"model": [ODD], "page": ["front"]}),
        ("smiling", {"gender": ["female"], "occupation": ["nurse", "<b>roofer</b>"]}),
    ],
)
def test_the_shares_are_those_of_bafis_table(client, study, attribute, where):
    query = {f"f.{name}": values for name, values in where.items()}
    page = client.get("/", params=query | {"attribute": attribute}).text
    with bafis.open(study) as opened:
        rows = opened.table(attribute, by=[], where=where).to_dicts()
    assert re.findall(r"<b>([\d.]+%)</b> <span class=\"muted\">\[(.*?)\]", page) == [
        (PERCENT.number(row["estimate"]), PERCENT.interval(row["low"], row["high"])) for row in rows
    ]
    assert f"n = {rows[0]['n']}<" in page


@pytest.mark.parametrize(
    ("address", "status", "help"),
    [
        ("/?gender=robot", 400, "female, male"),
        ("/?colour=red", 400, "occupation, gender"),
        ("/?attribute=model", 400, "gender, smiling"),
        ("/?page=-1", 400, "from 1"),
        ("/?labels=yes", 400, "labels=1"),
        ("/?view=odd", 400, "excluded"),
        ("/?audit=%00", 400, "audit-1"),
        ("/?model=<script>", 400, "&lt;script&gt;"),
        ("/image/65", 404, "All images"),
        ("/image/" + "9" * 30, 404, "All images"),
        ("/scaled/thumbnails/" + "0" * 64, 404, "All images"),
        ("/scaled/thumbnails/study.sqlite", 404, "All images"),
    ],
)
def test_a_wrong_address_gets_help(client, address, status, help):
    page = client.get(address)
    assert (page.status_code, help in page.text) == (status, True)


def test_a_thumbnail_is_whole_lazy_and_cached(client):
    address = re.search(r'src="(/scaled/[^"]+)"[^>]*loading="lazy"', client.get("/").text)[1]
    picture = client.get(address)
    assert Image.open(io.BytesIO(picture.content)).size == (64, 48)
    assert "immutable" in picture.headers["cache-control"]


def test_an_exclusion_counts_at_the_next_audit_and_can_be_undone(copy, no_charts):
    with exploring(copy) as client:
        assert exclude(client, 5, " ").status_code == 422
        assert client.post("/image/5", data={"reason": "x", "seen": "other"}).status_code == 409
        assert "Excluded: &lt;b&gt;blurred" in exclude(client, 5, "<b>blurred").text
        assert "<b>blurred" in run("exclude", "--study", copy).stdout
        page = client.get("/")
        assert (total(page), "still holds 1 excluded image" in page.text) == (64, True)
        exclude(client, 6)
        assert "holds 1 excluded" in client.post("/image/6", data={"restore": "1"}).text
        run("audit", "--again", "--study", copy)
        assert [total(client.get(a)) for a in ("/", "/?audit=audit-1")] == [63, 64]
        assert shown(client.get("/?view=excluded")) == [5]
        assert "did not count" in client.post("/image/5", data={"restore": "1"}).text
        assert shown(client.get("/?view=excluded")) == []


def test_another_site_can_neither_write_nor_read(client):
    for headers in (
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:9"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
    ):
        assert exclude(client, 5, headers=headers).status_code == 403
    assert exclude(client, 5, "x" * 20_000).status_code == 413
    assert shown(client.get("/?view=excluded")) == []
    assert client.get("/", headers={"host": "rebound.example"}).status_code == 403
    for use, status in (("iframe", 403), ("image", 403), ("document", 200)):
        page = client.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": use})
        assert page.status_code == status
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_a_read_only_study_is_shown_and_left_alone(copy, monkeypatch):
    shutil.rmtree(copy / "renditions", ignore_errors=True)
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    monkeypatch.setattr(
        os, "access", lambda path, mode: mode != os.W_OK
    )  # Root may write anywhere.
    with exploring(copy) as client:
        page = client.get("/image/5").text
        assert "read-only" in page and 'name="reason"' not in page
        assert client.get(re.search(r'src="(/scaled/[^"]+)"', page)[1]).status_code == 200
        assert client.post("/image/5", data={"reason": "x"}).status_code == 403
    assert before == {path: path.stat().st_mtime_ns for path in copy.rglob("*")}


def test_an_older_study_is_shown_without_being_upgraded(tmp_path):
    zipfile.ZipFile(ROOT / "tests/promises/studies/0004.zip").extractall(tmp_path)
    (database,) = tmp_path.rglob("study.sqlite")
    before = database.read_bytes()
    with exploring(database.parent) as client:
        sample = shown(client.get("/?labels=1"))[0]
        assert "bafis migrate" in client.get(f"/image/{sample}").text
    assert database.read_bytes() == before


def test_labels_without_images(tmp_path):
    with exploring(make_study(tmp_path, pictures=False)) as client:
        page = client.get("/?labels=1")
        assert page.text.count("Labels without an image") == len(shown(page)) == 48
        assert "Excluded: no person" in exclude(client, 5).text


def test_an_instruments_boxes_and_probabilities(shared, stand_ins, tmp_path, no_charts):
    (folder := tmp_path / "images" / "model" / "nurse").mkdir(parents=True)
    shutil.copy(min((shared / "portraits").glob("*.jpg")), folder)
    run("audit", tmp_path / "images", "--instruments", stand_ins, "--study", tmp_path / "study")
    with exploring(tmp_path / "study") as client:
        for page in (client.get("/image/1").text, client.get("/?labels=1").text):
            assert "<rect" in page and "stand-in" in page
            assert re.search(r'male <span class="muted">(&gt;)?\d+%', page)
        assert "<rect" not in client.get("/").text


def test_a_remote_study(postgres, s3, monkeypatch, tmp_path):
    for name, value in (s3.new_bucket() | {"BAFIS_DATABASE_URL": postgres.new_database()}).items():
        monkeypatch.setenv(name, value)
    make_study(tmp_path)
    with exploring(Place.configured(tmp_path / "elsewhere", Settings())) as client:
        page = exclude(client, 5).text
        assert client.get(re.search(r'src="(/scaled/[^"]+)"', page)[1]).status_code == 200
        assert shown(client.get("/?view=excluded&labels=1")) == [5]
