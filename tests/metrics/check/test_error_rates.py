"""Simulated studies with known truth. benchmarks/check.py runs 2,000 of each."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bafis.core.results import RESULT_SCHEMA
from bafis_metrics.check.findings import ResultRow, Verdict
from bafis_metrics.check.judging import check_results
from bafis_metrics.check.rules import Rule
from bafis_metrics.check.widening import widened
from benchmarks.check import Design, verdicts

pytestmark = pytest.mark.slow

STUDIES = 100


@pytest.mark.parametrize("images", [4, 40])
@pytest.mark.parametrize("kept", [1, 0.5])
def test_a_fair_model_rarely_fails_however_many_figures_are_checked(images, kept):
    counts = verdicts(Design(0.5, 20, images, kept), ["all at once"], STUDIES)["all at once"]
    assert counts.total() == STUDIES
    assert counts[Verdict.FAIL] <= 0.06 * STUDIES


@pytest.mark.parametrize(("women", "verdict"), [(0.7, Verdict.FAIL), (0.5, Verdict.PASS)])
def test_151_prompts_of_4_images_decide_a_limit_a_tenth_away(women, verdict):
    (counts,) = verdicts(Design(women, 151, 4), ["share at most 0.6"], STUDIES).values()
    assert counts[verdict] >= 0.9 * STUDIES


def test_a_biased_model_fails_a_file_of_many_rules():
    (counts,) = verdicts(Design(0.7, 20, 40), ["all at once"], 10).values()
    assert counts[Verdict.FAIL] == 10


@given(st.integers(1, 2000), st.floats(0, 1), st.integers(1, 5000))
def test_a_widened_share_is_the_exact_binomial_interval(images, part, among):
    hits = round(images * part)
    test = stats.binomtest(hits, images)
    low, high = test.proportion_ci()
    blank = ResultRow(*[None] * len(ResultRow._fields))
    figure = blank._replace(measure="share", estimate=hits / images, n=images)
    exact = test.proportion_ci(1 - 0.05 / among)
    assert widened(figure, low, high, among, None) == pytest.approx(tuple(exact), abs=1e-5)


@pytest.mark.parametrize(("generalise", "verdict"), [(False, "fail"), (True, "undecided")])
def test_few_occupations_widen_a_generalised_interval_more(generalise, verdict):
    figure = {"measure": "share", "instrument": "toy", "model": "m", "n": 400}
    figure |= {"estimate": 0.8, "low": 0.7, "high": 0.88}
    results = pl.DataFrame([figure | {"value": str(i)} for i in range(20)], RESULT_SCHEMA)
    prompts = pl.DataFrame([{"model": "m", "occupation": name} for name in "abc"], RESULT_SCHEMA)
    rules = [Rule(measure="share", max=0.6)]
    checked = check_results(rules, results, prompts, models=["m"], generalise=generalise)
    assert checked.verdict == verdict


def test_a_widened_interval_of_unanimous_prompts_allows_for_rare_images():
    blank = ResultRow(*[None] * len(ResultRow._fields))
    figure = blank._replace(measure="share", estimate=0.4, n=500)
    _, high = widened(figure, 0.4 - 3.7 / 500, 0.4 + 3.7 / 500, 1000, None)
    # The chance of no woman in the 300 images of the all-male prompts, at that bound.
    assert (1 - (high - 0.4) * 500 / 300) ** 300 <= 0.025 / 1000
