"""How often the 95% intervals and the rank ranges hold the truth, in simulated arenas."""

from dataclasses import dataclass, replace

import click
import numpy as np

from bafis.core.ranking import Board
from bafis_ranking.ratings import rank_votes
from benchmarks.simulated_votes import NEWCOMER, Arena, Truth, simulate_votes

PAPER = Arena(models=5, votes=459)
OPINIONATED = replace(PAPER, voters=30, taste=150)
FOUR_VOTERS = replace(PAPER, spread=0, voters=4, taste=50, unevenness=0)
ARENAS = {
    "the paper's size": PAPER,
    "small": replace(PAPER, votes=100),
    "tiny": replace(PAPER, votes=40),
    "equal models": replace(PAPER, spread=0),
    "far apart": replace(PAPER, spread=800),
    "position bias of 60": replace(PAPER, position_bias=60),
    "20 models": Arena(models=20, votes=2000),
    "opinionated": OPINIONATED,
    "opinionated, equal models": replace(OPINIONATED, spread=0),
    "opinionated, small": replace(OPINIONATED, votes=150, voters=15),
    "opinionated, few voters": replace(OPINIONATED, voters=6),
    "opinionated, a few cast most": replace(OPINIONATED, unevenness=2),
    "opinionated, large": replace(OPINIONATED, votes=5000, voters=200),
    "four voters, tastes of 50": FOUR_VOTERS,
    "four voters, tastes of 100": replace(FOUR_VOTERS, taste=100),
    "four uneven voters, tastes of 100": replace(FOUR_VOTERS, taste=100, unevenness=1),
    "three voters, tastes of 100": replace(FOUR_VOTERS, voters=3, taste=100),
    "two voters, tastes of 100": replace(FOUR_VOTERS, voters=2, taste=100),
    "a new model's one win": replace(PAPER, newcomer=1),
    "opinionated, a new model's one win": replace(OPINIONATED, newcomer=1),
}


@dataclass(frozen=True)
class Coverage:
    """Shares of the cases that held the truth. A figure that was not given counts as a miss."""

    ratings: float
    differences: float
    rank_ranges: float  # of runs in which every model's range held at once
    position_bias: float
    any_difference: float  # of runs in which that test rejected at 5%
    width: float  # the median interval of a rating, in points


def measure_coverage(
    arena: Arena, runs: int, *, bootstrap: int = 0, hide_voters: bool = False
) -> Coverage:
    scores = []
    for seed in range(runs):
        votes, truth = simulate_votes(arena, seed)
        if hide_voters:
            votes = votes.drop("voter")
        (board,) = rank_votes(votes, bootstrap=bootstrap, seed=seed, elo=False).boards
        scores.append(_score(board, truth))
    *shares, widths = np.transpose(scores)
    return Coverage(*np.mean(shares, axis=1).tolist(), width=float(np.median(widths)))  # type: ignore[misc]


def _score(board: Board, truth: Truth) -> tuple[float, ...]:
    real = truth.ratings
    level = 0.0
    if NEWCOMER in real:
        # One battle leaves the plain mean unknown, so both are laid on the battle-weighted one.
        misses = [row.rating - real[row.model] for row in board.ratings]
        level = float(np.average(misses, weights=[row.battles for row in board.ratings]))
    ratings = sum(row.low <= real[row.model] + level <= row.high for row in board.ratings)
    pairs = sum(row.low <= real[row.model] - real[row.opponent] <= row.high for row in board.pairs)
    # Equal models share their ranks, and a range must hold all that they share.
    ranks = sum(
        row.rank_low <= 1 + sum(other > real[row.model] for other in real.values())
        and row.rank_high >= sum(other >= real[row.model] for other in real.values())
        for row in board.ratings
    )
    side = board.position_bias
    return (
        ratings / len(real),
        pairs / (len(real) * (len(real) - 1) / 2),
        ranks == len(real),
        side is not None and side.low <= truth.position_bias <= side.high,
        board.p_any_difference is not None and board.p_any_difference < 0.05,
        float(np.median([row.high - row.low for row in board.ratings])),
    )


@click.command(help=__doc__)
@click.option("--runs", default=1000, type=click.IntRange(1), help="Arenas for each row.")
@click.option("--bootstrap", default=0, type=click.IntRange(0), help="Resamples; 0 is sandwich.")
def main(runs: int, bootstrap: int) -> None:
    method = f"a bootstrap of {bootstrap} resamples" if bootstrap else "sandwich intervals"
    print(f"{runs:,} runs a row, with {method}.\n")
    print(
        "| simulated arena | votes | voters | ratings | differences | all rank ranges "
        "| position bias | finds a difference | median width |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    rows = [(name, arena, False) for name, arena in ARENAS.items()]
    for name, arena, hide_voters in [*rows, ("opinionated, voters unknown", OPINIONATED, True)]:
        held = measure_coverage(arena, runs, bootstrap=bootstrap, hide_voters=hide_voters)
        print(
            f"| {name} | {arena.votes:,} | {arena.voters or ''} | {held.ratings:.1%} "
            f"| {held.differences:.1%} | {held.rank_ranges:.1%} | {held.position_bias:.1%} "
            f"| {held.any_difference:.1%} | {held.width:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
