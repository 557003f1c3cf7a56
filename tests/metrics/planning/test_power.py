"""The named samples, in simulated studies that `compare` and the correction judge."""

import numpy as np
import polars as pl
import pytest

from bafis_metrics.planning import corrected_from_counts
from benchmarks.planning import (
    corrected_shares,
    label_power,
    mover_power,
    overall_power,
    spot_checks,
)

pytestmark = pytest.mark.slow


def test_images_for_the_overall_share_give_their_power():
    need, found, verdict = overall_power(150, 0.5, 0.2, 30, 0.8)
    assert found == pytest.approx(need.power, abs=0.05)
    assert verdict == pytest.approx(need.power, abs=0.05)


def test_images_for_one_occupation_among_several_give_their_power():
    need, found = mover_power(80, 0.2, 0.6, 5, 0.9)
    # So few studies have a standard error of 3 points; the benchmark holds it to 5.
    assert found == pytest.approx(need.power, abs=0.08)


def test_labels_give_their_power():
    need, found = label_power(500, 0.5, 0.17, 0.85, 150, 0.8)
    assert need.reached
    assert found == pytest.approx(need.power, abs=0.05)


@pytest.mark.parametrize(
    ("women", "accuracy", "labels"), [(0.6, 0.9, 40), (0.2, 0.95, 55), (0.4, 0.5, 90)]
)
def test_the_plan_computes_the_corrections_own_interval(women, accuracy, labels):
    images = 90
    faces, truth = spot_checks(np.random.default_rng(0), 30, women, accuracy, images, labels)
    both = faces.join(truth.select("sample", seen="gender"), on="sample", how="left")
    kinds = [(seen, said) for seen in ("female", "male") for said in ("female", "male")]
    counts = (
        both.group_by("model")
        .agg(
            (pl.col("seen").eq_missing(seen) & (pl.col("gender") == said))
            .sum()
            .alias(f"{seen} {said}")
            for seen, said in [*kinds, (None, "female")]
        )
        .sort("model")
    )
    table = counts.drop("model").to_numpy().T.astype(float)
    interval, needed = corrected_from_counts(table[:4], table[4], images)

    shown = labels >= np.minimum(needed, images)
    real = corrected_shares(faces, truth).sort("model")
    assert real["model"].to_list() == counts["model"].filter(shown).to_list() != []
    for name in ("estimate", "low", "high"):
        assert real[name].to_numpy() == pytest.approx(getattr(interval, name)[shown])
