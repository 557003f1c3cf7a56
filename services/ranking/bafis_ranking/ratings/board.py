"""One leaderboard: its pools, its method and what a reader should know of it."""

import numpy as np

from bafis.core.ranking import Board
from bafis_ranking.ratings import sentences
from bafis_ranking.ratings.battles import Battles
from bafis_ranking.ratings.bradley_terry import linked_sets
from bafis_ranking.ratings.pool import Options, rate_pool
from bafis_ranking.ratings.position import position_bias
from bafis_ranking.ratings.uncertainty import clusters_of


def build_board(
    battles: Battles, criterion: str, by: dict[str, str], cluster: str, options: Options
) -> Board:
    pools = [rate_pool(part, number, options) for number, part in enumerate(_split(battles))]
    pairs = [pair for pool in pools for pair in pool.pairs]
    p_any_difference = min(1.0, len(pairs) * min(pool.smallest_p for pool in pools))
    position = position_bias(battles)
    method = "Bradley-Terry"
    if any(pool.with_prior for pool in pools):
        method += " with a weak prior"
    method += (
        f", bootstrap intervals ({options.bootstrap:,} rounds, seed {options.seed})"
        if options.bootstrap
        else ", sandwich intervals"
    )
    if any(clusters_of(pool.battles) is not None for pool in pools):
        method += f" clustered by {cluster}"
    return Board(
        criterion=criterion,
        by=by,
        battles=round(battles.tally.sum()),
        ratings=[rating for pool in pools for rating in pool.ratings],
        pairs=pairs,
        position_bias=position,
        p_any_difference=p_any_difference,
        method=method,
        notes=sentences.notes(pools, cluster),
        findings=sentences.findings(pools, sentences.topic(criterion, by), position),
    )


def _split(battles: Battles) -> list[Battles]:
    """The battles of each pool, the one with the most models first."""
    pool_of = linked_sets(battles.tally, "weak")
    if pool_of.max() == 0:
        return [battles]
    row_pool = pool_of[battles.left]
    parts = [battles.take(np.flatnonzero(row_pool == pool)) for pool in np.unique(pool_of)]
    return sorted(parts, key=lambda part: (-len(part.models), -part.tally.sum()))
