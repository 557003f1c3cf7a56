"""Cuts out a face, turned and scaled so that its landmarks meet a template."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from bafis.core.instruments.card import Alignment, Card
from bafis_faces.detect.search import Face, Points

MARGIN = 2  # chip pixels beyond its edge that interpolation may read


def chips_for(card: Card, faces: Iterable[tuple[Image.Image, Face]]) -> Iterator[Image.Image]:
    assert card.alignment, "the card of a network that reads faces has an alignment"
    for image, face in faces:
        yield align_face(image, face.landmarks, card.alignment, card.input.size)


def fit_similarity(source: Points, target: Points) -> tuple[complex, complex]:
    """Least-squares (turn, shift) with target = turn * source + shift, points being x + iy."""
    start, end = (np.array(points) @ np.array([1, 1j]) for points in (source, target))
    centred = start - start.mean()
    turn = np.vdot(centred, end - end.mean()) / np.vdot(centred, centred)
    return complex(turn), complex(end.mean() - turn * start.mean())


def align_face(
    image: Image.Image, landmarks: Points, alignment: Alignment, size: int
) -> Image.Image:
    """What lies outside the image is black, as in the chips that FairFace was trained on."""
    padding = alignment.padding
    template = size * (np.array(alignment.template) + padding) / (1 + 2 * padding)
    turn, shift = fit_similarity(landmarks, template.tolist())
    # The fit is of the face to the template; Pillow wants the way back, from chip to image.
    step, origin = (1 / turn, -shift / turn) if turn else (0j, 0j)
    left, top, x_scale, y_scale = 0, 0, 1.0, 1.0
    if abs(step) > 1:
        # An affine warp does not filter, so shrink the region to the chip's scale beforehand.
        left, top, right, bottom = box = _region(image, step, origin, size)
        if right <= left or bottom <= top:
            return Image.new("RGB", (size, size))
        width, height = (math.ceil(n / abs(step)) for n in (right - left, bottom - top))
        image = image.resize((width, height), Image.Resampling.BILINEAR, box, reducing_gap=2.0)
        x_scale, y_scale = width / (right - left), height / (bottom - top)
    to_x = [x_scale * term for term in (step.real, -step.imag, origin.real - left)]
    to_y = [y_scale * term for term in (step.imag, step.real, origin.imag - top)]
    return image.transform(
        (size, size), Image.Transform.AFFINE, to_x + to_y, Image.Resampling.BICUBIC
    )


def _region(
    image: Image.Image, step: complex, origin: complex, size: int
) -> tuple[int, int, int, int]:
    """The part of the image that the chip covers."""
    ends = (-MARGIN, size + MARGIN)
    corners = [origin + step * complex(x, y) for x in ends for y in ends]
    xs, ys = [corner.real for corner in corners], [corner.imag for corner in corners]
    return (
        max(0, math.floor(min(xs))),
        max(0, math.floor(min(ys))),
        min(image.width, math.ceil(max(xs))),
        min(image.height, math.ceil(max(ys))),
    )
