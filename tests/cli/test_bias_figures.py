"""Figures of the bias statistics, from a labels file to the audit's results."""

import polars as pl
import pytest

import bafis
from bafis.core.results import split_by
from bafis.core.study import open_study
from bafis.workflows.export import results_table

# For each model, occupation and group, the genders of its images.
ANSWERS = {
    ("edited", "baker", "before"): "mmmmm",
    ("edited", "baker", "after"): "ffmmm",
    ("edited", "florist", "before"): "fffff",
    ("edited", "florist", "after"): "ffffm",
    **{("sure", job, "before"): "m" * 12 for job in ("baker", "plumber", "judge", "welder")},
    **{("sure", job, "before"): "f" * 12 for job in ("florist", "maid")},
}


@pytest.fixture(scope="module")
def women(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    rows = [
        (f"{model}-{job}-{group}-{n}.png", model, job, group, "female" if letter == "f" else "male")
        for (model, job, group), letters in ANSWERS.items()
        for n, letter in enumerate(letters)
    ]
    columns = ["file", "model", "occupation", "group", "gender"]
    pl.DataFrame(rows, columns, orient="row").write_csv(folder / "labels.csv")
    bafis.audit(labels=folder / "labels.csv", study=folder / "study")
    with open_study(folder / "study") as study:
        return results_table(study).filter(measure="share", value="female")


def test_shares_come_by_occupation_and_group_where_a_model_has_several_groups(women):
    rows = split_by(women, "model", "occupation", "group")
    assert sorted(rows.select("model", "occupation", "group", "estimate", "n").rows()) == [
        ("edited", "baker", "after", 0.4, 5),
        ("edited", "baker", "before", 0.0, 5),
        ("edited", "florist", "after", 0.8, 5),
        ("edited", "florist", "before", 1.0, 5),
    ]


def test_unanimous_prompts_leave_room_for_what_so_few_images_cannot_show(women):
    (row,) = split_by(women, "model").filter(model="sure").to_dicts()
    # 0 of 48 allows 7.4% women in four prompts, and 24 of 24 allow 14.2% men in two.
    assert row["estimate"] == pytest.approx(1 / 3)
    assert (row["low"], row["high"]) == pytest.approx((0.858 / 3, 1 / 3 + 0.074 * 2 / 3), abs=0.005)
