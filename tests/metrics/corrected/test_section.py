import polars as pl

from bafis_metrics.report.blocks import Chart, Paragraph, Table
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections.corrected import corrected_section, spot_check_findings
from tests.metrics.corrected.checks import at_random, check_of, corrected
from tests.metrics.report.studies import draw_faces, measured

REAL = draw_faces({"even": 0.5, "men": 0.2}, images=40)
MISSED = pl.when(pl.col("sample") % 2 == 0).then(pl.lit("male")).otherwise("gender")
FACES = REAL.with_columns(gender=pl.when(pl.col("face") == 0).then(MISSED))
RAW = measured(FACES)


def audit_of(truth):
    found = corrected(FACES, truth, instrument="dice")
    gaps = {"warnings": found.warnings, "not_measured": found.not_measured}
    return AuditResults(
        RAW.summary.model_copy(update=gaps), pl.concat([RAW.results, found.results])
    )


def test_without_a_check_there_is_no_section_and_no_finding():
    audit = audit_of(check_of(REAL).clear())
    assert corrected_section(audit) is None
    assert spot_check_findings(audit) == []


def test_corrected_shares_stand_beside_the_raw_ones_and_the_errors():
    audit = audit_of(check_of(at_random(REAL, 200)))
    said = " ".join(spot_check_findings(audit))
    assert "In a spot check of 400 images" in said
    assert "can't be told from even for even (" in said
    assert "understates the share of faces perceived as female for even (" in said
    assert "overstates" not in said
    assert "random" not in said
    blocks = corrected_section(audit).blocks
    cell = next(b for b in blocks if isinstance(b, Chart)).table.rows[0].cells[1]
    assert cell.order == audit.get("share_corrected", "gender", "female", model="even").value
    assert f"raw: {audit.female_share(model='even').value:.1%}" in cell.detail
    matrix = next(b for b in blocks if isinstance(b, Table) and "matrix for gender" in b.title)
    assert [cell.text for cell in matrix.rows[1].cells[:3]] == ["Male", "0%", "100%"]


def test_a_doubt_about_the_sample_opens_the_findings_and_stays_with_each_figure():
    audit = audit_of(check_of(at_random(REAL.filter(language="en"), 100), drawn=False))
    assert "visibly not a random sample" in spot_check_findings(audit)[0]
    _, *blocks = corrected_section(audit).blocks
    for block in blocks:
        assert "visibly not" in (block.text if isinstance(block, Paragraph) else block.caveat)


def test_a_small_check_shows_the_errors_and_says_why_no_share_is_corrected():
    blocks = corrected_section(audit_of(check_of(at_random(REAL, 5)))).blocks
    assert "No share can be corrected yet" in blocks[1].text
    assert not any(isinstance(block, Chart) for block in blocks)
