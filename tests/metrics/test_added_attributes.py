"""An attribute that is added to the table gets every statistic, and a section of the report."""

import polars as pl
import pytest

from bafis.core.attributes import ATTRIBUTES, Attribute
from bafis.core.results import split_by
from bafis_metrics.check.findings import Verdict
from bafis_metrics.check.judging import check_results
from bafis_metrics.check.rules import Rule
from bafis_metrics.compare.comparison import compare_sides
from bafis_metrics.compare.pairing import face_quantities
from bafis_metrics.measures.bias import measure_bias
from bafis_metrics.measures.second import measure_second_opinion
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections import build_sections
from tests.metrics.bias.studies import answers, figure, study
from tests.metrics.corrected.checks import at_random, check_of, corrected
from tests.metrics.report.studies import draw_faces, findings, measured

SMILING = Attribute("smiling", "face", ("yes", "no"))
# Its classes have the names of columns.
FRAMING = Attribute("framing", "image", ("model", "group"), target=(0.5, 0.5))


@pytest.fixture
def added(monkeypatch):
    for attribute in (SMILING, FRAMING):
        monkeypatch.setitem(ATTRIBUTES, attribute.name, attribute)


@pytest.fixture
def faces(added):
    """Model a smiles and frames a group in 1 image of 4; b in 3 of 4."""
    often = (pl.col("sample") % 4 > 0) == (pl.col("model") == "b")
    return draw_faces({"a": 0.5, "b": 0.5}).with_columns(
        smiling=pl.when(pl.col("face").is_not_null()).then(either(often, "yes", "no")),
        framing=either(often, "group", "model"),
    )


def either(condition, yes, no):
    return pl.when(condition).then(pl.lit(yes)).otherwise(pl.lit(no))


def titles(summary, results, faces):
    sections = build_sections(AuditResults(summary, results), faces, None)
    return {s.title: [getattr(block, "title", "") for block in s.blocks] for s in sections}


@pytest.mark.parametrize("as_paper", [False, True])
def test_a_whole_image_counts_once_with_three_faces_or_none(added, as_paper):
    labels = either(pl.col("sample") == 0, "group", "model")
    faces = study(answers("fff m - -")).with_columns(framing=labels)
    found = measure_bias(faces, instrument="test", as_paper=as_paper)
    share = figure(found, "share", "framing", "group")
    assert (share["estimate"], share["n"]) == (0.25, 4)
    assert share["low"] < 0.25 < share["high"]


def test_whole_images_are_counted_where_none_has_a_face(added):
    faces = study(answers("- -")).with_columns(framing=pl.lit("group"))
    assert figure(measure_bias(faces, instrument="test"), "share", "framing", "group")["n"] == 2


def test_only_an_attribute_with_a_target_has_a_deviation(faces):
    attributes = set(measured(faces).results.filter(measure="deviation")["attribute"])
    assert "framing" in attributes
    assert "smiling" not in attributes


def test_an_audit_without_its_labels_says_nothing_new(request):
    def audited():
        example = measured(draw_faces({"a": 0.5}))
        shown = titles(example.summary, example.results, example.faces)
        return example.summary, example.results.rows(), shown

    before = audited()
    request.getfixturevalue("added")
    assert audited() == before


def test_a_spot_check_corrects_it(added):
    faces = draw_faces({"a": 0.5}, images=20).with_columns(
        smiling=pl.lit("yes"), framing=pl.lit("model")
    )
    # The image's label holds also where the checker finds no face.
    no_face = pl.col("sample") % 2 == 0
    truth = check_of(faces, smiling=pl.lit("no"), framing=pl.lit("group"), not_a_face=no_face)
    found = corrected(faces, truth)
    for attribute, value in (("smiling", "no"), ("framing", "group")):
        assert figure(found, "share_corrected", attribute, value)["estimate"] == 1
    assert figure(found, "accuracy", "framing")["n"] == truth.height
    assert figure(found, "accuracy", "smiling")["n"] == truth.remove(no_face).height


@pytest.mark.slow
def test_the_report_has_its_findings_shares_corrections_and_second_opinion(faces):
    example = measured(faces)
    check = corrected(faces, check_of(at_random(faces, 70)), "dice")
    second = measure_second_opinion(faces, faces, instruments=("dice", "other"))
    assert split_by(second).filter(measure="kappa", attribute="framing")["n"].item() == faces.height
    results = pl.concat([example.results, check.results, second])
    shown = titles(example.summary, results, faces)
    assert "How often does each model show each class of “smiling”?" in shown["Smiling"]
    assert "Share of images, by class of “framing” and occupation" in shown["Framing"]
    assert "Confusion matrix for framing, over all models" in shown["Corrected by a spot check"]
    assert "Corrected share of faces by class of “smiling”" in shown["Corrected by a spot check"]
    said = " ".join(findings(example.summary, results))
    assert "The most frequent class of “smiling” is Yes for b" in said


@pytest.mark.slow
def test_compare_and_check_cover_it(faces):
    quantities = face_quantities(faces, instrument="dice", as_paper=False, skin_instrument=None)
    changes = compare_sides(quantities, "model", "a", "b").changes
    different = {(change.attribute, change.value) for change in changes if change.different}
    assert different == {("smiling", "yes"), ("framing", "model")}

    rule = Rule(measure="share", attribute="framing", target="uniform", within=0.05)
    assert (
        check_results([rule], measured(faces).results, faces, models=["a"]).verdict == Verdict.FAIL
    )
