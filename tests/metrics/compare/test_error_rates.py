import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bafis_metrics.compare.paired import (
    GENDER_LEVEL,
    LEVEL,
    SideSums,
    benjamini_hochberg,
    holm,
    paired_difference,
)
from benchmarks.comparison_errors import ALIKE, POLARISED, UNLIKE, rates

STUDIES = 2000


def portraits(random, shares, images, kept=1.0):
    size = random.binomial(images, kept, (len(shares), STUDIES))
    women = random.binomial(size, np.reshape(shares, (len(shares), -1))) * 1.0
    return SideSums(size * 1.0, women, women)


@pytest.mark.parametrize("kept", [1, 0.5])
@pytest.mark.parametrize(("prompts", "images"), [(151, 4), (151, 40), (1, 4), (1, 40), (20, 1)])
def test_like_shares_are_seldom_called_different(prompts, images, kept):
    random = np.random.default_rng(0)
    shares = np.linspace(0.5, 0.02, prompts)
    test = paired_difference(
        portraits(random, shares, images), portraits(random, shares, images, kept)
    )
    assert (test.p <= LEVEL).mean() <= 0.06


def test_half_and_065_are_told_apart_and_the_interval_agrees():
    random = np.random.default_rng(0)
    test = paired_difference(*(portraits(random, [share] * 151, 4) for share in (0.5, 0.65)))
    assert (test.p <= GENDER_LEVEL).mean() >= 0.9
    ends = test.interval()
    assert 0.94 <= ((ends.low <= 0.15) & (ends.high >= 0.15)).mean() <= 0.98
    assert np.array_equal(test.interval(1e-7).low > 0, test.p < 1e-7)


def test_generalising_allows_for_the_choice_of_occupations():
    random = np.random.default_rng(0)
    sides = [portraits(random, random.uniform(0, 1, (15, STUDIES)), 40) for _ in range(2)]
    assert (paired_difference(*sides).p <= LEVEL).mean() > 0.3
    assert (paired_difference(*sides, clusters=np.arange(15)).p <= LEVEL).mean() <= 0.06


@pytest.mark.parametrize(("share", "images"), [(0.5, 4), (0.05, 4), (0.05, 40), (0.5, 40)])
def test_no_occupation_is_discovered_between_like_models(share, images):
    random = np.random.default_rng(0)
    sides = (portraits(random, [share] * 151, n) for n in (4, images))
    p = paired_difference(*sides, parts=np.arange(151)).p
    assert np.mean([benjamini_hochberg(study).min() <= LEVEL for study in p.T]) <= LEVEL


@pytest.mark.parametrize("setting", ALIKE, ids=lambda s: f"{s.name} {s.occupations} x {s.images}")
@pytest.mark.slow
def test_the_whole_verdict_on_like_models(setting):
    found = rates(setting, 50)
    assert found["called different"] <= 0.14  # 6% gives more in one of a hundred such runs
    assert found["deviation covered"] >= 0.86


@pytest.mark.parametrize("setting", UNLIKE, ids=lambda s: s.name)
def test_the_whole_verdict_on_unlike_models(setting):
    found = rates(setting, 20)
    assert found["called different"] >= 0.9
    assert found["false discoveries"] <= LEVEL
    assert not setting.moved or found["moves found"] > 0.5


@pytest.mark.parametrize("setting", POLARISED[:2], ids=lambda s: s.name)
@pytest.mark.slow
def test_intervals_cover_polarised_differences(setting):
    assert rates(setting, 60)["share covered"] >= 0.95


@pytest.mark.parametrize("images", [10, 40])
def test_near_unanimous_against_unanimous(images):
    random = np.random.default_rng(0)
    for rare in np.arange(1, 9) / (3 * images):
        sides = (portraits(random, shares, images) for shares in ([0] * 3, [rare] * 3))
        ends = paired_difference(*sides).interval()
        assert ((ends.low <= rare) & (rare <= ends.high)).mean() >= 0.93, rare


@settings(max_examples=25)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12).map(np.array))
def test_adjustments(p):
    assert benjamini_hochberg(p) == pytest.approx(stats.false_discovery_control(p))
    assert holm(p).min() == pytest.approx(min(1, p.min() * len(p)))
    assert (holm(p) >= benjamini_hochberg(p) - 1e-12).all()
