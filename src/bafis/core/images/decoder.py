"""Checks and decodes an image by its content."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from PIL import ExifTags, Image

from bafis.core.images.colour import to_rgb
from bafis.core.images.formats import image_format, why_unreadable
from bafis.core.images.limits import TOO_MANY_PIXELS, ImageError, check_file_size, check_pixels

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
        picture = to_rgb(image)
    picture.info = {}  # its orientation and profile are spent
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
    name = image_format(data)
    if name is None:
        raise ImageError(why_unreadable(data))
    try:
        image = Image.open(io.BytesIO(data), formats=[name])
        check_pixels(*image.size)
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
