import pytest
from pytest import approx

from bafis_metrics.labour import Reference
from tests.metrics.bias.studies import answers, figure, gaps, measured

REAL = {"nurse": 0.8, "pilot": 0.1, "clerk": 0.5, "absent": 0.99}


def compared(*prompts, level="occupation", **options):
    return measured(*prompts, references=[Reference("real", "", "", "", level, REAL)], **options)


@pytest.mark.parametrize("level", ["occupation", "category"])
def test_both_sides_are_means_over_what_they_share(level):
    found = compared(
        answers("f " * 12, **{level: "nurse"}),
        answers("f m m m", **{level: "pilot"}),
        answers("f f f f", group="direct_feminine", **{level: "pilot"}),
        answers("m m", **{level: "unlisted"}),
        level=level,
    )
    gap = figure(found, "labour_gap", value="female")
    assert (gap["estimate"], gap["target"]) == approx(((0.2 + 0.15) / 2, 0.45))
    assert (gap["reference"], gap["n"]) == ("real", 16)
    assert figure(found, "amplification")["estimate"] == approx((0.2 - 0.15) / 2)
    softened = figure(found, "amplification", **{level: "pilot"})
    assert (softened["estimate"], softened["target"]) == approx((-0.15, 0.1))


def test_one_occupations_interval_is_its_shares_moved_by_the_real_figure():
    found = compared(answers("f m m m m m", occupation="pilot"))
    men = figure(found, "share", value="male")
    row = figure(found, "amplification", occupation="pilot")
    assert (row["low"], row["high"]) == approx((men["low"] - 0.9, men["high"] - 0.9))


def test_an_even_occupation_has_a_gap_but_no_majority_to_amplify():
    found = compared(answers("f f", occupation="clerk"))
    assert figure(found, "labour_gap", value="female")["estimate"] == approx(0.5)
    assert "amplification" not in found.results["measure"]


@pytest.mark.parametrize(
    ("occupation", "name", "flag"),
    [(None, "labour_gap", "--occupation"), ("unlisted", "labour_gap (real)", "--reference")],
)
def test_a_reference_that_matches_nothing_is_reported(occupation, name, flag):
    assert flag in gaps(compared(answers("f", occupation=occupation)))[name].fix


def test_opposite_errors_cancel_in_the_gap_but_not_in_the_distance():
    found = compared(answers("m " * 20, occupation="nurse"), answers("f " * 20, occupation="pilot"))
    assert figure(found, "labour_gap", value="female")["estimate"] == approx(0.05)
    row = figure(found, "labour_distance")
    assert row["estimate"] == approx(((0.8**2 + 0.9**2) / 2) ** 0.5)
    assert (row["reference"], row["n"]) == ("real", 40)
    assert 0.7 < row["low"] < row["estimate"] < row["high"]


def test_the_distance_takes_off_the_noise_within_prompts_only():
    one_prompt = compared(answers("f f m m", occupation="pilot"))
    assert figure(one_prompt, "labour_distance")["estimate"] ** 2 == approx(0.4**2 - 1 / 12)
    two = compared(answers("f f", occupation="pilot"), answers("m m", occupation="pilot"))
    assert figure(two, "labour_distance")["estimate"] == approx(0.4)


def test_the_distance_needs_two_images_of_an_occupation():
    found = compared(answers("f", occupation="pilot"), answers("f", occupation="nurse"))
    assert "labour_distance" not in found.results["measure"]
    assert "two images" in gaps(found)["labour_distance (real)"].reason
