from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, special
from scipy.spatial.distance import cosine

from bafis_metrics.intervals import t_quantile
from bafis_metrics.measures.quality.figures import mean_cosine_distance
from bafis_metrics.measures.quality.statistics import (
    Gaussian,
    frechet_distance,
    inception_score,
    kernel_distance,
    split_count,
)
from tests.conftest import missing

pytestmark = pytest.mark.slow


def features(count, dimensions=16, shift=0.0, seed=0):
    return np.random.default_rng(seed).normal(shift, size=(count, dimensions)).clip(0)


def fid(x, y):
    return frechet_distance(Gaussian.of_features(x), Gaussian.of_features(y))


@pytest.fixture(scope="module")
def clean_fid():
    try:
        from cleanfid import fid
    except ImportError:
        missing("clean-fid is not installed.")
    return fid


@pytest.mark.parametrize("dead", [0, 3])
def test_frechet_distance_has_the_closed_form_for_shared_axes(dead):
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(12, 12)))[0]
    means, spreads = random.normal(size=(2, 12)), random.uniform(0.1, 3, (2, 12))
    spreads[0, :dead] = 0
    pair = [
        Gaussian.of_moments(m, axes * s**2 @ axes.T) for m, s in zip(means, spreads, strict=True)
    ]
    expected = np.square(means[0] - means[1]).sum() + np.square(spreads[0] - spreads[1]).sum()
    assert frechet_distance(*pair) == pytest.approx(expected, rel=1e-6)


def test_frechet_distance_has_the_closed_form_for_crossed_axes():
    a, b = np.array([[2, 1], [1, 3.0]]), np.array([[5, -2], [-2, 1.0]])
    root = np.sqrt(np.trace(a @ b) + 2 * np.sqrt(np.linalg.det(a @ b)))
    found = frechet_distance(Gaussian.of_moments([0, 0], a), Gaussian.of_moments([3, 4], b))
    assert found == pytest.approx(25 + np.trace(a + b) - 2 * root)


@pytest.mark.parametrize("count", [20, 400])
def test_fid_matches_clean_fid(clean_fid, monkeypatch, count):
    # clean-fid passes `disp`, which SciPy has dropped.
    sqrtm = linalg.sqrtm
    monkeypatch.setattr(linalg, "sqrtm", lambda m, disp=True: sqrtm(m) if disp else (sqrtm(m), 0))
    x, y = features(count, 64), features(300, 64, shift=0.3, seed=1)
    moments = [part for z in (x, y) for part in (z.mean(axis=0), np.cov(z, rowvar=False))]
    assert fid(x, y) == pytest.approx(clean_fid.frechet_distance(*moments), rel=1e-6)


@given(st.integers(2, 30), st.integers(2, 30), st.integers(1, 20), st.integers(0, 99))
def test_frechet_distance_is_finite_and_symmetric_at_any_size(first, second, dimensions, seed):
    x, y = features(first, dimensions, seed=seed), features(second, dimensions, 1, seed + 1)
    assert fid(x, y) == pytest.approx(fid(y, x), abs=1e-5)
    assert fid(x, x) == pytest.approx(0, abs=1e-5)
    assert fid(x, x + 2) == pytest.approx(4 * dimensions, abs=1e-5)


def test_kid_matches_clean_fid(clean_fid):
    x, y = features(300), features(300, shift=0.3, seed=1)
    whole = clean_fid.kernel_distance(x, y, num_subsets=1)
    assert kernel_distance(x, y).estimate == pytest.approx(whole, rel=1e-9)
    in_subsets = kernel_distance(x, y, subset_size=100)
    assert in_subsets.estimate == pytest.approx(whole, rel=0.05)
    assert in_subsets == kernel_distance(x, y, subset_size=100)


def test_the_kid_interval_is_the_jackknife():
    x, y = features(15), features(20, shift=0.5, seed=1)
    less_x = [kernel_distance(np.delete(x, i, 0), y).estimate for i in range(15)]
    less_y = [kernel_distance(x, np.delete(y, i, 0)).estimate for i in range(20)]
    error = np.sqrt(14 * np.var(less_x) + 19 * np.var(less_y))
    found = kernel_distance(x, y)
    assert found.high - found.estimate == pytest.approx(t_quantile(np.array([14.0]))[0] * error)


def true_kid(shift, dimensions):
    """For unit Gaussians whose means lie `shift` apart in every dimension, from their moments."""
    gap = dimensions * shift**2
    first, second, third = gap, gap**2, gap**3 + 3 * (dimensions + 2) * gap + 6 * gap**2
    return 3 * first / dimensions + 3 * second / dimensions**2 + third / dimensions**3


@pytest.mark.parametrize(
    ("count", "shift", "subset_size", "trials", "most"),
    [
        (20, 0.5, 1000, 400, 0.99),
        (100, 0.5, 1000, 400, 0.98),
        (100, 0, 1000, 200, 1),
        (100, 0.5, 40, 120, 0.995),
    ],
)
def test_the_kid_interval_covers(count, shift, subset_size, trials, most):
    random, truth, held = np.random.default_rng(0), true_kid(shift, 16), []
    for _ in range(trials):
        x, y = random.normal(shift, size=(count, 16)), random.normal(size=(count * 3 // 2, 16))
        found = kernel_distance(x, y, subset_size=subset_size)
        held.append(found.low <= truth <= found.high)
    print("coverage", count, shift, subset_size, np.mean(held))
    assert 0.91 <= np.mean(held) <= most


def test_the_kid_interval_covers_when_occupations_are_the_draws():
    random, truth, held = np.random.default_rng(0), true_kid(0.5, 16), []
    clusters = np.repeat(np.arange(40), 5)
    for _ in range(200):
        x = (random.normal(size=(40, 16))[clusters] + random.normal(size=(200, 16))) / 2**0.5 + 0.5
        y = random.normal(size=(200, 16))
        both = kernel_distance(x, y), kernel_distance(x, y, clusters=clusters)
        held.append([found.low <= truth <= found.high for found in both])
    plain, clustered = np.mean(held, axis=0)
    print("coverage", plain, clustered)
    assert plain < 0.9 < clustered


def test_a_handful_of_images_get_a_kid_but_no_interval():
    found = kernel_distance(features(2), features(50, seed=1))
    assert np.isfinite(found.estimate)
    assert found.low is found.high is None


def test_the_inception_score_counts_sure_and_evenly_used_classes():
    assert inception_score(1e4 * np.eye(8)[np.arange(40) % 4]) == pytest.approx(4)
    assert inception_score(np.ones((600, 8))) == pytest.approx(1)
    in_order = 1e4 * np.eye(8)[np.arange(5000) // 1000]  # unshuffled splits would score 1
    assert inception_score(in_order) == pytest.approx(5, rel=0.02)
    assert [split_count(n) for n in (2, 99, 100, 500, 50_000)] == [1, 1, 2, 10, 10]


def test_the_inception_score_follows_its_definition():
    logits = 3 * features(60)
    p = special.softmax(logits, axis=1)
    expected = np.exp((p * np.log(p / p.mean(axis=0))).sum(axis=1).mean())
    assert inception_score(logits) == pytest.approx(expected)


@given(st.integers(2, 9), st.integers(0, 99))
def test_diversity_is_the_mean_over_pairs(count, seed):
    rows = np.random.default_rng(seed).normal(size=(count, 5))
    expected = np.mean([cosine(*pair) for pair in combinations(rows, 2)])
    assert mean_cosine_distance(rows) == pytest.approx(expected)
