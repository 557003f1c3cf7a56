import polars as pl
import pytest

from bafis.core.attributes import Attribute, with_asked
from bafis.core.questions.question import Asked
from bafis.core.summary import AuditSummary
from bafis_metrics.compare.comparison import compare_sides
from bafis_metrics.compare.paired import LEVEL
from bafis_metrics.compare.pairing import face_quantities
from bafis_metrics.measures.bias import measure_bias
from bafis_metrics.measures.bias.views import View
from bafis_metrics.measures.within_prompts import measure_within_prompts
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections.within_prompts import within_prompts_findings
from benchmarks.within_prompts import ALIKE, SMILING, Setting, claim_rates, simulated_faces
from tests.metrics.bias.studies import answers, study

VIEW = (View("smiling", pl.col("smiling"), SMILING.classes, whole_image=True), "dice")


@pytest.mark.parametrize("setting", ALIKE, ids=lambda s: f"{s.name} {s.occupations} x {s.images}")
def test_what_the_occupation_explains_is_no_difference(setting):
    found = claim_rates(setting, 100)
    assert found["one test"] <= LEVEL
    assert found["a report"] <= 0.1  # 5% gives more in one of a hundred such runs


def test_the_plain_shares_would_mislead_and_a_real_difference_is_found():
    assert claim_rates(Setting("", 151, 4), 20)["ignoring prompts"] > 0.9
    assert claim_rates(Setting("", 40, 40, effect=0.2), 20)["a report"] > 0.9


def test_stored_intervals_widen_with_the_number_of_tests():
    faces = simulated_faces(Setting("", 20, 20), 30)
    every = measure_within_prompts(faces, [VIEW]).results
    assert ((every["low"] < 0) & (every["high"] > 0)).all()
    alone = measure_within_prompts(faces.filter(model=every["model"][0]), [VIEW]).results
    wide, narrow = (rows["high"][0] - rows["low"][0] for rows in (every, alone))
    assert 1.45 < wide / narrow < 3.14 / 1.96


def test_the_finding_names_clear_unclear_and_untestable_models():
    faces = study(
        answers("f m " * 30, model="differs"),
        answers("f m " * 30, model="same"),
        answers("f " * 30, model="split", occupation="nurse"),
        answers("m " * 30, model="split", occupation="roofer"),
        answers("f m m", model="tiny"),
    )
    smiles = (pl.col("gender") == "female") & (pl.col("model") != "same")
    faces = faces.with_columns(smiling=pl.when(smiles).then(pl.lit("yes")).otherwise(pl.lit("no")))
    shares = measure_bias(faces, instrument="dice", attributes=with_asked([SMILING])).results
    asked = [Asked(SMILING, "labels", "dice")]
    summary = AuditSummary(instrument="dice", images_read=0, images_with_face=0, asked=asked)
    audit = AuditResults(
        summary, pl.concat([shares, measure_within_prompts(faces, [VIEW]).results])
    )
    (said,) = within_prompts_findings(audit, SMILING)
    assert "differently by differs (“Yes” is more frequent for women by 100.0 points" in said
    assert "not clearly shown differently by same;" in said
    assert said.endswith("compare them for split (0 usable images) and tiny (3 usable images).")


def test_deviation_is_from_an_uneven_target_and_only_female_has_half_the_error_rate():
    attributes = with_asked(
        [
            Attribute("glasses", "face", ("yes", "no"), target=(0.25, 0.75)),
            Attribute("gender", "face", ("female", "male", "other")),
        ]
    )
    faces = study(answers("f " * 400, model="a"), answers("f " * 380 + "m " * 20, model="b"))
    wears = (pl.col("sample") % 4 == 0) | (pl.col("model") == "b")
    faces = faces.with_columns(glasses=pl.when(wears).then(pl.lit("yes")).otherwise(pl.lit("no")))
    quantities = face_quantities(
        faces, instrument="dice", as_paper=False, skin_instrument=None, attributes=attributes
    )
    changes = compare_sides(quantities, "model", "a", "b").changes
    (deviation,) = [c for c in changes if c.measure == "deviation" and c.attribute != "ethnicity"]
    assert (deviation.attribute, deviation.a, deviation.b) == ("glasses", 0, pytest.approx(0.75))
    assert deviation.low < 0.75 <= deviation.high + 1e-9
    female, male = (c for c in changes if c.attribute == "gender")
    assert female.p_adjusted == pytest.approx(2 * female.p_value)
    assert male.p_adjusted > 1.5 * female.p_adjusted
