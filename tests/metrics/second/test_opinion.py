"""Simulated labels, with a second instrument whose mistakes are planted."""

from dataclasses import replace

import polars as pl
import pytest

from bafis_metrics.measures.second import measure_second_opinion
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections.second_opinion import second_findings, second_opinion_section
from tests.metrics.bias.studies import answers, study
from tests.metrics.report.studies import draw_faces, measured

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first():
    faces = draw_faces({"steady": 0.1, "shaky": 0.1})
    return measured(faces.with_columns(image=pl.col("sample").cast(pl.String)))


def with_second(first, **changes):
    second = first.faces.with_columns(**changes)
    rows = measure_second_opinion(first.faces, second, instruments=("dice", "coins"))
    return replace(first, results=pl.concat([first.results, rows]))


def audit_of(example):
    return AuditResults(example.summary, example.results)


def test_a_finding_that_one_instrument_makes_is_flagged(first):
    flipped = (pl.col("model") == "shaky") & (pl.col("sample") % 2 == 0)
    gender = pl.when(flipped).then(pl.lit("female")).otherwise("gender")
    audit = audit_of(with_second(first, gender=gender))
    flagged = [said for said in second_findings(audit) if said.startswith("Holds under only one")]
    assert "fewer than half of the faces of shaky are perceived as female under dice" in flagged[0]
    assert "the female share is higher for shaky than for steady under coins" in flagged[1]
    assert not any("faces of steady" in said or "ethnicity" in said for said in flagged)
    assert audit.get("kappa", "gender", model="steady").value == 1
    assert audit.get("kappa", "gender", model="shaky").high < 0.7
    table = second_opinion_section(audit).blocks[1]
    assert [table.rows[n].cells[1].text for n in (0, -1)] == ["only the first", "both"]


def test_kappa_shows_the_class_and_language_in_which_they_differ(first):
    misread = (pl.col("language") == "de") & (pl.col("ethnicity") == "black")
    ethnicity = pl.when(misread).then(pl.lit("indian")).otherwise("ethnicity")
    example = with_second(first, ethnicity=ethnicity)
    audit = audit_of(example)
    assert audit.get("kappa", "ethnicity", "black", language="de").value == pytest.approx(0)
    assert audit.get("kappa", "ethnicity", "black", language="en").value == 1
    assert audit.get("kappa", "ethnicity", "white", language="de").value == 1
    assert not any("only one" in said for said in second_findings(audit))
    assert not example.results.drop("estimate", "low", "high", "n").is_duplicated().any()


def test_passers_by_do_not_count_and_a_crowd_weighs_as_one_image():
    def faces(portraits, crowds):
        frame = study(answers(portraits, group="direct"), answers(crowds, group="groups"))
        return frame.with_columns(image=pl.col("sample").cast(pl.String))

    rows = measure_second_opinion(
        faces("fm mf", "ffff mm"), faces("ff mm", "ffmm mm"), instruments=("a", "b")
    )
    found = rows.filter(pl.col("model").is_null(), measure="kappa")
    # They agree on 3.5 of 4 images, and would on half by chance.
    assert found.select("estimate", "n").rows() == [(0.75, 4)]
