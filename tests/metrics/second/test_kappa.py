import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa

from bafis_metrics.measures.second import against_the_rest, kappa
from benchmarks.kappa_coverage import CASES, coverage


def singly(table):
    """A cluster for each face."""
    table = np.array(table)
    return np.eye(table.size)[np.repeat(np.arange(table.size), table.ravel())].reshape(
        -1, *table.shape
    )


def test_independent_faces_give_the_textbook_figures():
    table = [[900, 60, 20], [150, 500, 30], [40, 90, 210]]
    known = cohens_kappa(np.array(table))
    estimate, *bounds = kappa(singly(table))
    assert estimate == pytest.approx(known.kappa)
    assert bounds == pytest.approx([known.kappa_low, known.kappa_upp], abs=1e-3)
    one = cohens_kappa(np.array([[500, 180], [150, 1170]])).kappa
    assert kappa(against_the_rest(singly(table), 1))[0] == pytest.approx(one)


def test_one_class_throughout_has_no_kappa():
    assert kappa(singly([[9, 0], [0, 0]])) is None


@given(st.lists(st.integers(0, 6), min_size=9, max_size=9))
def test_an_interval_holds_its_estimate_and_has_width(counts):
    if found := kappa(singly(np.reshape(counts, (3, 3)))):
        estimate, low, high = found
        assert -1 <= low <= estimate <= high <= 1
        assert low < high


@pytest.mark.parametrize("case", [CASES[0], CASES[3], CASES[4]], ids=lambda case: case[0])
def test_intervals_cover_the_truth(case):
    assert 0.92 <= coverage(*case[1:], studies=400)[1] <= 0.99
