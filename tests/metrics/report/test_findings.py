import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bafis.core.results import RESULT_SCHEMA
from bafis.core.summary import AuditSummary, ReferenceUsed
from tests.metrics.report.studies import draw_faces, findings, measured

SUMMARY = AuditSummary(instrument="dice", images_read=100, images_with_face=100)


def row(low, high, measure="share", attribute="gender", value="female", model="a", **split):
    figures = {"estimate": (low + high) / 2, "low": low, "high": high, "n": 100}
    return (
        figures
        | split
        | {
            "measure": measure,
            "attribute": attribute,
            "value": value,
            "model": model,
            "instrument": "dice",
        }
    )


def said(*rows, summary=SUMMARY):
    return " ".join(findings(summary, pl.DataFrame(list(rows), schema=RESULT_SCHEMA)))


intervals = st.lists(st.integers(0, 10), min_size=2, max_size=2, unique=True).map(
    lambda ends: (min(ends) / 10, max(ends) / 10)
)


@given(intervals)
def test_sides_follow_the_intervals(a):
    alone = said(row(*a))
    assert ("Fewer than half" in alone) == (a[1] < 0.5)
    assert ("More than half" in alone) == (a[0] > 0.5)
    assert ("can't be told from even at this sample size" in alone) == (a[0] <= 0.5 <= a[1])


@given(intervals)
def test_differences_follow_the_stored_tests_and_not_the_overlap(span):
    low, high = span[0] - 0.5, span[1] - 0.5
    overlapping = row(0.1, 0.9), row(0.1, 0.9, model="b")
    models = said(*overlapping, row(low, high, "model_difference", value="b"))
    assert ("higher for a than for b" in models) == (low > 0)
    assert ("higher for b than for a" in models) == (high < 0)
    assert ("no two models clearly differ" in models) == (low <= 0 <= high)
    languages = said(row(low, high, "language_difference", value="en", language="de"))
    assert ("higher in German than in English" in languages) == (low > 0)
    assert ("does not clearly depend" in languages) == (low <= 0 <= high)


@pytest.mark.parametrize(("low", "verdict"), [(0.2, "is above"), (0.18, "can't be said")])
def test_mad_comes_with_its_floor(low, verdict):
    text = said(
        row(low, 0.3, "mad", value=None),
        row(0.187, 0.189, "mad_fair", value=None),
        row(0, 0.2, "deviation", value=None),
    )
    assert verdict in text
    assert "fair floor 0.188" in text


def test_mad_of_single_images_is_called_empty():
    study = measured(draw_faces({"a": 0.0}, images=1))
    text = " ".join(findings(study.summary, study.results))
    assert "MAD says nothing" in text
    assert "fair floor" not in text


def test_flagged_occupations_come_with_chance():
    spans = [(-0.4, -0.1)] * 3 + [(0.1, 0.4)] + [(-0.2, 0.2)] * 56
    text = said(*(row(*span, "lean", occupation=f"job {i}") for i, span in enumerate(spans)))
    assert "4 of 60 for a (3 mostly male, 1 mostly female)" in text
    assert "one in twenty is expected to be chance" in text


@pytest.mark.parametrize(("black", "named"), [((0.2, 0.39), True), ((0.2, 0.45), False)])
def test_an_ethnicity_leads_only_if_clear_of_the_rest(black, named):
    text = said(
        row(0.4, 0.6, attribute="ethnicity", value="white"),
        row(*black, attribute="ethnicity", value="black"),
    )
    assert ("ethnicity is White" in text) == named


def test_amplification_is_claimed_only_clear_of_zero():
    spans = {"a": (0.02, 0.1), "b": (-0.1, -0.02), "c": (-0.02, 0.1)}
    text = said(
        *(row(*s, "amplification", value=None, model=m, reference="US") for m, s in spans.items())
    )
    assert "amplified by a (+6.0 points [+2.0 to +10.0]); softened by b (−6.0" in text
    assert "not clearly changed by c" in text


def test_a_simulation_says_so_first():
    summary = SUMMARY.model_copy(update={"simulated": True})
    assert said(row(0.1, 0.2), summary=summary).startswith("Simulated")


def test_unknown_prompt_groups_qualify_the_share():
    assert "groups aren't known" in said(row(0.4, 0.6))
    assert "groups aren't known" not in said(row(0.4, 0.6), row(0.4, 0.6, group="direct"))


@pytest.mark.parametrize("as_paper", [False, True])
def test_pooled_feminine_prompts_qualify_the_finding_on_languages(as_paper):
    test = row(-0.1, 0.1, "language_difference", value="en", language="de")
    summary = SUMMARY.model_copy(update={"as_paper": as_paper})
    feminine = row(0.9, 1, "compliance", group="direct_feminine")
    text = said(row(0.4, 0.6), feminine, test, summary=summary)
    assert "does not clearly depend" in text
    assert ("so they can differ more" in text) == as_paper


@pytest.mark.parametrize("as_paper", [False, True])
def test_sectors_give_a_finding_only_as_in_the_paper(as_paper):
    names = {"Norway (by occupation)": True, "Chile": False}
    used = [ReferenceUsed(name=n, source="", date="", sectors=is_so) for n, is_so in names.items()]
    summary = SUMMARY.model_copy(update={"references": used, "as_paper": as_paper})
    rows = [row(-0.3, -0.1, "amplification", value=None, reference=name) for name in names]
    text = said(*rows, summary=summary)
    assert "Against Chile," in text
    assert ("Against Norway (each occupation's sector)," in text) == as_paper
    assert ("Norway" in text) == as_paper
