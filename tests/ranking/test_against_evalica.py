import evalica
import numpy as np
import polars as pl
import pytest

from bafis_ranking.ratings import rank_votes
from benchmarks.ranking import evalica_arguments, evalica_ratings
from benchmarks.simulated_votes import Arena, simulate_votes

pytestmark = pytest.mark.slow

tournaments = pytest.mark.parametrize("seed", range(8))


def tournament(seed):
    """Random in size and kind, with some pairs meeting far more often than others."""
    rng = np.random.default_rng(seed)
    models = int(rng.integers(2, 25))
    arena = Arena(
        models=models,
        votes=int(rng.integers(100, 300)) * models,
        spread=rng.uniform(0, 600),
        draws=rng.choice([0, 0.2, 0.5]),
        position_bias=rng.uniform(-80, 80),
        voters=int(rng.choice([0, 40])),
        taste=100,
    )
    votes, _ = simulate_votes(arena, seed)
    shown = dict(zip(arena.names, rng.uniform(0.3, 1, models), strict=True))
    chance = votes["model_a"].replace_strict(shown) * votes["model_b"].replace_strict(shown)
    return votes.filter(chance.to_numpy() > rng.random(len(votes)))


def figures(votes, field):
    (board,) = rank_votes(votes).boards
    return {row.model: getattr(row, field) for row in board.ratings}


def swap_sides(votes, rows):
    swapped = {
        "model_a": pl.col("model_b"),
        "model_b": pl.col("model_a"),
        "outcome": pl.col("outcome").replace({0: 1, 1: 0}),
    }
    return votes.with_columns(
        pl.when(pl.Series(rows)).then(other).otherwise(name).alias(name)
        for name, other in swapped.items()
    )


def assert_same_fit(votes, changed):
    for field in ("rating", "error", "low", "high"):
        assert figures(changed, field) == pytest.approx(figures(votes, field), abs=1e-6), field


@tournaments
def test_bradley_terry_agrees_with_evalica(seed):
    votes = tournament(seed)
    theirs = evalica.bradley_terry(*evalica_arguments(votes), tolerance=1e-10, limit=10_000)
    assert figures(votes, "rating") == pytest.approx(evalica_ratings(theirs), abs=0.01)


@tournaments
def test_elo_agrees_with_evalica(seed):
    votes = tournament(seed)
    theirs = evalica.elo(*evalica_arguments(votes), initial=1000, base=10, scale=400, k=4)
    assert figures(votes, "elo") == pytest.approx(dict(theirs.scores), abs=1e-6)


@tournaments
def test_row_order_moves_elo_but_not_bradley_terry(seed):
    votes = tournament(seed)
    shuffled = votes.sample(fraction=1, shuffle=True, seed=seed)
    assert_same_fit(votes, shuffled)
    assert figures(shuffled, "elo") != pytest.approx(figures(votes, "elo"), abs=0.01)


@tournaments
def test_swapping_sides_leaves_bradley_terry_unchanged(seed):
    votes = tournament(seed)
    assert_same_fit(votes, swap_sides(votes, np.random.default_rng(seed).random(len(votes)) < 0.5))
