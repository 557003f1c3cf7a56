"""Skin tone from pixels, on drawn faces whose colour is known."""

import numpy as np
import pytest
from alembic import command
from PIL import Image, ImageDraw
from sqlalchemy import MetaData

from bafis.core.attributes import MONK_SWATCHES
from bafis.core.study import open_study, schema
from bafis.core.study.upgrade import alembic_config
from bafis_faces.detect.search import Face
from bafis_faces.reader import FaceReader
from bafis_faces.readers.skin import read_skin, to_lab
from tests.faces.graphs import marked
from tests.faces.studies import add_images, measure_faces, png, rows

POINTS = [(70, 90), (130, 90), (100, 125), (78, 155), (122, 155)]
FACE = Face(1, 40, 30, 160, 190, POINTS)
OLDER = ("images", "prompts", "samples", "methods", "scans", "faces", "readings")


def drawn(tone, *covered):
    image = Image.new("RGB", (200, 200), "blue")
    pen = ImageDraw.Draw(image)
    pen.ellipse((40, 30, 160, 190), MONK_SWATCHES[tone])
    for box in covered:
        pen.rectangle(box, "black" if tone != "10" else "white")
    return image


def test_lab_of_known_colours():
    found = to_lab([(255, 255, 255), (255, 0, 0), (0, 0, 255), (5, 5, 5)])
    known = [(100, 0, 0), (53.24, 80.09, 67.20), (32.30, 79.19, -107.86), (1.37, 0, 0)]
    assert found == pytest.approx(np.array(known), abs=0.01)


@pytest.mark.parametrize("tone", MONK_SWATCHES)
def test_a_hat_and_a_beard_change_nothing(tone):
    plain = read_skin(drawn(tone), FACE)
    assert plain.skin_tone == tone
    assert read_skin(drawn(tone, (0, 0, 200, 80), (0, 135, 200, 200)), FACE) == plain


def test_a_vivid_colour_goes_by_its_lightness():
    skin = read_skin(Image.new("RGB", (200, 200), (110, 55, 15)), FACE)
    assert (skin.skin_tone, round(skin.lightness)) == ("8", 30)


def test_the_patches_turn_with_the_face():
    turned = Face(1, 30, 40, 190, 160, [(y, 200 - x) for x, y in POINTS])
    assert read_skin(drawn("7").rotate(90), turned) == read_skin(drawn("7"), FACE)


@pytest.mark.parametrize(("nose", "hidden"), [(125, (105, 0, 200, 200)), (75, (0, 0, 95, 200))])
def test_the_cheek_behind_the_nose_is_not_read(nose, hidden):
    face = Face(1, 40, 30, 160, 190, [*POINTS[:2], (nose, 125), *POINTS[3:]])
    assert read_skin(drawn("6", hidden, (0, 0, 200, 80)), face).skin_tone == "6"


def test_patches_outside_the_image_are_dropped():
    assert read_skin(drawn("4").crop((0, 0, 200, 100)), FACE).skin_tone == "4"
    assert read_skin(drawn("4").crop((0, 0, 200, 45)), FACE) is None
    assert read_skin(drawn("4"), Face(1, 40, 30, 160, 190, [(9, 9)] * 5)) is None


def test_greyscale_has_no_tone_and_grey_skin_in_a_colour_image_has():
    assert read_skin(drawn("5").convert("L").convert("RGB"), FACE) is None
    image = drawn("10")
    ImageDraw.Draw(image).ellipse((40, 30, 160, 190), (30, 30, 30))
    assert read_skin(image, FACE).skin_tone == "10"


def test_a_study_of_the_older_format_gets_its_tones_without_weights(
    study, measure, instruments, listener
):
    add_images(study, {"two": png(marked((32, 6, 6), (16, 30, 30))), "none": png(marked())})
    measure()
    tables = (schema.faces, schema.readings, schema.tones)
    before = [rows(study, table) for table in tables]
    assert len(before[-1]) == 2
    with open_older(study) as older:
        for weights in instruments.glob("*.onnx"):
            weights.unlink()
        reader = FaceReader(instruments, listener)
        assert [image.read for image in reader.store(older).pending()] == [True]
        runs = [measure_faces(older, instruments=instruments, progress=listener) for _ in range(2)]
        assert [(run.decoded, run.classified) for run in runs] == [(1, 0), (0, 0)]
        assert [rows(older, table) for table in tables] == before


def open_older(study):
    """The study's rows in a study of format 0002, which is then opened."""
    tables = [schema.metadata.tables[name] for name in OLDER]
    kept = {table: [row._asdict() for row in rows(study, table)] for table in tables}
    with study.engine.begin() as connection:
        schema.metadata.drop_all(connection)
        connection.exec_driver_sql("DROP TABLE alembic_version")
        command.upgrade(alembic_config(connection), "0002")
        older = MetaData()
        older.reflect(connection, only=OLDER)
        for table, stored in kept.items():
            flat = [row | row.get("classes", {}) for row in stored]
            connection.execute(older.tables[table.name].insert(), flat)
    return open_study(study.folder)
