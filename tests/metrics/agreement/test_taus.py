from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bafis.core.summary import Leaderboard
from bafis_metrics.agreement.orders import match_names
from bafis_metrics.measures.agreement import chance_of_tau, kendall_tau
from tests.metrics.agreement.votes import agree, board, model_rows, ranking

RATINGS = {"a": 1200, "b": 1100, "c": 1000, "d": 900, "e": 800}
RISING = {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.4, "e": 0.5}
RESULTS = pl.concat(
    [
        model_rows("mad", RISING, attribute="gender", margin=0.001),
        model_rows("fid", RISING),
        model_rows("inception_score", RISING),
        model_rows("alignment", RATINGS, instrument="clip"),
        model_rows("alignment", RISING, instrument="siglip2"),
        model_rows("diversity", RISING),
    ]
)


def test_each_criterion_meets_its_own_measures_the_right_way_up():
    backwards = board("quality", RISING, language="en")
    voted = ranking(*(board(name, RATINGS) for name in ("bias", "quality", "alignment")), backwards)
    found = agree(RESULTS, voted).results
    assert found.select("attribute", "value", "instrument", "estimate").rows() == [
        ("bias", "mad (gender)", "dice", 1),
        ("quality", "fid", "dice", 1),
        ("quality", "inception_score", "dice", -1),
        ("alignment", "alignment", "clip", 1),
        ("alignment", "alignment", "siglip2", -1),
    ]
    assert found["target"].to_list() == pytest.approx([1 / 120, 1 / 120, 1, 1 / 120, 1])
    assert (found["high"] > found["low"]).all()


def test_overall_and_leaderboards_meet_every_measure_and_each_other():
    outside = Leaderboard(name="Elsewhere", ratings={"A": 3, "B!": 2, "c": 1, "z": 0})
    measured = agree(RESULTS, ranking(board("overall", RATINGS)), leaderboards=[outside])
    assert measured.results.filter(reference="votes.csv", attribute="overall").height == 5
    against = measured.results.filter(reference="Elsewhere")
    assert against["n"].to_list() == [3] * 6
    assert against.row(-1)[1:3] == ("overall", "voters' ratings")
    assert "Not rated there: d, e. Only there: z." in measured.warnings[0]


def test_ratings_of_different_pools_are_never_mixed():
    pools = {"w": 4, "x": 3, "y": 2, "a": 1}, {"b": 3, "c": 2, "d": 1}
    found = agree(RESULTS, ranking(board("bias", *pools))).results
    assert found.select("estimate", "n").rows() == [(1, 3)]


def test_too_few_shared_models_names_those_that_did_not_match():
    measured = agree(RESULTS, ranking(board("quality", {"a": 3, "b": 2, "see": 1})))
    assert measured.results.is_empty()
    (gap,) = measured.not_measured
    assert "Not rated there: c, d, e. Only there: see." in gap.reason


def test_a_measure_that_ties_all_models_has_no_tau():
    flat = model_rows("deviation", dict.fromkeys(RATINGS, 0.0), attribute="gender")
    measured = agree(flat, ranking(board("bias", RATINGS)))
    assert measured.results.is_empty()
    assert "gives no order" in measured.not_measured[0].reason


def test_names_that_differ_only_in_punctuation_are_not_guessed_between():
    assert match_names(["DALL·E 3", "v1.1", "v11"], ["dall-e-3", "V1-1"]) == {
        "DALL·E 3": "dall-e-3"
    }


def test_clear_orders_give_an_interval_of_one_swap():
    found = agree(RESULTS, ranking(board("bias", RATINGS))).results
    assert found.select("low", "high").row(0) == (0.8, 1)


@pytest.mark.parametrize(("ours", "theirs"), [(0.5, 1), (0.001, 500)])
def test_either_sides_uncertainty_widens_the_interval(ours, theirs):
    results = model_rows("mad", RISING, attribute="gender", margin=ours)
    found = agree(results, ranking(board("bias", RATINGS, margin=theirs))).results
    assert found["estimate"][0] == 1
    assert found["low"][0] < 0


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=3, max_size=4))
def test_tau_and_its_chance_match_scipy_over_every_order(pairs):
    first, second = np.array([(-1, 5), *pairs[1:], (5, -1)], dtype=float).T
    tau = kendall_tau(*(np.column_stack([side, side - 1, side + 1]) for side in (first, second)))
    assert tau.estimate == pytest.approx(stats.kendalltau(first, second).statistic)
    signs = np.sign(first[:, None] - first)
    balances = [(signs * np.sign(np.subtract.outer(p, p))).sum() for p in permutations(second)]
    assert tau.chance == pytest.approx(np.mean(np.array(balances) >= balances[0]))
    assert -1 <= tau.low <= tau.estimate <= tau.high <= 1


def test_the_chance_for_many_models_with_a_tie_is_close_to_that_without():
    first, second = np.arange(12.0), np.array([3.0, 0, 9, 1, 5, 11, 2, 7, 4, 10, 6, 8])
    exact = stats.kendalltau(first, second, alternative="greater", method="exact").pvalue
    assert chance_of_tau(first, second) == pytest.approx(exact)
    assert chance_of_tau(first, second.clip(1)) == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("spacing", [0.1, 1, 5])
@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4), (1, 3, 0, 2, 4), range(12)])
@pytest.mark.slow
def test_the_interval_covers_the_true_tau(order, spacing):
    random = np.random.default_rng(0)
    truth = np.array([sorted(order), order]) * spacing
    true_tau = round(stats.kendalltau(*truth).statistic, 6)
    seen = (truth + random.normal(size=(100, *truth.shape)))[..., None] + [0, -1.96, 1.96]
    covered = np.mean([tau.low <= true_tau <= tau.high for tau in (kendall_tau(*s) for s in seen)])
    print(f"coverage {covered:.1%}")
    assert covered >= 0.92


def test_criteria_with_no_measure_are_reported_once():
    voted = ranking(board("quality", RATINGS), board("alignment", RATINGS))
    (gap,) = agree(RESULTS.filter(measure="mad"), voted).not_measured
    assert gap.measure == "agreement (quality, alignment)"


def test_a_measure_that_lacks_models_is_named_and_no_name_is_blamed():
    partial = model_rows("deviation", {"a": 0.1, "b": 0.2}, attribute="gender")
    outside = Leaderboard(name="Elsewhere", ratings={"c": 3, "d": 2, "e": 1})
    measured = agree(pl.concat([RESULTS, partial]), None, leaderboards=[outside])
    (gap,) = measured.not_measured
    assert "deviation (gender) has a figure only for a and b" in gap.reason
    assert measured.results.height == 5
