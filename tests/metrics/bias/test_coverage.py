"""A few of the simulations of benchmarks/bias_coverage.py."""

import numpy as np
import polars as pl
import pytest

from bafis_metrics.intervals import Z
from bafis_metrics.measures.bias import measure_bias
from benchmarks.bias_coverage import MEASURES, Scenario, coverage
from benchmarks.simulated_faces import expected_mad, gender_truth, polarised_truths, simulate_faces
from tests.metrics.bias.studies import answers, figure, select, study


@pytest.mark.parametrize("generalise", [False, True])
@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("fair", 10, 4),
        Scenario("55% women", 10, 4, crowds=True),
        Scenario("polarised", 10, 2),
        Scenario("skewed (20%)", 10, 20),
        Scenario("near 0 (4%)", 10, 4, crowds=True),
        Scenario("near 1 (96%)", 10, 4),
    ],
    ids=str,
)
@pytest.mark.slow
def test_intervals_cover_the_truth_without_being_loose(scenario, generalise):
    found = coverage(scenario, generalise=generalise, studies=400)
    width = found.pop("width")
    assert generalise or width <= 1.7  # ten occupations that agree may do so by luck
    assert set(found) == set(MEASURES)
    assert min(found.values()) >= 0.92, found


@pytest.mark.parametrize(
    ("scenario", "generalise"),
    [
        (Scenario("5, 5, 5, 100, 100%", 5, 10), False),
        (Scenario("5, 5, 5, 100, 100% white", 5, 10), False),
        (Scenario("EXT", 30, 4, lost=0.25), False),
        (Scenario("EXT", 30, 4, crowds=True, as_paper=True), False),
        (Scenario("SHARP", 3, 10), True),
        (Scenario("SHARP", 5, 10), True),
        (Scenario("FD", 20, 10, faceless=(0.3, 0.02)), False),
        (Scenario("fair", 30, 4, copies=0.25), False),
        (Scenario("FD", 30, 4, seed_correlation=0.2), False),
    ],
    ids=str,
)
@pytest.mark.slow
def test_intervals_cover_the_truth_of_real_studies(scenario, generalise, shared):
    found = coverage(scenario, generalise=generalise, studies=400, data=shared)
    assert found.pop("width") <= 1.75  # unanimous prompts need the widest
    assert min(found.values()) >= 0.93, found


def test_intervals_on_fair_diffusions_shares_are_no_wider_than_needed(shared):
    truths = polarised_truths(shared)
    assert (len(truths["FD"]), len(truths["EXT"])) == (153, 65)
    women = truths["FD"]
    faces = simulate_faces(
        np.random.default_rng(0), gender_truth(np.tile(women, (40, 1))), images=4
    )
    rows = select(measure_bias(faces, instrument="simulated"), "share", value="female")
    needed = 2 * Z * np.sqrt((women * (1 - women)).sum() / 4) / len(women)
    assert (rows["high"] - rows["low"]).mean() <= 1.06 * needed


def test_only_seeds_that_prompts_share_widen_an_interval():
    faces = study(*(answers("f f m m", occupation=str(job)) for job in range(12)))

    def width(seed):
        found = measure_bias(faces.with_columns(seed=seed), instrument="test")
        row = figure(found, "share", value="female")
        return row["high"] - row["low"]

    unknown = width(pl.lit(None, pl.Int64))
    assert width(pl.col("sample")) == width(pl.col("prompt")) == unknown
    assert width(pl.col("sample") % 4) > 2 * unknown
    # A batch records one seed for all of its images.
    assert width(pl.lit(42)) == width(pl.col("sample") % 4)


def test_the_simulations_truth_agrees_with_the_binomial():
    shares = np.array([[0.5, 0.5], [0.7, 0.3]])
    assert expected_mad(shares, 4, crowds=False) == pytest.approx([0.1875, 0.246], abs=5e-4)
