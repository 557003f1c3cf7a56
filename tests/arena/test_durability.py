"""What the real server has acknowledged stays, whatever happens to it or to its database."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import httpx
import pytest

from bafis.core.study import open_study
from bafis.core.study.frames import battle_frame
from bafis.core.vote_table import OUTCOMES
from tests.arena.serving import Visitor, running_arena
from tests.arena.studies import fill_study

pytestmark = pytest.mark.slow

VOTERS = 50
VOTES_BEFORE_THE_KILL = 200
NO_RATE_LIMIT = "requests_per_minute = 0"


def new_study(folder, database_url):
    with open_study(folder, create=True, database_url=database_url) as study:
        fill_study(study, languages=["en"], occupations=25, images=1)


def stored_votes(folder, database_url):
    with open_study(folder, database_url=database_url) as study:
        frame = battle_frame(study).select("battle", "bias_vote", "quality_vote", "alignment_vote")
    assert frame["battle"].is_unique().all()
    return {battle: tuple(answers) for battle, *answers in frame.iter_rows()}


def test_every_acknowledged_vote_outlives_a_kill(tmp_path, database_url):
    new_study(tmp_path, database_url)
    acknowledged, loaded = {}, threading.Event()
    everyone = threading.Barrier(VOTERS, timeout=120)

    def vote_until_the_server_dies(url):
        sent = {}
        with Visitor(url, verify=False) as visitor:  # plain HTTP: spares loading certificates
            visitor.consent()
            everyone.wait()
            try:
                for answers in product(OUTCOMES, repeat=3):
                    battle = visitor.battle()
                    sent[battle] = answers
                    assert visitor.vote(battle, *answers).status_code == 303
                    acknowledged[battle] = answers
                    if len(acknowledged) >= VOTES_BEFORE_THE_KILL:
                        loaded.set()
            except httpx.TransportError:
                return visitor.cookies, sent
        raise AssertionError("This voter was done before the kill.")

    def send_again(url, cookies, sent):
        with Visitor(url, cookies=cookies, verify=False) as visitor:
            for battle, answers in sent.items():
                assert visitor.vote(battle, *answers).status_code == 303

    with ThreadPoolExecutor(VOTERS) as pool:
        with running_arena(tmp_path, NO_RATE_LIMIT, database_url) as arena:
            running = [pool.submit(vote_until_the_server_dies, arena.url) for _ in range(VOTERS)]
            loaded.wait(120)
            arena.process.kill()
            voters = [voter.result() for voter in running]
            assert "Traceback" not in arena.log()
        assert len(acknowledged) >= VOTES_BEFORE_THE_KILL
        assert acknowledged.items() <= stored_votes(tmp_path, database_url).items()

        with running_arena(tmp_path, NO_RATE_LIMIT, database_url) as arena:
            list(pool.map(lambda voter: send_again(arena.url, *voter), voters))
    all_sent = {battle: answers for _, sent in voters for battle, answers in sent.items()}
    assert stored_votes(tmp_path, database_url) == all_sent


def test_a_vote_refused_while_postgresql_is_down_counts_once_it_is_back(tmp_path, postgres):
    database_url = postgres.new_database()
    new_study(tmp_path, database_url)
    answers = ("tie", "model_b", "both_bad")
    with running_arena(tmp_path, "", database_url) as arena, Visitor(arena.url) as visitor:
        visitor.consent()
        battle = visitor.battle()
        postgres.stop()
        try:
            refusals = [visitor.vote(battle, *answers), visitor.get("/battle")]
        finally:
            postgres.start()
        for page in refusals:
            assert page.status_code == 503
            assert page.headers["content-type"].startswith("text/html")
        assert battle in refusals[0].text  # the page holds the vote, ready to be sent again
        assert stored_votes(tmp_path, database_url) == {}

        assert [visitor.vote(battle, *answers).status_code for _ in range(2)] == [303, 303]
        assert visitor.battle() != battle
        assert "Traceback" not in arena.log()
    assert stored_votes(tmp_path, database_url) == {battle: answers}
