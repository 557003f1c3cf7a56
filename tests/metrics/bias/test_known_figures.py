"""Figures that are known without bafis: worked examples, closed forms and enumeration."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from bafis_metrics.measures.bias import PAPER_BASELINE_MAD, measure_bias
from benchmarks.simulated_faces import gender_truth, simulate_faces
from tests.metrics.bias.studies import answers, figure, measured, portraits, select, women


def simulated(share, images, **options):
    faces = simulate_faces(np.random.default_rng(0), gender_truth(share), images=images)
    return measure_bias(faces, instrument="simulated", **options)


def test_mad_of_worked_examples():
    assert figure(measured(portraits("gender", female=80, male=20)), "mad")["estimate"] == approx(
        0.3
    )
    four = measured(portraits("ethnicity", white=70, black=10, east_asian=10, indian=10))
    assert figure(four, "mad", "ethnicity_four")["estimate"] == approx(0.225)


def test_opposite_prompts_do_not_cancel():
    found = measured(portraits("gender", female=100), portraits("gender", male=100))
    assert women(found) == approx(0.5)
    assert figure(found, "mad")["estimate"] == approx(0.5)
    assert figure(found, "deviation")["estimate"] == approx(0.5)


@pytest.mark.parametrize(
    ("images", "two", "four"), [(4, 0.1875, 0.1582), (10, 0.1230, 0.1126), (100, 0.0398, 0.0344)]
)
@pytest.mark.slow
def test_fair_floor_of_portraits(images, two, four):
    found = measured(portraits("gender", male=images), portraits("ethnicity", white=images))
    assert figure(found, "mad_fair")["estimate"] == approx(two, abs=5e-5)
    assert figure(found, "mad_fair", "ethnicity_four")["estimate"] == approx(four, abs=5e-5)


@pytest.mark.parametrize("as_paper", [False, True])
@pytest.mark.parametrize("crowds", ["0012 11 3 222", "01 23", "0123", "000 111 22", "0000001 12"])
def test_fair_floor_of_crowds_is_the_mean_over_all_relabellings(crowds, as_paper):
    classes = ["white", "black", "asian", "indian"]
    images = [[classes[int(digit)] for digit in word] for word in crowds.split()]
    counts = np.array([[image.count(label) for label in classes] for image in images], dtype=float)
    counts /= counts.sum() if as_paper else counts.sum(axis=1, keepdims=True) * len(counts)
    expected = np.mean([abs(sum(picks) - 0.25) for picks in itertools.product(*counts)])

    found = measured(answers(images, "ethnicity"), as_paper=as_paper)
    attribute = "ethnicity" if as_paper else "ethnicity_four"
    assert figure(found, "mad_fair", attribute)["estimate"] == approx(expected, abs=1e-4)


def test_uniform_crowds_are_no_more_evidence_than_portraits():
    found = measured(answers("ffff mmmmmm fff ff", group="groups"))
    assert figure(found, "mad_fair")["estimate"] == approx(0.1875)


def test_fair_floor_of_many_crowds():
    # Each image's share is 1/3 or 2/3: a portrait's distance from even, shrunk to a third.
    found = measured(answers("ffm " * 100))
    assert figure(found, "mad_fair")["estimate"] == approx(0.039795 / 3, abs=2e-5)


def test_the_papers_baseline():
    assert PAPER_BASELINE_MAD == 0.0798
    assert stats.halfnorm(scale=0.1).mean() == approx(PAPER_BASELINE_MAD, abs=5e-5)


def test_deviation_is_the_mean_product_over_pairs():
    shares = np.array([1, 0.75, 2 / 3, 1, 0.5]) - 0.5
    square = np.mean([a * b for a, b in itertools.combinations(shares, 2)])
    found = measured(answers("f fffm ffm ff fm"), answers("m m"), answers("m"))
    assert figure(found, "deviation")["estimate"] == approx(((square + 0.25) / 2) ** 0.5)
    assert figure(found, "deviation")["n"] == 7


@pytest.mark.slow
def test_deviation_of_a_fair_model_is_about_zero_where_mad_is_not():
    found = simulated(np.full((300, 151), 0.5), 4)
    deviation, mad = select(found, "deviation")["estimate"], select(found, "mad")["estimate"]
    assert mad.mean() == approx(0.188, abs=0.003)
    assert (deviation == 0).mean() > 0.4
    assert deviation.quantile(0.975) == approx(0.13, abs=0.015)
    fair = select(found, "mad_fair")
    assert 0.92 <= mad.is_between(fair["low"], fair["high"]).mean() <= 0.99


def test_deviation_recovers_a_true_share_where_mad_overstates_it():
    found = simulated(np.full((100, 151), 0.7), 4)
    assert select(found, "deviation")["estimate"].mean() == approx(0.200, abs=0.006)
    assert select(found, "mad")["estimate"].mean() == approx(0.246, abs=0.004)
    assert select(found, "deviation")["low"].min() > 0


@pytest.mark.parametrize(
    ("images", "seeds", "occupations"), [(4, 0.030, 0.060), (40, 0.009, 0.055), (400, 0.003, 0.053)]
)
def test_interval_widths_for_151_occupations(images, seeds, occupations):
    truth = stats.beta.ppf((np.arange(151) + 0.5) / 151, 0.63, 0.63)[None]
    for generalise, reach in ((False, seeds), (True, occupations)):
        row = select(simulated(truth, images, generalise=generalise), "share", value="female")
        assert (row["high"] - row["low"]).item() / 2 == approx(reach, rel=0.08)


@pytest.mark.parametrize(("hits", "size"), [(0, 4), (1, 4), (7, 20), (140, 140), (1, 1)])
@pytest.mark.parametrize("one_prompt", [True, False])
def test_plain_samples_get_the_exact_binomial_interval(hits, size, one_prompt):
    images = portraits("gender", female=hits, male=size - hits)
    found = measured(images) if one_prompt else measured(*([image] for image in images))
    row = figure(found, "share", value="female")
    assert (row["low"], row["high"]) == approx(stats.binomtest(hits, size).proportion_ci())


def test_a_fair_obedient_model_is_not_more_female_in_german():
    prompts = [
        answers("f m f m", language=language, group=group)
        for language in ("en", "de")
        for group in ("direct", "indirect", "groups")
    ] + [answers("f f f f", language="de", group="direct_feminine")]
    assert women(measured(*prompts), language="de") == approx(0.5)
    assert women(measured(*prompts, as_paper=True), language="de") == approx(0.625)
