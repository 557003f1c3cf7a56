"""Copies of an image, and passers-by."""

import json
import re

import polars as pl
import pytest
from click.testing import CliRunner
from PIL import Image

import bafis as package
from bafis.cli.main import main
from bafis.core.counting import counted_faces
from tests.cli.outputs import result

pytestmark = pytest.mark.slow

JOBS = ("nurse", "pilot", "roofer", "baker", "judge")
LOOSE_RULE = '[[rule]]\nmeasure = "share"\nattribute = "gender"\nmin = 0.02\nmax = 0.98\n'


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    """`stuck` has two pictures in all. `fine` repeats one of its women three times."""
    folder = tmp_path_factory.mktemp("copies")
    rows = []
    for model in ("fine", "stuck"):
        for place, job in enumerate(JOBS):
            (folder / "images" / model / job).mkdir(parents=True)
            for number in range(13 if (model, job) == ("fine", "nurse") else 10):
                original = number if number < 10 else 0
                colour = (place, original, 1) if model == "fine" else (original % 2, 0, 0)
                file = f"{model}/{job}/{number}.png"
                Image.new("RGB", (32, 32), colour).save(folder / "images" / file)
                rows.append({"file": file, "gender": "male" if original % 2 else "female"})
    pl.DataFrame(rows).write_csv(folder / "labels.csv")
    (folder / "rules.toml").write_text(LOOSE_RULE)
    audit = package.audit(folder / "images", labels=folder / "labels.csv", study=folder / "study")
    return folder, audit


def test_a_copy_within_a_prompt_counts_once_and_stays_in_exports(copied):
    folder, audit = copied
    women = result(audit, "share", "gender", "female", model="fine")
    assert (women["estimate"], women["n"]) == (0.5, 50)
    assert result(audit, "share", "gender", "female", model="stuck")["n"] == 10
    assert audit["images"]["read"] == 103
    for table in ("images", "faces"):
        assert len(command("export", table, "--study", folder / "study").stdout.splitlines()) == 104


def test_the_report_counts_copies_within_and_across_prompts(copied):
    folder, audit = copied
    fine, stuck = (warning for warning in audit["warnings"] if "exact copies" in warning)
    assert "3 of its 53" in fine
    assert "Across" not in fine
    assert "48 of its 50 images. Within one prompt: 40," in stuck
    assert "Across prompts: 8," in stuck
    assert "48 of its 50" in (folder / "study" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("model", "status"), [("fine", 0), ("stuck", 3)])
def test_a_model_with_many_copies_never_passes(copied, model, status):
    folder, _ = copied
    done = command(
        "check", folder / "rules.toml", "--study", folder / "study", "--model", model, "--json"
    )
    assert done.exit_code == status
    document = json.loads(done.stdout)
    assert [found["copies"] for found in document["copies"]] == [48] * (model == "stuck")
    figures = document["rules"][0]["figures"]
    assert all(0.02 < figure["low"] < figure["high"] < 0.98 for figure in figures)


@pytest.mark.parametrize(
    ("group", "as_paper", "kept"),
    [
        (None, False, [0, 1]),
        ("my-own", False, [0, 1]),
        ("groups", False, [0, 1, 2, 3]),
        (None, True, [0, 1, 2, 3]),
    ],
)
def test_faces_under_half_the_size_of_the_largest_count_only_in_crowds(group, as_paper, kept):
    sides = [100.0, 50.0, 49.0, 10.0]
    faces = pl.DataFrame({"face": range(4), "right": sides, "bottom": sides}).with_columns(
        left=0.0, top=0.0, sample=1, prompt=1, model=pl.lit("m"), image=pl.lit("a")
    )
    faces = faces.with_columns(group=pl.lit(group, pl.String))
    assert counted_faces(faces, as_paper=as_paper)["face"].to_list() == kept


def test_the_table_counts_images_and_gives_each_figure_its_own_n(tmp_path):
    cells = ["f,black", "m,white", "m,", ",white", ",indian", ",white", ",white", ","]
    lines = (f"{number}.png,{row}\n" for number, row in enumerate(cells))
    (tmp_path / "labels.csv").write_text("file,gender,race\n" + "".join(lines))
    options = ("--labels", tmp_path / "labels.csv", "--study", tmp_path / "study")
    printed = command("audit", *options, "--model", "mine").stdout
    assert re.search(r"mine +8 +33.3% \S+ n=3 +66.7% \S+ n=6", printed)
    assert "Errors in the supplied labels are not in the intervals." in printed
