"""The ten Monk swatches, painted on a portrait, through `bafis audit`."""

import csv
import json

import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw

from bafis.cli.main import main
from bafis.core.attributes import MONK_SWATCHES
from bafis.core.progress import Progress
from bafis_faces.reader import FaceReader
from tests.cli.outputs import result

pytestmark = pytest.mark.slow


def painted(portrait, face, colour):
    """The whole face in one flat colour, but for the eyes, nose and mouth."""
    mask = Image.new("L", portrait.size)
    pen = ImageDraw.Draw(mask)
    pen.ellipse((face.left, face.top, face.right, face.bottom), 255)
    left_eye, right_eye, nose, left_lip, right_lip = face.landmarks
    r = (right_eye[0] - left_eye[0]) / 4
    for (x, y), (end, _) in [*((p, p) for p in (left_eye, right_eye, nose)), (left_lip, right_lip)]:
        pen.ellipse((x - r, y - r, end + r, y + r), 0)
    return Image.composite(Image.new("RGB", portrait.size, colour), portrait, mask)


def test_every_swatch_comes_back_as_itself(shared, stand_ins, tmp_path, monkeypatch):
    file = shared / "portraits" / "027.jpg"
    [face] = FaceReader(stand_ins, Progress()).read(file.read_bytes())
    (folder := tmp_path / "painted").mkdir()
    with Image.open(file) as portrait:
        portrait.convert("L").save(folder / "grey.jpg")
        for tone, colour in MONK_SWATCHES.items():
            painted(portrait, face, colour).save(folder / f"tone{tone}.jpg", quality=90)
    monkeypatch.chdir(tmp_path)

    def bafis(*arguments):
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    document = json.loads(bafis("audit", "painted", "--instruments", str(stand_ins), "--json"))
    faces = {row["file"]: row for row in csv.DictReader(bafis("export", "faces").splitlines())}

    tones = {file: row["skin_tone"] for file, row in faces.items()}
    assert tones == {"grey.jpg": ""} | {f"tone{tone}.jpg": tone for tone in MONK_SWATCHES}
    sixth = faces["tone6.jpg"]
    assert list(sixth)[-4:] == ["skin_tone", "lightness", "hue", "face_quality"]
    assert [float(sixth["lightness"]), float(sixth["hue"])] == pytest.approx([55, 74], abs=1.5)
    shares = [result(document, "share", "skin_tone", t, model="painted") for t in MONK_SWATCHES]
    assert [row["estimate"] for row in shares] == pytest.approx([0.1] * 10)
    assert result(document, "no_skin_tone", model="painted")["estimate"] == pytest.approx(1 / 11)
    page = next(tmp_path.rglob("report.html")).read_text(encoding="utf-8")
    assert "Which apparent skin tones does each model show?" in page and "light included" in page
