"""Two arenas as a cluster runs them: on one PostgreSQL and S3, each in an empty folder."""

import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest

from bafis.core.study import open_study
from tests.arena.serving import Visitor
from tests.arena.studies import MODELS, fill_study
from tests.core.operations.probes import metric, probe
from tests.servers.processes import Process
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow

PUBLIC_URL = "https://arena.example.org"
ADDRESS = "192.0.2.77"
INGRESS = {"Host": "arena.example.org", "X-Forwarded-Proto": "https", "X-Forwarded-For": ADDRESS}
DRAIN_SECONDS = 2


class Replica(Process):
    def __init__(self, env):
        super().__init__("arena", "--port", 0, "--ops-port", 0, env=env)

    def wait_until_ready(self):
        log = self.wait_for_log("The arena is at")
        self.url = re.search(r"The arena is at (\S+)", log)[1]
        self.ops = int(re.search(r"are on port (\d+)", log)[1])
        wait_until(lambda: probe(self.ops, "/readyz").is_success, "readiness")

    def refused(self, reason):
        return metric(self.ops, "bafis_arena_votes_refused_total", reason=reason)

    def visitor(self, cookie=None):
        """Comes through an ingress. httpx would not send a Secure cookie over http by itself."""
        visitor = Visitor(self.url, headers=INGRESS | {"Origin": PUBLIC_URL}, verify=False)
        visitor.headers["Cookie"] = cookie or visitor.consent().headers["set-cookie"].split(";")[0]
        return closing(visitor)


@pytest.fixture(scope="module")
def cluster(postgres, s3, tmp_path_factory):
    """The second replica's ranking service accepts connections and never answers."""
    env = s3.new_bucket() | {"BAFIS_DATABASE_URL": postgres.new_database()}
    env |= {"BAFIS_ARENA_PUBLIC_URL": PUBLIC_URL, "BAFIS_ARENA_TRUSTED_PROXIES": "127.0.0.0/8, ::1"}
    with ExitStack() as stack:
        mute = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        unranked = {"BAFIS_RANKING_URL": f"grpc://127.0.0.1:{mute.getsockname()[1]}"}
        first = stack.enter_context(Replica(env | {"BAFIS_ARENA_DRAIN_SECONDS": DRAIN_SECONDS}))
        second = stack.enter_context(Replica(env | unranked))
        first.wait_until_ready()
        second.wait_until_ready()
        with first.visitor() as visitor:
            empty = SimpleNamespace(
                page=visitor.get("/battle"),
                votes=metric(first.ops, "bafis_arena_votes_total"),
                outages=first.refused("database_down"),
            )
        with pytest.MonkeyPatch.context() as patch:
            for name, value in env.items():
                patch.setenv(name, value)
            with open_study(tmp_path_factory.mktemp("scratch")) as study:
                fill_study(study, models=MODELS[:2], languages=["en"], occupations=4, images=2)
        for replica in (first, second):
            with replica.visitor() as visitor:
                wait_until(lambda v=visitor: 'name="battle"' in v.get("/battle").text, "battles")
        yield SimpleNamespace(first=first, second=second, empty=empty, env=env)


def test_before_there_are_images_it_is_ready_and_says_so(cluster):
    assert cluster.empty.page.status_code == 200
    assert "nothing to compare yet" in cluster.empty.page.text
    assert cluster.empty.votes == cluster.empty.outages == 0


def test_replicas_share_voters_and_battles_and_count_what_they_take(cluster):
    first, second = cluster.first, cluster.second
    taken = metric(second.ops, "bafis_arena_votes_total")
    with first.visitor() as here, second.visitor(here.headers["Cookie"]) as there:
        assert "Secure" in here.consent().headers["set-cookie"]
        battle = here.battle()
        assert there.battle() == battle
        image = f"/images/{battle}/a/0"
        assert there.get(image).raise_for_status().content == here.get(image).content
        assert there.vote(battle).status_code == here.vote(battle).status_code == 303
        assert here.battle() != battle

        assert here.vote("no-such-battle").status_code == 404
        assert here.vote(here.battle(), bias="").status_code == 422
        assert here.vote("x" * 20_000).status_code == 413
        assert here.post("/vote", headers={"Origin": "https://example.com"}).status_code == 403
        assert here.post("/vote", headers={"Cookie": ""}).status_code == 403
        wait_until(lambda: here.get("/leaderboard.json").json().get("votes"), "the leaderboard")
    assert metric(second.ops, "bafis_arena_votes_total") == taken + 1
    reasons = ("repeated", "unknown_battle", "incomplete", "too_large", "cross_site", "no_consent")
    assert {reason: first.refused(reason) for reason in reasons} == dict.fromkeys(reasons, 1)
    assert metric(first.ops, "bafis_arena_request_seconds_count", route="/vote") >= len(reasons)


