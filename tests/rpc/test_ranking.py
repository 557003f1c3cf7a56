import re

import polars as pl
import pytest

from bafis.core.errors import InputError, UnavailableError
from bafis.core.ports import RankRequest
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import open_study
from bafis.rpc.calls import Refusal
from bafis.rpc.v1 import ranking_pb2 as proto
from bafis.rpc.v1.ranking_pb2_grpc import RankingServiceStub
from bafis.wiring import ranker
from bafis_arena.run import study_ranking
from bafis_ranking import vote_stream
from bafis_ranking.messages import read_ranking
from tests.rpc.serving import AUTHORISED, TOKEN, dead_address, refusal, some_votes

pytestmark = pytest.mark.slow

COUNTED = pl.DataFrame(
    {"winner": [*"abcca"], "loser": [*"bcaca"], "count": [30, 20, 5, 2, 1], "site": [*"xxyy", None]}
)


def both_ways(server, monkeypatch, request):
    here = ranker(Settings()).rank(request, Progress()).ranking
    monkeypatch.setenv("BAFIS_RANKING_URL", server.url)
    monkeypatch.setenv("BAFIS_TOKEN", TOKEN)
    before = len(server.endings())
    there = ranker(Settings()).rank(request, Progress()).ranking
    assert server.endings()[before:] == ["OK"]
    return here.model_dump_json(), there.model_dump_json()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": "occupation", "cluster": "occupation", "elo": False},
        {"bootstrap": 10, "seed": 7, "max_per_voter": 9, "without_voters": ["secret-3"]},
        {"votes": COUNTED, "by": "site"},
    ],
)
def test_the_service_gives_the_figures_of_this_process(ranking, voted_study, monkeypatch, options):
    here, there = both_ways(ranking, monkeypatch, RankRequest(voted_study, **options))
    assert here == there


def test_the_papers_votes_too(ranking, shared, tmp_path, monkeypatch):
    request = RankRequest(tmp_path, shared / "paper" / "arena_votes.json")
    here, there = both_ways(ranking, monkeypatch, request)
    assert here == there


def test_the_served_study_is_rated_as_bafis_rank_does(ranking, voted_study):
    answer = RankingServiceStub(ranking.channel).RateStudy(proto.RateStudyRequest(), **AUTHORISED)
    here = ranker(Settings()).rank(RankRequest(voted_study), Progress()).ranking
    assert read_ranking(answer.ranking).boards == here.boards


def test_the_leaderboard_never_falls_back_to_this_process(voted_study, monkeypatch):
    monkeypatch.setattr("bafis.rpc.client.OUTAGE_WAITS", ())
    with dead_address() as address, open_study(voted_study) as study:
        monkeypatch.setenv("BAFIS_RANKING_URL", f"grpc://{address}")
        with pytest.raises(UnavailableError, match=re.escape(address)):
            study_ranking(study, ranker(Settings()))


def test_a_wrong_option_is_still_the_users_error(ranking, voted_study, monkeypatch):
    monkeypatch.setenv("BAFIS_RANKING_URL", ranking.url)
    monkeypatch.setenv("BAFIS_TOKEN", TOKEN)
    with pytest.raises(InputError, match="A bootstrap takes"):
        ranker(Settings()).rank(RankRequest(voted_study, bootstrap=3), Progress())


def vote(**fields):
    given = {"model_a": "a", "model_b": "b", "outcome": 1, **fields}
    return proto.RateVotesRequest(votes=[proto.Vote(**given)])


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([], "no vote"),
        ([vote(count=0)], "no vote"),
        ([vote(model_b="a")], "against itself"),
        ([vote(), vote(model_b=" ")], "Vote 2 lacks a model"),
        ([vote(outcome=0)], "VOTE_OUTCOME_TIE"),
        ([vote(outcome=300)], "no outcome"),
        ([vote(count=2**32 - 1)], "too often"),
        ([vote(details={"outcome": "x"})], "can't be named"),
        ([vote(details={str(n): "x" for n in range(33)})], "more than 32"),
        ([vote(), some_votes(seed=1)], "after the first"),
        ([some_votes(seed=-1)], "negative"),
        ([some_votes(max_per_voter=1)], "no voters"),
    ],
)
def test_wrong_votes_are_refused_with_the_reason(ranking, messages, reason):
    code, details = refusal(RankingServiceStub(ranking.channel).RateVotes, iter(messages))
    assert (code, reason in details) == ("INVALID_ARGUMENT", True), details


def test_an_endless_stream_is_cut_off(monkeypatch):
    monkeypatch.setattr(vote_stream, "MAX_VOTES", 2_500)
    with pytest.raises(Refusal, match="limit of 2,500") as caught:
        vote_stream.read_requests(iter(some_votes, None))
    assert caught.value.code.name == "RESOURCE_EXHAUSTED"
