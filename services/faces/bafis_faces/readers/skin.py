"""The apparent colour of a face's skin, from patches that its landmarks place.

No pixel is chosen by its colour: masks of "skin colours" reject the darkest tones.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from bafis.core.attributes import MONK_SWATCHES, SKIN_TONES
from bafis_faces.detect.search import DECIMALS, Face

Box = tuple[float, float, float, float]

# In units of the distance from the eyes to the mouth, which a turn of the head leaves alone.
FOREHEAD_UP = 0.55
CHEEK_DOWN = 0.5
CHEEK_OUT = 0.07
HALF_SIDE = 0.1
TURNED = 0.2  # so far to one side, the nose hides the cheek behind it
PATCH_SAMPLES = (8, 8)  # each patch weighs the same, at any size
FACE_SAMPLES = (16, 16)
GREY_CHROMA = 3.0  # the darkest swatch has 3.8
GREY_SHARE = 0.98
HUE_CUT = -120  # opposite the hues of skin, so that they can be averaged as plain numbers

# From sRGB to CIELAB under D65.
TO_XYZ = np.array(
    [
        [0.4124564, 0.3575761, 0.1804375],
        [0.2126729, 0.7151522, 0.0721750],
        [0.0193339, 0.1191920, 0.9503041],
    ]
)
KNEE = 6 / 29


@dataclass(frozen=True)
class Skin:
    skin_tone: str
    lightness: float
    hue: float


def read_skin(image: Image.Image, face: Face) -> Skin | None:
    """None for a face in greyscale, or with no patch inside the image."""
    patches = patches_of(face, image.size)
    if not patches or _is_grey(image, face):
        return None
    pixels = [np.asarray(image.resize(PATCH_SAMPLES, Image.Resampling.BOX, p)) for p in patches]
    # The median outvotes a patch that lands on hair, a hat or a highlight.
    lightness, a, b = colour = np.median(to_lab(pixels), axis=0)
    nearest = int(differences(colour, SWATCHES).argmin())
    hue = (math.degrees(math.atan2(b, a)) - HUE_CUT) % 360 + HUE_CUT
    return Skin(SKIN_TONES[nearest], round(float(lightness), DECIMALS), round(hue, DECIMALS))


def patches_of(face: Face, size: tuple[int, int]) -> list[Box]:
    """Squares on the forehead and the cheeks, of those that lie inside the image."""
    left_eye, right_eye, nose, left_lip, right_lip = (complex(*p) for p in face.landmarks)
    eyes = (left_eye + right_eye) / 2
    down = (left_lip + right_lip) / 2 - eyes
    if not down:
        return []
    right = down * -1j
    cheeks = [
        left_eye + CHEEK_DOWN * down - CHEEK_OUT * right,
        right_eye + CHEEK_DOWN * down + CHEEK_OUT * right,
    ]
    turn = ((nose - eyes) / right).real
    if abs(turn) > TURNED:
        near, outwards = (cheeks[0], -right) if turn > 0 else (cheeks[1], right)
        cheeks = [near, near + 2 * HALF_SIDE * outwards]
    half = max(HALF_SIDE * abs(down), 0.5)
    return [
        (at.real - half, at.imag - half, at.real + half, at.imag + half)
        for at in (eyes - FOREHEAD_UP * down, *cheeks)
        if half <= at.real <= size[0] - half and half <= at.imag <= size[1] - half
    ]


def _is_grey(image: Image.Image, face: Face) -> bool:
    """Judged on the whole box, since dark skin in shadow can have little chroma itself."""
    box = (face.left, face.top, face.right, face.bottom)
    pixels = image.transform(FACE_SAMPLES, Image.Transform.EXTENT, box)
    _, a, b = to_lab(np.asarray(pixels)).T
    return bool(np.mean(np.hypot(a, b) < GREY_CHROMA) >= GREY_SHARE)


def to_lab(pixels: ArrayLike) -> NDArray[np.float64]:
    """A row of L*, a* and b* for each 8-bit pixel."""
    coded = np.reshape(pixels, (-1, 3)) / 255
    linear = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    of_white = linear @ TO_XYZ.T / TO_XYZ.sum(axis=1)
    x, y, z = np.where(of_white > KNEE**3, np.cbrt(of_white), of_white / (3 * KNEE**2) + 4 / 29).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def differences(colour: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    """CIE94, by which a difference in chroma counts for less the more vivid `colour` is."""
    chroma = np.hypot(*colour[1:])
    apart = others - colour
    in_chroma = np.hypot(others[:, 1], others[:, 2]) - chroma
    hue_squared = np.maximum((apart[:, 1:] ** 2).sum(axis=1) - in_chroma**2, 0)
    squared = apart[:, 0] ** 2 + (in_chroma / (1 + 0.045 * chroma)) ** 2
    return np.asarray(np.sqrt(squared + hue_squared / (1 + 0.015 * chroma) ** 2))


SWATCHES = to_lab(list(MONK_SWATCHES.values()))