def test_an_image_store_that_hangs_holds_up_no_vote(cluster, s3):
    with cluster.first.visitor() as visitor, ThreadPoolExecutor(60) as pool:
        battle = visitor.battle()
        for kept in cluster.first.folder.rglob("renditions/*/*/*"):
            kept.unlink()
        s3.process.send_signal(signal.SIGSTOP)
        try:
            images = [pool.submit(visitor.get, f"/images/{battle}/b/0") for _ in range(60)]
            for _ in range(3):  # by the last, the images' requests have surely arrived
                assert visitor.vote(visitor.battle()).status_code == 303
            assert not any(image.done() for image in images)
        finally:
            s3.process.send_signal(signal.SIGCONT)
        assert {image.result().status_code for image in images} == {200}


def test_an_image_store_that_is_down_gives_503_and_loses_nothing(cluster, s3):
    with cluster.first.visitor() as visitor:
        battle = visitor.battle()
        kept, fresh = (f"/images/{battle}/{side}/0" for side in "ab")
        for rendition in cluster.first.folder.rglob("renditions/*/*/*"):
            rendition.unlink()
        visitor.get(kept).raise_for_status()
        s3.kill()
        try:
            refusal = visitor.get(fresh)
            assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "5")
            assert "reach its images" in refusal.text
            assert visitor.get(kept).is_success
            assert probe(cluster.first.ops, "/readyz").is_success
        finally:
            s3.start()
        wait_until(lambda: visitor.get(fresh).is_success, "the image")


def test_without_the_database_it_lives_is_not_ready_and_recovers(cluster, postgres):
    replica = cluster.first
    with replica.visitor() as visitor:
        battle = visitor.battle()
        postgres.stop()
        try:
            assert visitor.vote(battle).status_code == 503
            wait_until(lambda: probe(replica.ops, "/readyz").text.startswith("database:"), "503")
            assert probe(replica.ops, "/livez").is_success
        finally:
            postgres.start()
        assert visitor.vote(battle).status_code == 303
    assert replica.refused("database_down") == 1
    wait_until(lambda: probe(replica.ops, "/readyz").is_success, "readiness")


def test_votes_are_taken_while_the_ranking_service_hangs(cluster):
    replica = cluster.second
    with replica.visitor() as visitor:
        assert visitor.vote(visitor.battle()).status_code == 303
        wait_until(lambda: metric(replica.ops, "bafis_arena_leaderboard_stale"), "staleness")
        assert re.search("is unavailable|be updated", visitor.get("/leaderboard").text)
        assert visitor.vote(visitor.battle()).status_code == 303
    assert probe(replica.ops, "/readyz").is_success


def test_sigterm_drains_ends_well_and_leaves_a_clean_log(cluster):
    replica = cluster.first
    with replica.visitor() as visitor:
        body = f"battle={visitor.battle()}&bias=tie&quality=tie&alignment=tie".encode()

        def is_listening():
            try:
                return probe(visitor.base_url.port, "/healthz").is_success
            except httpx.TransportError:
                return False

        def slow_body():
            yield body[:10]
            replica.ask_to_stop()
            cluster.second.ask_to_stop()
            wait_until(lambda: probe(replica.ops, "/readyz").text == "draining\n", "the drain")
            assert is_listening()
            wait_until(lambda: not is_listening(), "the port to close")
            yield body[10:]

        form = {"Content-Type": "application/x-www-form-urlencoded"}
        answer = visitor.post("/vote", content=slow_body(), headers=form)
        assert answer.headers["location"].startswith("/battle?after=")
    for replica in (cluster.first, cluster.second):
        assert replica.wait() == 0
        assert {json.loads(line)["service"] for line in replica.log().splitlines()} == {"arena"}
        assert ADDRESS not in replica.log()
        assert cluster.env["AWS_SECRET_ACCESS_KEY"] not in replica.log()


def test_a_wrong_variable_is_named_in_the_log(bafis):
    env = {"BAFIS_ARENA_TRUSTED_PROXIES": "the ingress"}
    line = json.loads(bafis("arena", "--ops-port", 0, env=env, status=2).stderr)
    assert line["level"] == "error"
    assert line["message"].startswith("BAFIS_ARENA_TRUSTED_PROXIES: ")
