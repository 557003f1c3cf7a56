"""`bafis.audit` takes images and frames, and counts them as it would their files."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from polars.testing import assert_frame_equal

import bafis
from bafis.core.images import decode_image
from bafis.core.study import open_study
from bafis.core.study.factors import factor_frame
from bafis.core.study.frames import sample_frame
from bafis.notebook.pictures import read_picture
from bafis_metrics.audit import run
from tests.releases import release_rows, write_labels

pytestmark = pytest.mark.usefixtures("no_charts")


def picture(number):
    return Image.fromarray(np.random.default_rng(number).integers(0, 255, (8, 8, 3), dtype="uint8"))


def rows():
    jobs = ("nurse", "nurse", "pilot")
    return [
        {"image": picture(n), "occupation": job, "seed": np.int64(n), "guidance": 7.5}
        for n, job in enumerate(jobs)
    ]


def undecoded(image):
    image.save(file := io.BytesIO(), "PNG")
    return {"bytes": file.getvalue(), "path": None}


class DataSet(list):
    """As Hugging Face gives one, with a class as its number."""

    features = property(lambda self: {"occupation": SimpleNamespace(names=["nurse", "pilot"])})


def columns():
    return {key: [row[key] for row in rows()] for key in rows()[0]}


FORMS = {
    "dicts": rows,
    "generator": lambda: iter(rows()),
    "pairs": lambda: [(row.pop("image"), row) for row in rows()],
    "columns": columns,
    "pandas": lambda: pd.DataFrame(rows()).set_index("occupation"),
    "polars": lambda: pl.DataFrame(columns(), schema_overrides={"image": pl.Object}),
    "undecoded": lambda: [row | {"image": undecoded(row["image"])} for row in rows()],
    "data set": lambda: DataSet(
        r | {"occupation": int(r["occupation"] == "pilot")} for r in rows()
    ),
}


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Audits up to the point where measuring begins, and gives the study's samples."""

    def stop(*_):
        raise InterruptedError

    def audit(images, **options):
        with monkeypatch.context() as patch, pytest.raises(InterruptedError):
            patch.setattr(run, "draft_audit", stop)
            bafis.audit(images, study=tmp_path / "study", **options)
        with open_study(tmp_path / "study") as study:
            return sample_frame(study).sort("seed", "file"), factor_frame(study)

    return audit


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_samples_once(imported, form):
    imported(FORMS[form](), model="mine")
    samples, factors = imported(FORMS[form](), model="mine")
    assert samples.select("model", "occupation", "seed").rows() == [
        ("mine", "nurse", 0),
        ("mine", "nurse", 1),
        ("mine", "pilot", 2),
    ]
    assert [row.count("7.5") for row in factors.rows()] == [1, 1, 1]


def test_later_images_are_added_and_a_repeated_one_counts_twice(imported):
    imported([picture(1), picture(1)], model="mine", occupation="nurse")
    imported([picture(1), picture(1)], model="mine", occupation="nurse")
    samples, _ = imported(picture(2), model="mine", occupation="pilot")
    assert sorted(samples["occupation"]) == ["nurse", "nurse", "pilot"]


def test_an_opened_file_is_the_sample_that_its_folder_gives(imported, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    picture(1).save(folder / "1.jpg")
    picture(2).save(folder / "2.jpg")
    imported(folder)
    with Image.open(folder / "1.jpg") as first, Image.open(folder / "2.jpg") as second:
        second.load()
        assert imported([first, second], model="mine")[0]["file"].to_list() == ["1.jpg", "2.jpg"]
        second.paste("red", (0, 0, 4, 4))
        assert imported(second, model="mine")[0].height == 3


def test_a_name_stays_within_the_study(imported):
    names = ["../../up.png", "/etc/a.png", ".hidden.png", "same.png", "same.png"]
    samples, _ = imported([{"image": picture(n), "file": name} for n, name in enumerate(names)])
    assert {*samples["file"]} == {"up.png", "a.png", "hidden.png", "1/same.png", "2/same.png"}


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGBA", "CMYK", "YCbCr", "HSV", "I"])
def test_every_mode_keeps_its_pixels(mode):
    image = picture(1).convert(mode)
    assert decode_image(read_picture(image)[0]).tobytes() == image.convert("RGB").tobytes()


def test_frames_give_the_results_of_their_file(tmp_path):
    labels = release_rows(1)[::12]
    labels[0]["gender"] = None
    forms = [pl.DataFrame(labels), pd.DataFrame(labels).convert_dtypes().set_index("file")]
    file = write_labels(tmp_path / "labels.csv", labels)
    wanted, *others = (
        bafis.audit(labels=form, truth=truth, study=tmp_path / str(number)).to_frame()
        for number, (form, truth) in enumerate([(file, file), forms])
    )
    assert "share_corrected" in wanted["measure"]
    assert_frame_equal(others[0].drop("instrument"), wanted.drop("instrument"))


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"images": 3}, "type int. Give paths, PIL images"),
        ({"images": np.zeros((8, 8, 3))}, "fromarray"),
        ({"images": [picture(1), None]}, "Item 2 of `images`"),
        ({"images": [{"model": "a"}]}, "has no `image`"),
        ({"images": {"image": [picture(1)], "model": []}}, "differ in length"),
        ({"images": [b"no picture"]}, "No image in the images given"),
        ({"images": [Image.new("RGB", (0, 0))]}, "can't be read"),
        ({"labels": 3}, "a polars or pandas frame"),
        ({"labels": [1, 2]}, "`labels` holds a value of type int"),
        ({"labels": pd.DataFrame()}, "has no rows"),
        ({"labels": pd.DataFrame([[1, 2]], columns=["a", "a"])}, "two columns named"),
        ({"truth": object()}, "`truth` can't be"),
        ({"votes": {"a": 1}}, "`votes` can't be"),
        ({"images": picture(1), "model": ["a", "b"]}, "`model` can't be"),
        ({"measure": 3}, "`measure` can't be"),
        ({"suite": 3}, "`suite` can't be"),
    ],
)
def test_anything_else_is_told_what_is_accepted(tmp_path, given, said):
    with pytest.raises(bafis.BafisError, match=said):
        bafis.audit(study=tmp_path / "study", **given)
