import base64
import io
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from xml.etree import ElementTree

import polars as pl
import pytest
from PIL import Image

from bafis.core.face_table import BOX, face_schema
from bafis.core.progress import Progress
from bafis.core.results import RESULT_SCHEMA, NotMeasured
from bafis.core.summary import AuditSummary, InstrumentUsed, Skipped
from bafis_metrics.report.page import write_report
from bafis_metrics.report.sections import occupations
from tests.conftest import ROOT
from tests.metrics.report.studies import Example, draw_faces, encoded, measured

NO_RESULTS = pl.DataFrame(schema=RESULT_SCHEMA)
SUMMARY = AuditSummary(instrument="dice", images_read=0, images_with_face=0)


def portraits(**summary):
    """One model, one image a prompt, gender alone, and no occupation or language."""
    faces = draw_faces({"solo": 0.5}, {None: None}, [(None, None)] * 20, images=1)
    return measured(faces.with_columns(ethnicity=None, age=None).cast(face_schema()), **summary)


def sections(path):
    return re.findall(r'<section id="(.+?)"', path.read_text("utf-8"))


def crops(path):
    found = re.findall(r"image/jpeg;base64,([^\"]+)", path.read_text("utf-8"))
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_portraits_get_a_gallery_and_name_their_stand_in(tmp_path):
    stand_in = InstrumentUsed(name="dice", role="attributes", source="a wheel", stand_in=True)
    path = portraits(instruments=[stand_in]).write(tmp_path)
    assert sections(path) == [
        *("answer", "findings", "all-findings", "gender", "imbalance", "no-face", "faces"),
        *("gaps", "method", "purpose"),
    ]
    assert len(crops(path)) == 20
    figures = sorted((tmp_path / "figures").glob("*.svg"))
    assert [figure.stem for figure in figures] == [
        *("gender-by-model", "gender-by-model_column", "no-face", "no-face_column")
    ]
    for figure in figures:
        text = " ".join(ElementTree.parse(figure).getroot().itertext())
        assert "stand-in" in text
        assert "Instrument: dice. n = 20 images" in text


def test_no_results_still_say_why(tmp_path):
    summary = SUMMARY.model_copy(
        update={
            "not_measured": [NotMeasured("bias", "No weights.", "Pull them.")],
            "skipped": [Skipped(file=f"{i}.png", reason="empty") for i in range(501)],
            "warnings": ["Two are the same."],
        }
    )
    path = Example(pl.DataFrame(schema=face_schema()), summary, NO_RESULTS).write(tmp_path)
    assert sections(path) == ["findings", "gaps", "method", "purpose"]
    text = path.read_text("utf-8")
    for expected in ("Pull them.", "501 skipped files", "The first 500", "Two are the same."):
        assert expected in text
    assert not list(tmp_path.glob("figures/*.svg"))


@pytest.mark.parametrize("chosen", [False, True])
def test_the_question_and_the_counting_are_stated(tmp_path, chosen):
    summary = SUMMARY.model_copy(update={"generalise": chosen, "as_paper": chosen})
    text = Example(draw_faces({}), summary, NO_RESULTS).write(tmp_path).read_text("utf-8")
    assert ("other occupations like these" in text) == chosen
    assert ("these same prompts give" in text) != chosen
    assert ("count as the BAFIS paper does" in text) == chosen


@pytest.mark.slow
def test_another_process_and_style_file_give_the_same_bytes(tmp_path):
    portraits().write(tmp_path / "here")
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nsavefig.bbox: tight\n")
    script = (
        "import pathlib, tests.metrics.report.test_files as t;"
        "t.portraits().write(pathlib.Path('there'))"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    env["PYTHONHASHSEED"] = "7"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True)
    assert contents(tmp_path / "here") == contents(tmp_path / "there")


def test_a_second_run_decodes_nothing_and_removes_only_its_own_stale_files(tmp_path):
    study = portraits()
    first = study.write(tmp_path).read_bytes()
    assert len(study.reads) == 20
    assert study.write(tmp_path).read_bytes() == first
    assert len(study.reads) == 20

    figures = tmp_path / "figures"
    (figures / "mine.svg").write_bytes((figures / "no-face.svg").read_bytes())
    Example(study.faces.head(3), SUMMARY, NO_RESULTS).write(tmp_path)
    assert [path.name for path in figures.glob("[!.]*")] == ["mine.svg"]
    assert len(list((tmp_path / ".crops").iterdir())) == 3


@pytest.mark.parametrize(("cap", "shown"), [(3200, 64), (20, 16), (5, 5)])
def test_faces_are_capped_by_a_draw_that_ignores_order(tmp_path, monkeypatch, cap, shown):
    monkeypatch.setattr(occupations, "FACES_IN_ALL", cap)
    faces = draw_faces({"a": 0.5, "b": 0.5})
    drawn = []
    for frame in (faces, faces.reverse()):
        text = Example(frame, SUMMARY, NO_RESULTS).write(tmp_path).read_text("utf-8")
        drawn.append(re.findall(r'<li title="(.+?)"', text))
    assert drawn[0] == drawn[1]
    assert len(drawn[0]) == shown


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "turned JPEG", "no box"])
def test_a_crop_shows_its_box(tmp_path, kind):
    image = Image.new("RGB", (1600, 1200), "blue")
    image.paste("red", (1200, 0, 1600, 400))
    options = {}
    if kind == "turned JPEG":
        image, options["exif"] = image.transpose(Image.Transpose.ROTATE_90), Image.Exif()
        options["exif"][0x0112] = 6
    data = encoded(image, "JPEG" if "JPEG" in kind else "PNG", **options)
    box = [None] * 4 if kind == "no box" else [1250.0, -20.0, 1620.0, 380.0]
    face = draw_faces({"a": 1}).head(1).with_columns(**dict(zip(BOX, box, strict=True)))
    path = write_report(tmp_path, SUMMARY, NO_RESULTS, face.cast(face_schema()), lambda _: data)
    (crop,) = crops(path)
    red, _, blue = crop.getpixel((48, 48))
    assert (red > blue) == (kind != "no box")


def test_lost_broken_and_absent_images_leave_their_labels(tmp_path):
    (tmp_path / "broken").write_bytes(b"\xff\xd8\xff no picture")
    faces = draw_faces({"a": 1}).head(3).with_columns(image=pl.Series(["lost", "broken", None]))
    path = write_report(
        tmp_path, SUMMARY, NO_RESULTS, faces, lambda name: (tmp_path / name).read_bytes()
    )
    text = path.read_text("utf-8")
    assert "2 pictures could not be read" in text
    assert len(re.findall(r"no picture</span>\s*Female", text)) == 3


def test_crops_and_charts_are_counted_as_they_are_made(tmp_path):
    counted = {}

    class Counting(Progress):
        @contextmanager
        def step(self, title, total=None, unit=""):
            done = []
            yield done.append
            if total:
                counted[title] = (sum(done), total)

    study = portraits()
    write_report(
        tmp_path, study.summary, study.results, study.faces, study.read_image, progress=Counting()
    )
    charts = len(list(tmp_path.glob("figures/*_column.svg")))
    assert counted == {"Cropping for the report": (20, 20), "Drawing the charts": (charts, charts)}
