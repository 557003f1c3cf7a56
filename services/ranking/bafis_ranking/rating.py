"""Rates votes that have been read: the step that runs here or in the ranking service."""

from collections.abc import Callable

from bafis.core.ports import RatingOptions
from bafis.core.ranking import Ranking
from bafis_ranking.ratings import rank_votes
from bafis_ranking.votes.reader import Votes


def rate(
    votes: Votes, options: RatingOptions, checkpoint: Callable[[], None] = lambda: None
) -> Ranking:
    ranking = rank_votes(
        votes.frame,
        by=options.by,
        cluster=options.cluster,
        bootstrap=options.bootstrap,
        seed=options.seed,
        max_per_voter=options.max_per_voter,
        without_voters=options.without_voters,
        elo=options.elo,
        left_out=votes.left_out,
        checkpoint=checkpoint,
    )
    return amended(ranking, votes)


def amended(ranking: Ranking, votes: Votes) -> Ranking:
    """With what only the reader of the votes knows."""
    boards, warnings = ranking.boards, [*votes.warnings, *ranking.warnings]
    if not votes.sides_known:
        boards = [board.model_copy(update={"position_bias": None}) for board in boards]
    changes = {"boards": boards, "warnings": warnings, "simulated": votes.simulated}
    return ranking.model_copy(update=changes)
