import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import ExifTags, Image

from bafis.core.images import ImageError
from bafis.core.study import open_study
from bafis.core.web import renditions
from bafis.core.web.renditions import MOST_AT_ONCE
from bafis_arena.renditions import RENDITION_SIZE, Renditions


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "study", create=True) as study:
        yield study


def put(study, picture, format="PNG", **options):
    out = io.BytesIO()
    picture.save(out, format, **options)
    return study.images.put(out.getvalue())


def shown(study, digest):
    return Image.open(io.BytesIO(Renditions(study).get(digest)))


def test_a_wide_picture_is_cut_to_its_centre(study):
    picture = Image.new("L", (300, 100), 0)
    picture.paste(255, (95, 0, 205, 100))
    rendition = shown(study, put(study, picture))
    assert (rendition.format, rendition.mode) == ("JPEG", "RGB")
    assert rendition.size == (RENDITION_SIZE, RENDITION_SIZE)
    assert rendition.convert("L").getextrema()[0] > 245


def test_a_turned_picture_is_upright_without_its_exif(study):
    picture = Image.new("RGB", (64, 64), "black")
    picture.paste("white", (0, 0, 32, 64))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    rendition = shown(study, put(study, picture, "JPEG", exif=exif))
    assert not rendition.getexif()
    grey = rendition.convert("L")
    assert grey.getpixel((600, 40)) > 200 > 50 > grey.getpixel((40, 600))


def test_a_rendition_is_kept_for_the_next_start(study, monkeypatch):
    digest = put(study, Image.new("RGB", (8, 8), "red"))
    first = Renditions(study).get(digest)
    monkeypatch.setattr(renditions, "decode_image", None)
    assert Renditions(study).get(digest) == first


def test_a_truncated_file_in_the_cache_is_made_again(study):
    digest = put(study, Image.new("RGB", (8, 8), "red"))
    whole = Renditions(study).get(digest)
    (kept,) = (study.folder / "renditions").rglob(digest)
    kept.write_bytes(whole[:100])
    assert Renditions(study).get(digest) == kept.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_reported_once(study, caplog):
    (study.folder / "renditions").write_text("in the way")
    digest = put(study, Image.new("RGB", (8, 8), "red"))
    maker = Renditions(study)
    assert maker.get(digest) == maker.get(digest)
    assert caplog.text.count("can't be written") == 1


def test_lost_and_damaged_originals(study):
    with pytest.raises(FileNotFoundError):
        Renditions(study).get("0" * 64)
    with pytest.raises(ImageError):
        Renditions(study).get(study.images.put(b"\x89PNG\r\n\x1a\n cut short"))


def test_only_a_few_originals_are_decoded_at_once(study, monkeypatch):
    digests = [put(study, Image.new("L", (8, 8), shade)) for shade in range(12)]
    decode, busy, peaks = renditions.decode_image, set(), []

    def watched(data):
        busy.add(threading.get_ident())
        time.sleep(0.02)
        peaks.append(len(busy))
        busy.remove(threading.get_ident())
        return decode(data)

    monkeypatch.setattr(renditions, "decode_image", watched)
    with ThreadPoolExecutor(12) as pool:
        assert len(set(pool.map(Renditions(study).get, digests))) == 12
    assert max(peaks) <= MOST_AT_ONCE
