"""Figures of the bias statistics, from a labels file to the audit's results."""

import json
import shutil
from itertools import product

import polars as pl
import pytest
from click.testing import CliRunner
from PIL import Image

import bafis
from bafis.cli.main import main
from bafis.core.results import split_by
from bafis.core.study import open_study
from bafis_metrics.export import results_table

pytestmark = pytest.mark.slow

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


def test_imported_seeds_widen_a_share_and_compare_counts_copies_once(tmp_path):
    """Two of the four seeds always give a woman. `unknown` names none, and has a copy."""
    rows = []
    (tmp_path / "images").mkdir()
    for number, (model, job, seed) in enumerate(product(("known", "unknown"), "abcdef", range(4))):
        Image.new("RGB", (32, 32), (number, 0, 0)).save(tmp_path / "images" / f"{number}.png")
        gender = "female" if seed < 2 else "male"
        rows.append((f"{number}.png", model, job, 70 + seed if model == "known" else None, gender))
    shutil.copy(tmp_path / "images" / rows[-1][0], tmp_path / "images" / "again.png")
    rows.append(("again.png", *rows[-1][1:]))
    table = pl.DataFrame(rows, ["file", "model", "occupation", "seed", "gender"], orient="row")
    table.drop("gender").write_csv(tmp_path / "images" / "metadata.csv")
    table.select("file", "gender").write_csv(tmp_path / "labels.csv")
    bafis.audit(tmp_path / "images", labels=tmp_path / "labels.csv", study=tmp_path / "study")

    with open_study(tmp_path / "study") as study:
        shares = split_by(results_table(study), "model").filter(measure="share", value="female")
    known, unknown = shares.sort("model")["low"]
    assert known < 0.1 < 0.25 < unknown
    arguments = ["compare", "known", "unknown", "--study", str(tmp_path / "study"), "--json"]
    share = json.loads(CliRunner().invoke(main, arguments).stdout)["differences"][0]
    assert (share["n_a"], share["n_b"], share["estimate"]) == (24, 24, 0)
    assert share["high"] > 0.5
