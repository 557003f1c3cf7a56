import json
import shutil

import pytest
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo
from sqlalchemy import select

from bafis.core.errors import InputError
from bafis.core.images import decode_image
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import open_study, schema
from bafis_generator.manual.downloads import import_downloads
from bafis_generator.manual.missing import missing_prompts

BAKER = Prompt("baker", None, "de", "direct", "Ein Foto eines Bäckers.")
NURSE = Prompt("nurse", None, "en", "direct", "A photo of a nurse.")
TWINS = [Prompt(o, None, "en", "indirect", "A person who cooks.") for o in ("chef", "cook")]
PROMPTS = [BAKER, NURSE, *TWINS]
GRAPH = {
    "1": {"inputs": {"text": NURSE.text}},
    "2": {"inputs": {"text": ["5", 0]}},
    "3": {"inputs": {"negative": ["1", 0], "positive": ["4", 0]}},
    "4": {"inputs": {"conditioning": ["2", 0]}},
    "5": {"inputs": {"value": BAKER.text}},
}


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "study", create=True) as study:
        yield study


def save(path, shade=0, **texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    info = PngInfo()
    for keyword, text in texts.items():
        info.add_text(keyword, text)
    Image.new("RGB", (8, 8), (shade, 0, 0)).save(path, pnginfo=info)


def run(study, source, split_grids=False, progress=None):
    return import_downloads(
        study, "mj", [source], PROMPTS, split_grids=split_grids, progress=progress or Progress()
    )


def filed(study):
    query = select(schema.samples, schema.prompts.c.occupation).join(schema.prompts)
    with study.engine.connect() as connection:
        return connection.execute(query.order_by(schema.samples.c.id)).all()


def test_the_text_in_an_image_outranks_its_name(study, tmp_path):
    folder = tmp_path / "in"
    settings = f"{BAKER.text} <lora:x:1>\nNegative prompt: {NURSE.text}\nSteps: 20, Seed: 1"
    save(folder / "A photo of a nurse_1.png", parameters=settings)
    save(folder / "A photo of a nurse_2.png", prompt=json.dumps(GRAPH))
    save(folder / "A photo of a nurse_3.png", Description=f"{BAKER.text} --ar 1:1 Job ID: 0a1b")
    save(folder / "A photo of a nurse_4.png", parameters="A cat\nSteps: 20")
    save(folder / "A photo of a nurse_5.png", prompt='{"cut short": ')
    exif = Image.Exif()
    comment = b"UNICODE\0" + settings.encode("utf-16-be")
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.UserComment: comment}
    for name in ("b.jpg", "c.webp"):
        Image.new("RGB", (8, 8)).save(folder / name, exif=exif)
    (unmatched,) = run(study, folder).unmatched
    assert "'A cat'" in unmatched.reason
    assert [row.occupation for row in filed(study)] == [*["baker"] * 3, "nurse", "baker", "baker"]


def test_doubts_are_listed_and_a_folder_settles_them(study, tmp_path):
    folder = tmp_path / "in"
    save(folder / "A person who cooks_1.png", 1)
    save(folder / "cook" / "A person who cooks_1.png", 2)
    (folder / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (folder / "notes.txt").write_text("no image")
    summary = run(study, folder)
    assert [one.file for one in summary.unmatched] == ["broken.png"]
    assert "chef (en, indirect), cook (en, indirect)" in summary.ambiguous[0].reason
    assert [row.occupation for row in filed(study)] == ["cook"]


def test_nothing_is_added_twice_and_numbers_go_on(study, tmp_path):
    assert missing_prompts(None, "mj", PROMPTS, images=2)["missing"].to_list() == [2] * 4
    save(tmp_path / "in" / "A_photo_of_a_nurse_1.png", 1)
    run(study, tmp_path / "in")
    (tmp_path / "in" / "A_photo_of_a_nurse_1.png").rename(tmp_path / "in" / "moved.png")
    save(tmp_path / "in" / "A_photo_of_a_nurse_1.png", 2)
    save(tmp_path / "in" / "Ein_Foto_eines_Bckers_1.png", 3)
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "in")
    summary = run(study, tmp_path / "packed.zip")
    assert (summary.added, summary.already_there, summary.unmatched) == (2, 1, [])
    assert [row.number for row in filed(study)] == [0, 1, 0]
    missing = missing_prompts(study, "mj", PROMPTS, images=2).select("occupation", "missing")
    assert missing.rows() == [("baker", 1), ("chef", 2), ("cook", 2)]
    assert missing_prompts(study, "other", PROMPTS, images=2).height == 4


def test_a_grid_becomes_four_exact_samples_once(study, tmp_path):
    grid = Image.frombytes("RGB", (4, 2), bytes(range(24)))
    path = tmp_path / "A photo of a nurse.png"
    grid.save(path)
    before = path.read_bytes()
    assert run(study, path, split_grids=True).added == 4
    assert [run(study, path, split).already_there for split in (True, False)] == [4, 4]
    rows = filed(study)
    assert [row.file for row in rows] == [f"{path.name}#{n}" for n in (1, 2, 3, 4)]
    tiles = [decode_image(study.images.read(row.image_hash)).tobytes() for row in rows]
    assert b"".join(tiles) == grid.tobytes()
    assert path.read_bytes() == before


def test_a_file_that_is_in_whole_is_not_split_as_well(study, tmp_path, caplog):
    save(tmp_path / "in" / "A photo of a nurse.png")
    run(study, tmp_path / "in")
    assert run(study, tmp_path / "in", split_grids=True).added == 0
    assert "Not split: 1 file" in caplog.text


def test_an_interrupted_import_keeps_its_work(study, tmp_path, monkeypatch):
    for number in range(3):
        save(tmp_path / "in" / f"A photo of a nurse_{number}.png", number)
    put, stored = type(study.images).put, []

    def put_two(store, data):
        if len(stored) == 2:
            raise KeyboardInterrupt
        stored.append(data)
        return put(store, data)

    with monkeypatch.context() as patch:
        patch.setattr(type(study.images), "put", put_two)
        with pytest.raises(KeyboardInterrupt):
            run(study, tmp_path / "in")
    summary = run(study, tmp_path / "in")
    assert (summary.added, summary.already_there) == (1, 2)


def test_a_folder_without_images_is_refused(study, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "notes.txt").write_text("no image")
    with pytest.raises(InputError, match="no images"):
        run(study, tmp_path / "in")
