"""The one decoder that every image goes through: format, size limits, orientation and colour."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms

MAX_MEGAPIXELS = 100
MAX_FILE_MEGABYTES = 200
TOO_MANY_PIXELS = f"over the limit of {MAX_MEGAPIXELS} megapixels"

SIGNATURE_BYTES = 64
# Pillow has many more plug-ins; some start other programs, and some accept nearly any bytes.
SIGNATURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "PPM": rb"P[56]\s+[#\d]",
}
UNSUPPORTED_FORMATS = {
    "HEIC": rb"....ftyp(hei[cx]|mif1)",
    "JPEG XL": rb"\0\0\0\x0cJXL ",
}
NOT_IMAGES = {
    "a Git LFS pointer, not the image itself: run `git lfs pull`": rb"version https://git-lfs",
    "a web page, not an image": rb"(?i)\s*<(!doctype html|html)",
}


class ImageError(Exception):
    """These bytes can't be used as a picture. The reason reads well after a file's name."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def check_file_size(size: int) -> None:
    if size == 0:
        raise ImageError("empty file")
    if size > MAX_FILE_MEGABYTES * 10**6:
        raise ImageError(f"over the limit of {MAX_FILE_MEGABYTES} MB for one file")


# Pillow warns of sizes and of bad metadata, which are dealt with here. Threads rule out
# silencing it call by call.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")

UPRIGHT_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)


@dataclass(frozen=True, slots=True)
class ImageInfo:
    """The size is that of the upright picture."""

    format: str
    width: int
    height: int


def decode_image(data: bytes) -> Image.Image:
    """The upright picture in 8-bit sRGB, over white; of an animation, the first frame."""
    with _opened(data) as (_, image):
        image.load()
        turn = UPRIGHT_TURNS.get(_orientation(image))
        picture = _to_rgb(image)
    picture.info = {}  # its orientation and profile have been applied
    return picture if turn is None else picture.transpose(turn)


def inspect_image(data: bytes) -> ImageInfo:
    """Check that this is a whole image within the limits, decoding as little as possible."""
    with _opened(data) as (name, image):
        if name not in ("PNG", "JPEG", "WEBP"):  # opening a WebP file has checked its length
            image.load()
        width, height = image.size
        if _orientation(image) in SIDEWAYS:
            width, height = height, width
        if name == "PNG":
            image.verify()
        elif name == "JPEG":
            image.draft("L", (1, 1))
            image.load()
    return ImageInfo(name, width, height)


@contextmanager
def _opened(data: bytes) -> Iterator[tuple[str, Image.Image]]:
    check_file_size(len(data))
    name = _first_match(SIGNATURES, data)
    if name is None:
        raise ImageError(_why_unreadable(data))
    try:
        image = Image.open(io.BytesIO(data), formats=[name])
        if image.width * image.height > MAX_MEGAPIXELS * 10**6:
            raise ImageError(f"{image.width} x {image.height} pixels, {TOO_MANY_PIXELS}")
        yield name, image
    except Image.DecompressionBombError as error:
        raise ImageError(TOO_MANY_PIXELS) from error
    except (ImageError, MemoryError):
        raise
    except Exception as error:  # on damaged bytes Pillow's plug-ins raise nearly any type
        raise ImageError(f"a {name} file that is cut short or damaged") from error


def _orientation(image: Image.Image) -> int:
    try:
        # PNG's own getexif() decodes the whole picture, to look behind the pixels.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken metadata does not spoil a picture
        return 1


def looks_like_image(data: bytes) -> bool:
    return bool(_first_match(SIGNATURES, data) or _first_match(UNSUPPORTED_FORMATS, data))


def _why_unreadable(data: bytes) -> str:
    if name := _first_match(UNSUPPORTED_FORMATS, data):
        return f"a {name} image, which bafis does not read: save it as PNG or JPEG"
    return _first_match(NOT_IMAGES, data) or "not an image"


def _first_match(patterns: dict[str, bytes], data: bytes) -> str | None:
    head = data[:SIGNATURE_BYTES]
    return next((name for name, start in patterns.items() if re.match(start, head, re.S)), None)


def _to_rgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys at 255, which leaves a white picture."""
    values = np.asarray(image)
    if image.mode.startswith("I;16"):
        return Image.fromarray((values >> 8).astype(np.uint8))
    # 32-bit files don't state their range: take the smallest usual one that holds the picture.
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    peak = float(values.max())
    white = next((top for top in (1, 255, 65535) if peak <= top), peak)
    return Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that viewers would ignore as broken."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in ImageCms.getProfileDescription(source).lower():
            return None
        return ImageCms.buildTransform(
            source,
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # threads share the transform
        )
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
