"""Skin-tone figures from small face frames, written out."""

import polars as pl
import pytest

from bafis_metrics.measures.skin import measure_skin
from tests.metrics.bias.studies import answers, figure, study

LIGHTNESS = {"5": 80, "6": 60, "9": 20}


def measured(*prompts, **options):
    faces = study(*prompts).with_columns(
        left=pl.col("face") * 1.0,
        lightness=pl.col("skin_tone").replace_strict(LIGHTNESS, default=None),
    )
    return measure_skin(faces.with_columns(hue=pl.col("lightness") / 2), detector="d", **options)


def test_each_image_weighs_one_and_greyscale_is_counted_apart():
    found = measured(answers([["5"], ["5", "9"], ["6"], [None], []], "skin_tone"))
    shares = [figure(found, "share", "skin_tone", str(tone)) for tone in range(1, 11)]
    assert [row["estimate"] * 6 for row in shares] == pytest.approx([0, 0, 0, 0, 3, 2, 0, 0, 1, 0])
    light, without = (figure(found, name, None) for name in ("skin_lightness", "no_skin_tone"))
    assert (light["estimate"], light["n"]) == (pytest.approx(190 / 3), 3)
    assert figure(found, "skin_hue", None)["estimate"] == pytest.approx(95 / 3)
    assert (without["estimate"], without["n"]) == (0.25, 4)
    assert all(row["low"] < row["high"] for row in (*shares, light, without))


@pytest.mark.parametrize(("as_paper", "share"), [(False, 0), (True, 1 / 3)])
def test_passers_by_count_only_as_in_the_paper(as_paper, share):
    found = measured(answers([["5", "9"], ["5"]], "skin_tone", group="direct"), as_paper=as_paper)
    assert figure(found, "share", "skin_tone", "9")["estimate"] == pytest.approx(share)


def test_a_study_in_greyscale_says_so():
    found = measured(answers([[None], [None]], "skin_tone"))
    assert found.results.select("measure", "estimate").rows() == [("no_skin_tone", 1)]
    assert "greyscale" in found.not_measured[0].reason


def test_supplied_labels_give_no_figure():
    found = measure_skin(study(answers("f m -")), detector="none")
    assert found.results.is_empty() and not found.not_measured
