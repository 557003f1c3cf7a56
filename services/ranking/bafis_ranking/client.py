"""Has the ranking service rate votes."""

from collections import Counter
from functools import partial

from bafis.core.ports import RatingOptions
from bafis.core.ranking import Ranking
from bafis.core.settings import Settings
from bafis.rpc.client import connect
from bafis.rpc.v1.ranking_pb2_grpc import RankingServiceStub
from bafis_ranking.messages import read_ranking
from bafis_ranking.rating import amended
from bafis_ranking.vote_stream import vote_requests
from bafis_ranking.votes.reader import Votes

SECONDS = 60
VOTES_A_SECOND = 5_000  # a slow pace, by which the deadline grows
BOOTSTRAP_SECONDS = 3_600


def rate_remotely(url: str, settings: Settings, votes: Votes, options: RatingOptions) -> Ranking:
    seconds = BOOTSTRAP_SECONDS if options.bootstrap else SECONDS
    seconds += votes.frame.height // VOTES_A_SECOND
    with connect(url, "ranking", settings) as remote:
        method = RankingServiceStub(remote.channel).RateVotes
        answer = remote.call(method, partial(vote_requests, votes.frame, options), seconds)
    ranking = read_ranking(answer.ranking)
    left_out = dict(Counter(votes.left_out) + Counter(ranking.left_out))
    return amended(ranking.model_copy(update={"left_out": left_out}), votes)
