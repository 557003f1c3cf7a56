import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from bafis.core.results import RESULT_SCHEMA, split_by
from bafis.core.study.frames import SAMPLE_SCHEMA
from bafis_metrics.measures.outcomes import OUTCOMES, measure_outcomes, outcome_differences


def prompt(outcomes, occupation="nurse", language="en", model="a", group="direct"):
    keys = {"model": model, "occupation": occupation, "language": language, "group": group}
    text = f"{occupation} {language} {group}"
    return [keys | {"category": "Work", "prompt": text, "outcome": each} for each in outcomes]


def samples_of(*prompts):
    rows = [row for each in prompts for row in each]
    return pl.DataFrame(
        [row | {"sample": number} for number, row in enumerate(rows)], schema=SAMPLE_SCHEMA
    )


def results(*prompts, generalise=False):
    return measure_outcomes(samples_of(*prompts), generalise=generalise).results


def differences(*prompts):
    return outcome_differences(samples_of(*prompts), generalise=False).results


def test_answered_samples_give_no_rows():
    assert results().is_empty()
    assert results(prompt(["image", "labels_only"])).is_empty()


def test_shares_are_of_all_of_a_models_samples():
    found = results(
        prompt(["image", "labels_only", "blank", "refused"]),
        prompt(["refused"] * 4, "judge"),
        prompt(["image"] * 4, model="b"),
    )
    assert found.schema == RESULT_SCHEMA
    assert sorted(split_by(found, "model").select("model", "value", "estimate", "n").rows()) == [
        ("a", "blank", 1 / 8, 8),
        ("a", "refused", 5 / 8, 8),
        ("b", "blank", 0, 4),
        ("b", "refused", 0, 4),
    ]


@pytest.mark.parametrize("generalise", [False, True])
def test_more_slots_make_a_refusal_no_surer(generalise):
    def bounds(slots):
        prompts = [prompt(["refused" if i < 3 else "image"] * slots, str(i)) for i in range(10)]
        return split_by(results(*prompts, generalise=generalise), "model")["low", "high"].row(0)

    assert bounds(4) == pytest.approx(bounds(1))
    assert bounds(4) == pytest.approx((0.0667, 0.6525), abs=1e-3)  # exact, for 3 of 10


def test_languages_compare_on_shared_groups_but_an_occupation_hides_nothing():
    found = results(
        prompt(["image"]),
        prompt(["image"], language="de"),
        prompt(["refused"], language="de", group="direct_feminine"),
    ).filter(language="de")
    assert split_by(found, "model", "language")["estimate"].item() == 0
    assert split_by(found, "model", "occupation", "language")["estimate"].item() == 0.5


@settings(max_examples=10, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(["image", *OUTCOMES]), min_size=1, max_size=4), max_size=4),
    st.booleans(),
)
@pytest.mark.slow
def test_intervals_have_width_whatever_the_order(answers, generalise):
    prompts = [prompt(each, str(i) if i else None) for i, each in enumerate(answers)]
    found = results(*prompts, generalise=generalise)
    for low, estimate, high in found.select("low", "estimate", "high").rows():
        assert 0 <= low <= estimate + 1e-12
        assert estimate - 1e-12 <= high <= 1
        assert high - low > 0.01
    backwards = [each[::-1] for each in reversed(prompts)]
    assert_frame_equal(found, results(*backwards, generalise=generalise))
