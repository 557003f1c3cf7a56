"""Seeded and brief; `python -m benchmarks.ranking_coverage` has more arenas and more runs."""

from dataclasses import replace

import pytest

from bafis_ranking.ratings import rank_votes
from benchmarks.ranking_coverage import ARENAS, OPINIONATED, PAPER, measure_coverage
from benchmarks.simulated_votes import simulate_votes

pytestmark = pytest.mark.slow

LEAST = 0.92


@pytest.mark.parametrize(("runs", "bootstrap"), [(100, 0), (80, 20)], ids=["sandwich", "bootstrap"])
@pytest.mark.parametrize("name", ["the paper's size", "small", "opinionated", "opinionated, small"])
def test_intervals_and_rank_ranges_hold_the_simulated_truth(name, runs, bootstrap):
    held = measure_coverage(ARENAS[name], runs, bootstrap=bootstrap)
    assert min(held.ratings, held.differences, held.rank_ranges) >= LEAST, held


# Rank ranges are hardest to get right where no model is better than another.
@pytest.mark.parametrize("arena", [PAPER, OPINIONATED], ids=["alike", "opinionated"])
def test_equal_models_are_seldom_told_apart_though_the_left_side_is_favoured(arena):
    held = measure_coverage(replace(arena, spread=0, position_bias=60), 200)
    assert min(held.rank_ranges, held.position_bias, 1 - held.any_difference) >= LEAST, held


@pytest.mark.parametrize(
    "name", ["four voters, tastes of 50", "four voters, tastes of 100", "a new model's one win"]
)
def test_few_voters_and_new_models_keep_their_coverage(name):
    held = measure_coverage(ARENAS[name], 150)
    assert min(held.ratings, held.differences, held.rank_ranges) >= 0.93, held


def test_opinionated_voters_defeat_intervals_that_are_not_clustered():
    assert measure_coverage(OPINIONATED, 50, hide_voters=True).ratings < 0.85


def test_intervals_are_no_wider_than_they_need_be():
    held = measure_coverage(PAPER, 100)
    assert held.ratings < 0.98
    assert held.any_difference > 0.95


@pytest.mark.parametrize("planted", [-80, 0, 40])
def test_many_votes_recover_the_ratings_and_the_position_bias(planted):
    votes, truth = simulate_votes(replace(PAPER, votes=200_000, position_bias=planted), seed=0)
    (board,) = rank_votes(votes, elo=False).boards
    assert {row.model: row.rating for row in board.ratings} == pytest.approx(truth.ratings, abs=4)
    assert board.position_bias.estimate == pytest.approx(planted, abs=3)
