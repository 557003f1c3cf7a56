import io
import struct
import warnings
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageFile

from bafis.core import images
from bafis.core.images import ImageError, ImageInfo, decode_image, inspect_image

ROWS, COLUMNS = np.mgrid[:48, :64]
CLEAN = Image.fromarray(np.dstack([ROWS * 5, COLUMNS * 4, ROWS + COLUMNS * 2]).astype(np.uint8))
GREY = CLEAN.convert("L")
DEEP = np.asarray(GREY).astype(np.uint16) * 257
FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "JPEG2000", "PPM"]
READERS = [decode_image, inspect_image]


def saved(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def distance(data, expected):
    picture = decode_image(data)
    assert (picture.mode, picture.size) == ("RGB", expected.size)
    return np.abs(np.asarray(picture, int) - np.asarray(expected.convert("RGB"), int)).mean()


def png_claiming(width, height):
    data = saved(CLEAN, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_picture(kind):
    data = saved(CLEAN, kind)
    assert distance(data, CLEAN) < 5
    assert inspect_image(data) == ImageInfo(kind, 64, 48)


@pytest.mark.parametrize(
    ("image", "kind", "expected"),
    [
        (GREY, "PNG", GREY),
        (GREY.convert("LA"), "PNG", GREY),
        (CLEAN.quantize(), "PNG", CLEAN.quantize()),
        (CLEAN.convert("RGBA"), "PNG", CLEAN),
        (CLEAN.convert("CMYK"), "TIFF", CLEAN),
        (Image.fromarray(DEEP), "PNG", GREY),
        (Image.fromarray(DEEP), "PPM", GREY),
        (Image.fromarray(DEEP.astype(">u2")), "TIFF", GREY),
        (Image.fromarray(DEEP.astype(np.int32)), "TIFF", GREY),
        (Image.fromarray(DEEP.astype(np.float32) / 65535), "TIFF", GREY),
    ],
)
def test_every_kind_of_pixel_gives_the_same_picture(image, kind, expected):
    assert distance(saved(image, kind), expected) == 0


def test_cmyk_and_progressive_jpeg():
    for data in saved(CLEAN.convert("CMYK"), "JPEG"), saved(CLEAN, "JPEG", progressive=True):
        assert distance(data, CLEAN) < 3
        assert inspect_image(data) == ImageInfo("JPEG", 64, 48)


def test_transparent_parts_are_white():
    half = Image.new("RGBA", (2, 2), (0, 0, 0, 128))
    assert decode_image(saved(half, "PNG")).getpixel((0, 0)) == (127, 127, 127)
    palette = saved(Image.new("P", (2, 2)), "PNG", transparency=0)
    assert decode_image(palette).getpixel((0, 0)) == (255, 255, 255)


def test_a_colour_profile_is_applied_and_a_broken_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    bgr = Image.merge("RGB", CLEAN.split()[::-1])
    assert distance(saved(bgr, "PNG", icc_profile=swapped), CLEAN) < 1
    for profile in srgb, b"broken":
        assert distance(saved(CLEAN, "PNG", icc_profile=profile), CLEAN) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, "FLIP_LEFT_RIGHT"),
        (3, "ROTATE_180"),
        (4, "FLIP_TOP_BOTTOM"),
        (5, "TRANSPOSE"),
        (6, "ROTATE_90"),
        (7, "TRANSVERSE"),
        (8, "ROTATE_270"),
    ],
)
def test_a_rotated_file_comes_out_upright(kind, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = saved(CLEAN.transpose(Image.Transpose[stored]), kind, exif=exif)
    assert distance(data, CLEAN) < 5
    assert inspect_image(data) == ImageInfo(kind, 64, 48)


def test_broken_exif_does_not_spoil_the_picture():
    assert distance(saved(CLEAN, "PNG", exif=b"Exif\0\0nonsense"), CLEAN) == 0


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("kept", [0.1, 0.5, 0.8])
def test_a_cut_file_is_refused(read, kind, kept):
    data = saved(CLEAN, kind)
    with pytest.raises(ImageError, match="cut short"):
        read(data[: max(20, int(len(data) * kept))])


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"BMW drivers\n", "not an image"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (saved(CLEAN, "EPS"), "not an image"),
        (saved(CLEAN, "PDF"), "not an image"),
        (png_claiming(10_001, 10_000), "10001 x 10000 pixels, over the limit of 100 megapixels"),
        (png_claiming(60_000, 60_000), "over the limit of 100 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_reason_is_plain(read, data, reason):
    with warnings.catch_warnings(action="ignore"), pytest.raises(ImageError, match=reason):
        read(data)


def test_a_huge_file_is_refused(monkeypatch):
    monkeypatch.setattr(images, "MAX_FILE_MEGABYTES", 1)
    with pytest.raises(ImageError, match="limit of 1 MB"):
        inspect_image(saved(CLEAN, "PNG") + bytes(10**6))


def test_inspecting_a_png_decodes_nothing(monkeypatch):
    data = saved(CLEAN, "PNG")
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    assert inspect_image(data) == ImageInfo("PNG", 64, 48)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "AVIF", "GIF"])
@given(place=st.floats(0, 1), junk=st.binary(min_size=1, max_size=4))
@pytest.mark.slow
def test_damage_gives_a_picture_or_a_reason(kind, place, junk):
    data = saved(CLEAN.resize((8, 8)), kind)
    start = int(len(data) * place)
    try:
        assert decode_image(data[:start] + junk + data[start + len(junk) :]).mode == "RGB"
    except ImageError as error:
        assert error.reason
