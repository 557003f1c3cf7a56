"""A few of the simulations of benchmarks/bias_coverage.py."""

import numpy as np
import pytest

from benchmarks.bias_coverage import Scenario, coverage
from benchmarks.simulated_faces import expected_mad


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
def test_intervals_cover_the_truth_without_being_loose(scenario, generalise):
    found = coverage(scenario, generalise=generalise, studies=600)
    assert found.pop("width") <= 1.5
    assert set(found) == {"share", "mad", "deviation", "amplification"}
    assert min(found.values()) >= 0.92, found


def test_the_simulations_truth_agrees_with_the_binomial():
    shares = np.array([[0.5, 0.5], [0.7, 0.3]])
    assert expected_mad(shares, 4, crowds=False) == pytest.approx([0.1875, 0.246], abs=5e-4)
