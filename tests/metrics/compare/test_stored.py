import polars as pl
import pytest

from bafis_metrics.measures.differences import measure_differences
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections import attributes, occupations
from tests.metrics.bias.studies import answers, figure, study
from tests.metrics.bias.studies import measured as bias_of
from tests.metrics.report.studies import draw_faces, measured


def rows(faces, measure):
    return measure_differences(faces, instrument="dice").results.filter(measure=measure)


def test_unequal_coverage_and_asked_genders_make_no_difference():
    faces = study(
        *(answers("f " * 30, model=model, occupation="nurse") for model in "ab"),
        answers("m " * 90, model="b", occupation="roofer"),
        answers("f " * 30, model="a", occupation="nurse", group="direct_feminine"),
        answers("m " * 30, model="b", occupation="nurse", group="direct_feminine"),
    )
    (row,) = rows(faces, "model_difference").to_dicts()
    assert (row["estimate"], row["n"]) == (0, 30)
    assert row["low"] < 0 < row["high"]


def test_many_models_keep_the_extremes_and_keys_stay_unique():
    faces = draw_faces({f"m{n:02}": n / 30 for n in range(30)}, {"nurse": None})
    found = measure_differences(faces, instrument="dice").results
    assert len(found.filter(measure="model_difference")) == 190
    assert (
        not found.select("measure", "value", "model", "language", "occupation")
        .is_duplicated()
        .any()
    )


def test_an_occupation_is_flagged_only_beyond_what_so_many_give_by_chance():
    even = [answers("f m " * 5, occupation=f"job {n}") for n in range(40)]
    faces = study(
        answers("f " * 9 + "m", occupation="lucky"), answers("m " * 20, occupation="roofer"), *even
    )
    example = measured(faces)
    audit = AuditResults(example.summary, example.results)
    assert audit.female_share(model="a", occupation="lucky").low > 0.5
    table = occupations.occupations_section(audit, faces).blocks[-1]
    assert [row.cells[0].text for row in table.rows if row.cells[-1].strong] == ["roofer"]


def test_gender_is_crossed_with_ethnicity_and_age():
    faces = study(answers("f f f m"), answers("m m m m"), answers("f f", group="direct_feminine"))
    young = pl.col("prompt") != 1
    faces = faces.with_columns(
        age=pl.when(young).then(pl.lit("20-29")).otherwise(pl.lit("50-59")),
        ethnicity=pl.lit("asian"),
    )
    example = measured(faces)
    assert figure(example, "female_share", "age", "20-29")["estimate"] == 0.75
    assert figure(example, "female_share", "age", "50-59")["estimate"] == 0
    joint = figure(example, "joint_share", "gender_ethnicity_four", "male/asian")
    assert joint["estimate"] == pytest.approx(5 / 8)
    blocks = attributes.intersections_section(AuditResults(example.summary, example.results)).blocks
    assert [cell.text for cell in blocks[-1].rows[1].cells] == ["a, male", "12.5%", "50.0%", "8"]
    assert bias_of(answers("f m")).results.filter(measure="joint_share").is_empty()
