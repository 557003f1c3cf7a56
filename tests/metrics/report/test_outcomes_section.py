import re

import polars as pl
import pytest

from tests.metrics.report.pictures import row, unlabelled
from tests.metrics.report.studies import draw_faces, findings, measured
from tests.metrics.report.test_pictures import said, text_of
from tests.metrics.test_outcomes import differences, prompt, results


def alone(*prompts):
    return unlabelled(pl.concat([results(*prompts), differences(*prompts)]).to_dicts())


def test_outcomes_alone_make_a_report_with_the_most_affected_first(tmp_path):
    study = alone(
        prompt(["image", "image", "image", "blank"], "actor"),
        prompt(["refused"] * 4, "<b>soldier</b>", "de"),
        prompt(["image"] * 4, "baker"),
    )
    page = study.write(tmp_path).read_text("utf-8")
    sections = re.findall('<section id="(.+?)"', page)
    assert sections == ["findings", "all-findings", "outcomes", "method"]
    assert "<h1>Which prompts gave no image?</h1>" in page
    text = text_of(page, "outcomes")
    assert "soldier&lt;/b&gt; German a 4 of 4 100.0% 2.5–100.0 – actor English a 1 of 4" in text
    assert "baker" not in text
    assert "n = 4 requested images" in text
    assert (tmp_path / "figures" / "outcomes.pdf").exists()


@pytest.mark.parametrize(("prompts", "claimed"), [(2, False), (12, True)])
def test_a_language_gap_needs_enough_prompts_however_many_slots(prompts, claimed):
    study = alone(
        *(prompt(["refused"] * 8, str(job), "de") for job in range(prompts)),
        *(prompt(["image"] * 8, str(job)) for job in range(prompts)),
    )
    text = " ".join(findings(study.summary, study.results))
    assert text.startswith("Of the images requested from a, 50.0% [")
    assert ("were refused more often in German" in text) == claimed
    assert "no image at all" not in text


def test_a_model_with_no_image_is_in_no_other_finding():
    study = measured(draw_faces({"painter": 0.5}))
    log = results(prompt(["failed"] * 20, model="mute"), prompt(["image"] * 20, model="painter"))
    found = findings(study.summary, pl.concat([study.results, log]))
    (sentence,) = [each for each in found if "mute" in each]
    assert "It gave no image at all" in sentence
    assert "requested from painter" not in " ".join(found)


def test_models_differ_only_where_the_paired_test_says_so():
    study = alone(
        prompt(["blank"] * 19 + ["failed"]), prompt(["image"] * 18 + ["failed"] * 2, model="b")
    )
    (sentence,) = [s for s in findings(study.summary, study.results) if "more often" in s]
    assert "requests came back blank more often for a than for b, by 95.0 points [" in sentence


@pytest.mark.parametrize(("settings", "claimed"), [("{}", True), (None, False)])
def test_only_a_generated_model_is_known_not_to_refuse(settings, claimed):
    jobs = [str(job) for job in range(12)]
    answered = [prompt(["image"], job, model="b")[0] | {"settings": settings} for job in jobs]
    study = alone(*(prompt(["refused"], job) for job in jobs), answered)
    text = " ".join(findings(study.summary, study.results))
    assert ("were refused more often for a than for b" in text) == claimed


def test_refusing_prompts_that_the_other_model_never_got_is_no_difference():
    shared = [
        prompt(["refused" if job == 0 else "image"], str(job), model=model)
        for model in "ab"
        for job in range(30)
    ]
    study = alone(*shared, *(prompt(["refused"], f"own {job}") for job in range(60)))
    assert "more often" not in " ".join(findings(study.summary, study.results))


@pytest.mark.parametrize(
    ("kid", "margin", "text"),
    [(23.9781, 3.7198, "24.0 [20.3–27.7]"), (0.05123, 0.004, "0.0512 [0.0472–0.0552]")],
)
def test_kid_is_as_exact_as_its_interval(kid, margin, text):
    assert text in said(row("kid", "net", kid, margin))
