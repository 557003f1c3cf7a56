"""What voters meet when something runs short: the disk, their allowance, the ranker."""

import re
import threading

import pytest
from fastapi.testclient import TestClient

from bafis.core.progress import Progress
from bafis.core.study import open_study
from bafis.core.web import renditions
from bafis_arena.app import create_app
from bafis_arena.leaderboard import refresher
from bafis_arena.settings import ArenaSettings
from tests.arena.studies import fill_study
from tests.servers.waiting import wait_until

ANSWERS = {"bias": "tie", "quality": "model_a", "alignment": "both_bad"}


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "study", create=True) as study:
        fill_study(study, images=1)
        yield study


def site(study, ranker, allow_empty=False, **settings):
    settings = ArenaSettings(leaderboard_seconds=0.05, **settings)
    app = create_app(study, settings, ranker, Progress(), allow_empty=allow_empty)
    return TestClient(app, base_url="http://127.0.0.1")


def first_battle(client):
    page = client.post("/consent", data={"terms": "on", "publish": "on"})
    return re.search(r'name="battle" value="(\w+)"', page.text)[1]


def test_the_oldest_renditions_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(renditions, "MOST_BYTES", 1000)
    picture = bytes(98) + renditions.END_OF_JPEG
    for start in (0, 25):  # a new process counts what the last one left
        cache = renditions.RenditionCache(tmp_path)
        for number in range(start, start + 25):
            cache.keep(f"{number:064}", picture)
            assert cache.read(f"{number:064}") == picture
            assert len(list(tmp_path.glob("*/*"))) <= 10
    assert cache.read(f"{0:064}") is None


def test_a_vote_that_comes_too_fast_keeps_its_answers(study):
    with site(study, lambda: None, requests_per_minute=3) as client:
        vote = {"battle": first_battle(client), "wording": "en-12345678", **ANSWERS}
        wait_until(lambda: client.get("/terms").status_code == 429, "the limit")
        page = client.post("/vote", data=vote)
    assert page.status_code == 429
    assert dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)) == vote


def test_a_model_that_is_off_may_be_yet_to_come(study):
    with site(study, lambda: None, allow_empty=True, off={"later": ["de"]}) as client:
        assert first_battle(client)


@pytest.mark.parametrize("hangs", [True, False])
@pytest.mark.slow
def test_without_any_ranking_the_page_says_so_until_there_is_one(study, monkeypatch, hangs):
    monkeypatch.setattr(refresher, "OVERDUE_SECONDS", 0.2)
    mended = threading.Event()

    def ranker():
        if not mended.wait(None if hangs else 0):
            raise OSError("down")

    with site(study, ranker, requests_per_minute=0) as client:
        vote = {"battle": first_battle(client), **ANSWERS}
        assert client.post("/vote", data=vote, follow_redirects=False).status_code == 303
        page = client.get("/leaderboard")
        assert (page.status_code, page.headers["retry-after"]) == (503, "5")
        assert "is unavailable" in page.text
        mended.set()
        wait_until(lambda: client.get("/leaderboard.json").json().get("stale") is False, "results")
