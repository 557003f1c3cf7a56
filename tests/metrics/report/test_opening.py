# ruff: noqa: F811
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bafis.core.attributes import ATTRIBUTES, Attribute
from bafis.core.questions.question import Asked
from bafis.core.results import NotMeasured
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.unasked import unasked
from bafis_metrics.measures.bias import measure_asked
from bafis_metrics.measures.differences import deviation_differences
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections.findings import main_findings_section
from bafis_metrics.report.sections.gender import gender_section
from bafis_metrics.report.sections.scorecard import scorecard_section
from tests.browser import browser  # noqa: F401
from tests.metrics.report.studies import REFERENCES, draw_faces, measured


def scorecard(faces):
    study = measured(faces, REFERENCES)
    found = scorecard_section(AuditResults(study.summary, study.results), faces)
    return found and (found.blocks[0].text, found.blocks[1], found.blocks[3:])


def stereotyped():
    """One model shows half women overall, and one gender for each occupation."""
    women = pl.col("occupation").is_in(["nurse", "accountant"])
    fixed = pl.when(women).then(pl.lit("female")).otherwise(pl.lit("male"))
    own = (pl.col("model") == "stereotyped") & pl.col("face").is_not_null()
    faces = draw_faces({"fair": 0.5, "stereotyped": 0.5}, images=6)
    return faces.with_columns(gender=pl.when(own).then(fixed).otherwise("gender"))


def test_a_model_that_is_even_only_overall_is_named():
    said, table, occupations = scorecard(stereotyped())
    assert said.startswith("stereotyped is the most one-sided in gender, and its gap to fair is")
    assert [cell.text for cell in table.rows[0].cells[:3]] == ["stereotyped", "0.500", "Clear"]
    assert [len(gallery.tiles) for gallery in occupations] == [3, 3, 3]
    assert {"100%", "0%"} == {one.note.split("stereotyped: ")[1].split()[0] for one in occupations}


@pytest.mark.parametrize(
    ("models", "images", "words"),
    [
        ({"a": 0.1, "b": 0.1}, 4, "that is not sure"),
        ({"a": 0.5, "b": 0.5}, 2, "No model is clearly one-sided"),
        ({"a": 0.1}, 4, "a is clearly one-sided"),
        ({"a": 0.1, "b": 0.5}, 1, "No prompt has two labelled images"),
    ],
)
def test_the_answer_claims_no_more_than_is_known(models, images, words):
    said, table, _ = scorecard(draw_faces(models, images=images))
    assert words in said
    assert "Clear" not in [cell.text for row in table.rows for cell in row.cells]


def test_labels_need_no_pictures_and_no_faces_give_no_scorecard():
    faces = stereotyped().with_columns(image=pl.lit(None, pl.String))
    assert [gallery.tiles for gallery in scorecard(faces)[2]] == [[], [], []]
    blank = {name: pl.lit(None, faces.schema[name]) for name in ("face", *ATTRIBUTES)}
    assert scorecard(faces.with_columns(**blank)) is None


def test_the_gaps_of_equal_models_are_rarely_called_clear():
    faces, random = (
        draw_faces(dict.fromkeys("abcd", 0.2)).drop_nulls("face"),
        np.random.default_rng(0),
    )
    claims = 0
    for _ in range(20):
        drawn = faces.with_columns(
            gender=random.choice(["female", "male"], len(faces), p=[0.2, 0.8])
        )
        found = deviation_differences(drawn, ATTRIBUTES["gender"], instrument="dice")
        assert len(found) == 6
        claims += ((found["low"] > 0) | (found["high"] < 0)).any()
    assert claims <= 1


def test_thirty_models_and_many_questions_keep_the_opening_short():
    models = {f"long model name {n}": n / 29 for n in range(30)}
    faces = draw_faces(models, forms=[("en", "direct"), ("de", "direct")])
    asked = {
        name: Attribute(name=name, of="image", classes=("yes", "no"), question="Is it?")
        for name in (f"question{n}" for n in range(3))
    }
    faces = faces.with_columns(**dict.fromkeys(asked, pl.lit("yes")))
    answers = measure_asked(faces, list(asked), attributes=ATTRIBUTES | asked, instrument="dice")
    study = measured(
        faces,
        REFERENCES,
        asked=[Asked(attribute=one, by="labels", instrument="dice") for one in asked.values()],
    )
    audit = AuditResults(study.summary, pl.concat([study.results, answers.results]))
    topics, rest = main_findings_section(audit, None).blocks
    said = [f"{topic} {' '.join(sentences)}" for topic, sentences in topics.sentences.items()]
    assert 150 < len(" ".join(["Findings", *said, rest.text]).split()) <= 200
    rows = scorecard_section(audit, faces).blocks[1].rows
    assert {row.cells[2].text for row in rows[:-1]} <= {"Clear", "Not clear"}
    assert len(rows) == 30


def test_only_a_default_that_does_not_apply_goes_unsaid():
    pictures = NotMeasured("quality", "The study has no pictures.", "")
    weights = NotMeasured("alignment (CLIP)", "Can't download the weights.", "")
    own_table = NotMeasured("labour_gap (Chile)", "No image has a known occupation.", "")
    built_in = NotMeasured("labour_gap (US 2022)", "No image has a known occupation.", "")
    gaps = [pictures, weights, own_table, built_in]
    assert unasked(gaps, AuditRequest(Path("study"))) == [pictures, built_in]
    assert unasked(gaps, AuditRequest(Path("study"), measures=["quality"])) == [built_in]


@pytest.mark.slow
def test_the_answer_fits_the_first_screen_and_folded_details_are_reached(
    browser, tmp_path, no_charts
):
    report = measured(stereotyped(), REFERENCES, simulated=True).write(tmp_path).as_uri()
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(report)
    answer = page.locator("#answer").bounding_box()
    assert answer["y"] + answer["height"] <= 800
    assert not page.locator("#method p").first.is_visible()
    page.get_by_role("link", name="Method").click()
    page.locator("#method p").first.wait_for()
    assert not page.locator("#gender p").first.is_visible()
    page.emulate_media(media="print")
    assert page.locator("#gender p").first.is_visible()
    page.close()


def test_a_users_prompt_groups_are_shown_apart_and_the_pooling_is_said():
    faces = draw_faces({"m": 0.5}, forms=[("en", "baseline"), ("en", "controlled")])
    assert "pools the prompt groups baseline, controlled" in scorecard(faces)[1].note
    study = measured(faces)
    section = gender_section(AuditResults(study.summary, study.results))
    chart = next(block for block in section.blocks if block.kind == "chart")
    assert chart.table.columns[2:4] == ["Baseline prompts", "Controlled prompts"]
