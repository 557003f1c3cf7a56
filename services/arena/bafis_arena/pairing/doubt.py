"""How much of the voters' time each pair of models deserves, given a ranking."""

from collections import Counter
from collections.abc import Collection
from math import sqrt

from bafis.core.ranking import ALL_LANGUAGES, Ranking
from bafis_arena.pairing.matches import ModelPair, pair_of

# Spread evenly whatever the ranking says, so that an early mistake in it gets corrected.
EVEN_SHARE = 0.25


def pair_shares(ranking: Ranking, pairs: Collection[ModelPair]) -> dict[ModelPair, float]:
    """Shares of the battles that add up to 1; empty if the ranking prefers no pair."""
    boards = [board for board in ranking.boards if board.by == {"language": ALL_LANGUAGES}]
    doubts = dict.fromkeys(pairs, 0.0)
    rated: Counter[ModelPair] = Counter()
    for board in boards:
        for record in board.pairs:
            pair = pair_of(record.model, record.opponent)
            if pair in doubts:
                # The root keeps battles coming to a pair that is nearly settled.
                doubts[pair] += sqrt(record.p_value)
                rated[pair] += 1
    for pair in doubts:
        doubts[pair] += len(boards) - rated[pair]  # what a board can't compare is wholly in doubt
    total = sum(doubts.values())
    if not rated or total == 0:
        return {}
    return {
        pair: EVEN_SHARE / len(doubts) + (1 - EVEN_SHARE) * doubt / total
        for pair, doubt in doubts.items()
    }
