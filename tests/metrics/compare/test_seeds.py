"""Two sides that were given the same seeds."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from bafis_metrics.compare.comparison import paired_change
from bafis_metrics.compare.paired import GENDER_LEVEL, LEVEL, SideSums, paired_difference
from bafis_metrics.compare.pairing import Quantity
from bafis_metrics.intervals import Z
from bafis_metrics.measures.quality.statistics import kernel_distance, kernel_margin
from benchmarks.comparison_errors import rates, with_shared_seeds

STUDIES = 1000
POLARISED = stats.beta.ppf(np.linspace(0.01, 0.99, 151), 0.45, 0.6)


def frame(scores, seeds, images=4):
    keys = {"model": "m", "language": "en", "group": "direct", "category": None}
    jobs = [str(number // images) for number in range(len(scores))]
    columns = {"sample": range(len(scores)), "occupation": jobs, "prompt": jobs}
    columns |= {"seed": pl.Series(seeds, dtype=pl.Int64), "score": np.array(scores, float)}
    return pl.DataFrame(columns).with_columns(**{k: pl.lit(v, pl.String) for k, v in keys.items()})


def rate(scores, seeds, images=4):
    return Quantity("no_face", None, "dice", frame(scores, seeds, images))


def both_tests(a, b, images, kept=1.0, **options):
    """By seed and not, from a row for each image and a column for each study."""
    prompt = np.arange(len(a)) // images
    own = (np.random.default_rng(1).random(len(a)) < kept) | (np.arange(len(a)) % images == 0)
    first = SideSums.of(a, prompt, prompt[-1] + 1)
    second, gaps = (SideSums.of(part[own], prompt[own], prompt[-1] + 1) for part in (b, b - a))
    return [paired_difference(first, second, told, **options) for told in (gaps, None)]


def checkpoints(shift, same, images=4):
    random = np.random.default_rng(0)
    a = POLARISED.repeat(images)[:, None]
    noise, fresh, coin = random.random((3, len(a), STUDIES))
    b = a + shift * (1 - a) / (1 - a).mean()
    return 1.0 * (noise < a), 1.0 * (np.where(coin < same, noise, fresh) < b)


def test_close_checkpoints_are_told_apart_far_more_often():
    a, b = checkpoints(0.04, same=0.68)
    assert (a != b).mean() == pytest.approx(0.11, abs=0.01)
    paired, plain = both_tests(a, b, 4)
    assert (paired.p <= GENDER_LEVEL).mean() > 0.65 > 0.4 > (plain.p <= GENDER_LEVEL).mean()


def test_independent_sides_lose_nothing():
    paired, plain = both_tests(*checkpoints(0.06, same=0), 4)
    assert (paired.p <= LEVEL).mean() == pytest.approx((plain.p <= LEVEL).mean(), abs=0.02)


@pytest.mark.parametrize("kept", [1, 0.5])
@pytest.mark.parametrize(("shift", "same"), [(0, 0.7), (0, 0.98), (0.005, 1), (0.1, 0.9)])
def test_intervals_cover(shift, same, kept):
    ends = both_tests(*checkpoints(shift, same), 4, kept)[0].interval()
    assert ((ends.low <= shift) & (shift <= ends.high)).mean() >= 0.935


@pytest.mark.parametrize("kept", [1, 0.5])
@pytest.mark.parametrize("alike", [0, 0.9])
@pytest.mark.parametrize(("prompts", "images"), [(1, 4), (1, 10), (3, 2), (10, 1), (50, 4)])
def test_like_scores_are_seldom_called_different(prompts, images, alike, kept):
    a, fresh = np.random.default_rng(0).normal(size=(2, prompts * images, 4000))
    b = alike * a + (1 - alike**2) ** 0.5 * fresh
    assert (both_tests(a, b, images, kept, share=False)[0].p <= LEVEL).mean() <= 0.065


def test_single_flips_give_mcnemars_interval():
    seeds = np.arange(80)
    a = np.arange(80) % 2
    b = a.copy()
    b[0:28:4], b[41:49:4] = 1, 0
    (change,) = paired_change(rate(a, seeds), rate(b, seeds))
    assert change.seed_pairs == 80
    assert change.high == pytest.approx((7 - 2 + 1 + Z * (7 + 2 + 2) ** 0.5) / 80)


def test_without_shared_seeds_nothing_changes():
    a, b = np.random.default_rng(0).integers(0, 2, (2, 80))
    unknown = paired_change(rate(a, [None] * 80), rate(b, [None] * 80))
    assert unknown == paired_change(rate(a, range(80)), rate(b, range(80, 160)))
    assert unknown[0].seed_pairs == 0


def test_batches_sorted_by_their_labels_are_not_taken_for_pairs():
    batches = np.arange(80) // 4
    a, b = np.sort(np.random.default_rng(0).integers(0, 2, (2, 20, 4))).reshape(2, 80)
    (change,) = paired_change(rate(a, batches), rate(b, batches))
    (unknown,) = paired_change(rate(a, [None] * 80), rate(b, [None] * 80))
    assert change.seed_pairs == 0
    assert change.high - change.low >= unknown.high - unknown.low


def test_identical_scores_get_a_narrow_interval_and_no_claim():
    same = replace(rate(np.random.default_rng(0).normal(size=80), range(80)), share=False)
    (change,) = paired_change(same, same)
    assert change.p_value == 1
    assert -0.05 < change.low < 0 < change.high < 0.05


@pytest.mark.slow
def test_the_whole_verdict_on_like_checkpoints():
    truths = dict.fromkeys(("FD", "EXT", "SHARP"), POLARISED[::4])
    settings = [one for one in with_shared_seeds(truths) if "+0 points" in one.name]
    found = [rates(setting, 6) for setting in settings]
    assert np.mean([one["called different"] for one in found]) <= 0.1
    assert np.mean([one["deviation covered"] for one in found]) >= 0.9


@pytest.mark.parametrize("alike", [0, 0.9])
def test_the_difference_in_kid_holds_its_level_and_finds_a_shift(alike):
    random, claims = np.random.default_rng(0), {0: [], 0.4: []}
    for _ in range(150):
        real, noise, fresh = random.normal(size=(3, 60, 8))
        a = kernel_distance(noise + 0.5, real)
        for shift, made in claims.items():
            b = kernel_distance(alike * noise + (1 - alike**2) ** 0.5 * fresh + 0.5 + shift, real)
            margin = kernel_margin(a.parts, b.parts, np.tile(np.arange(60), 2), LEVEL)
            made.append(abs(b.estimate - a.estimate) > margin)
    assert np.mean(claims[0]) <= 0.08
    assert np.mean(claims[0.4]) >= 0.8
