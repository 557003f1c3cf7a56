import re
from xml.etree import ElementTree

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.summary import InstrumentUsed
from bafis_metrics.report.results import AuditResults
from tests.metrics.report.pictures import alignment_rows, quality_rows, row, unlabelled
from tests.metrics.report.studies import draw_faces, findings, measured

MODELS = ("a", "b")


def used(name, stand_in=False):
    return InstrumentUsed(name=name, role="encoder", source="made up", stand_in=stand_in)


def said(*rows):
    study = unlabelled(rows)
    return " ".join(findings(study.summary, study.results))


def text_of(page, name):
    section = re.search(f'<section id="{name}">.*?</section>', page, re.DOTALL)[0]
    return " ".join(re.sub("<[^>]+>", " ", section).split())


def figure_texts(path):
    return {
        figure.stem: " ".join(" ".join(ElementTree.parse(figure).getroot().itertext()).split())
        for figure in path.parent.glob("figures/*.svg")
        if not figure.stem.endswith("_column")
    }


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    rows = []
    for step, model in enumerate(MODELS):
        rows += [*alignment_rows(model, "tiny-2", 0.25, 0.04), *alignment_rows(model, "tiny", 0.15)]
        rows += quality_rows(model, step)
    study = unlabelled(rows, instruments=[used("tiny", stand_in=True), used("tiny-2")])
    return study.write(tmp_path_factory.mktemp("pictures"))


@pytest.mark.slow
def test_without_labels_nothing_is_said_of_faces_found(report):
    page = report.read_text("utf-8")
    assert re.findall('<section id="(.+?)"', page) == ["findings", "alignment", "quality", "method"]
    assert "with a face" not in page
    assert "<dd>none</dd>" not in page


def test_each_encoder_has_its_own_chart_and_only_a_stand_in_is_marked(report):
    figures = figure_texts(report)
    assert [name for name, text in figures.items() if "stand-in" in text] == ["alignment-tiny"]
    assert "0.150" in figures["alignment-tiny"]
    assert "0.150" not in figures["alignment-tiny-2"]
    assert "0.250" in figures["alignment-tiny-2"]
    assert "English twin" in figures["alignment-tiny-2"]


def test_quality_names_each_columns_origin_and_charts_only_intervals(report):
    text = text_of(report.read_text("utf-8"), "quality")
    assert "FID lower is better Inception v3, against FFHQ" in text
    assert "Face quality higher is better MagFace" in text
    assert "a 77.3 no interval n = 400 1210.5 no interval n = 400 2.40 2.00–2.80" in text
    assert "stand-in" not in text
    assert sorted(name for name in figure_texts(report) if name.startswith("quality")) == [
        "quality-diversity-dinov2",
        "quality-face-quality-magface",
        "quality-kid-dinov2-against-photos",
        "quality-kid-inception-v3-against-photos",
    ]


def test_null_bounds_give_tables_and_no_claim(tmp_path):
    rows = [*alignment_rows("a", "clip", 0.25, 0.1, margin=None), row("kid", "dino", 0.5)]
    path = unlabelled([*rows, row("kid", "dino", 9.0, model="b")], simulated=True).write(tmp_path)
    page = path.read_text("utf-8")
    assert not figure_texts(path)
    assert text_of(page, "findings").count("has an interval, so nothing is claimed") == 2
    for name in ("alignment", "quality"):
        assert "Simulated" in text_of(page, name)
        assert not re.search(r"95%|\bnan\b", text_of(page, name))


def test_a_stand_in_for_faces_marks_no_other_figure(tmp_path):
    faces = draw_faces({"a": 0.5}, {"nurse": None}, [(None, None)]).with_columns(
        pl.lit(None, pl.String).alias(name) for name in ("ethnicity", "age")
    )
    study = measured(faces, instruments=[used("dice", stand_in=True)], as_paper=True)
    study.results = pl.concat(
        [study.results, unlabelled(row("kid", "dino", 1.0, 0.1, m) for m in MODELS).results]
    )
    figures = figure_texts(study.write(tmp_path))
    assert {"stand-in", "Counted"} <= set(figures["gender-by-model"].split())
    assert not {"stand-in", "Counted"} & set(figures["quality-kid-dino"].split())


def test_a_look_up_never_guesses_between_instruments():
    study = unlabelled(quality_rows("a"))
    audit = AuditResults(study.summary, study.results)
    assert audit.get("fid", model="a").value == 77.3
    assert audit.get("kid", model="a") is None
    assert audit.by_model("kid", instrument="DINOv2")["a"].value == 2.4


@settings(max_examples=20)
@given(st.integers(0, 6), st.integers(0, 6))
def test_leads_follow_the_paired_test_and_the_better_direction(a, b):
    text = said(
        *(
            row(measure, "net", float(score), margin, model)
            for measure, margin in (
                ("kid", 1),
                ("face_quality", 1),
                ("alignment", 1),
                ("fid", None),
            )
            for model, score in (("a", a), ("b", b))
        ),
        *(
            row("model_difference", "net", float(a - b), 1, attribute=measure, value="b")
            for measure in ("kid", "face_quality", "alignment")
        ),
        row("seed_pairs", "net", 380.0, n=380, attribute="face_quality", value="b"),
    )
    assert ("of a are closer" in text) == (a + 1 < b)
    assert ("of a have clearer" in text) == (a > b + 1)
    assert ("of a match their prompts better" in text) == (a > b + 1)
    assert text.count("no two models clearly differ") == 3 * (abs(a - b) <= 1)
    assert text.count("(paired by seed: 380 pairs)") == 1
    assert "FID" not in text


def test_a_language_gap_is_laid_at_its_encoder():
    even = [*alignment_rows("a", "SigLIP", 0.15)]
    assert "language" not in said(*even)
    text = said(*even, *alignment_rows("a", "CLIP", 0.25, 0.04))
    assert re.findall(r"Under (\w+), alignment is lower for (\w+)", text) == [("CLIP", "German")]
    assert "can be the encoder's own" in text


@pytest.mark.parametrize(("own", "verdict"), [(0.3, "higher"), (0.1, "lower"), (0.21, "neither")])
def test_the_own_prompt_is_held_against_the_reference(own, verdict):
    text = said(row("alignment", "net", own, 0.01), row("alignment_reference", "net", 0.2, 0.01))
    assert f"Under net, the images of a score {verdict}" in text


def test_a_model_without_german_prompts_gains_no_lead():
    english_only = [row("alignment", "CLIP", 0.25, 0.003, "b", language=c) for c in (None, "en")]
    paired = row("model_difference", "CLIP", 0.0, 0.004, attribute="alignment", value="b")
    text = said(*alignment_rows("a", "CLIP", 0.25, 0.04), *english_only, paired)
    assert "on the prompts that they share, no two models clearly differ" in text
    assert "better than" not in text
