"""A few of the simulations of benchmarks/corrected_coverage.py, and the reference library."""

import numpy as np
import polars as pl
import pytest

from benchmarks.corrected_coverage import FEMALE, Scenario, coverage, simulate, whole_image_coverage
from tests.metrics.corrected.checks import corrected

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("portraits", 60, occupations=75),
        Scenario("crowds", 60, occupations=75, crowds=True, unclear=0.2),
    ],
    ids=lambda scenario: scenario.name,
)
def test_corrected_intervals_cover_the_truth_that_raw_ones_miss(scenario):
    found = coverage(scenario, studies=400)
    assert found["given"] == 1
    assert found["raw"] < 0.1
    assert min(found["corrected"], found["confusion"]) >= 0.92
    assert abs(found["bias"]) < 0.01
    assert found["width"] < 0.25  # the checker's labels alone give 0.26


def test_whole_images_are_covered_though_the_judge_errs_more_without_a_face():
    found = whole_image_coverage(75, studies=250, occupations=75, images=10)
    assert found["raw"] < 0.1
    assert min(found["corrected"], found["people"]) >= 0.92


def test_generalising_covers_occupations_that_were_not_drawn():
    scenario = Scenario("few occupations", 100, occupations=10, images=20, generalise=True)
    assert coverage(scenario, studies=300)["corrected"] >= 0.92


@pytest.mark.parametrize(("checked", "margin"), [(100, 0.012), (1000, 0.001)])
def test_independent_faces_give_the_figures_of_ppi_python(checked, margin):
    from ppi_py import ppi_mean_ci

    scenario = Scenario("portraits", checked, images=28)
    faces, truth = simulate(scenario, 1, np.random.default_rng(1))
    is_checked = pl.col("sample").is_in(truth["sample"].to_list())
    seen, said, others = (
        frame.select(FEMALE.cast(pl.Float64)).to_series().to_numpy()
        for frame in (truth, faces.filter(is_checked), faces.remove(is_checked))
    )
    (low,), (high,) = ppi_mean_ci(seen, said, others, alpha=0.05)
    rows = corrected(faces, truth).results.filter(measure="share_corrected", value="female")
    ours = rows.row(0, named=True)
    assert ours["estimate"] == pytest.approx((low + high) / 2, abs=1e-9)
    assert low - margin < ours["low"] <= low
    assert high <= ours["high"] < high + margin
