import cmath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bafis.core.instruments import find_card
from bafis_faces.detect.align import align_face, fit_similarity

ALIGNMENT = find_card("attributes", None).alignment
# Where these points lie in the 300 px chips that FairFace was trained on.
ON_CHIP = np.array(
    [95.47 + 94.28j, 200.56 + 94.25j, 148.03 + 153.12j, 100.83 + 206.05j, 195.22 + 206.05j]
)


def pairs(points):
    return np.column_stack([points.real, points.imag]).tolist()


def landmarks(scale, angle=0.0, centre=500 + 500j):
    return (ON_CHIP - (150 + 150j)) * cmath.rect(scale, angle) + centre


@given(st.integers(0, 2**32))
def test_the_fit_is_the_least_squares_similarity(seed):
    source, target = np.random.default_rng(seed).uniform(0, 500, (2, 5, 2))
    design = [row for x, y in source for row in ([x, -y, 1, 0], [y, x, 0, 1])]
    a, b, x, y = np.linalg.lstsq(design, target.ravel())[0]
    assert fit_similarity(source, target) == pytest.approx((complex(a, b), complex(x, y)))


@pytest.mark.parametrize("scale", [0.5, 1.01, 2.3, 6])
@pytest.mark.parametrize("angle", [0, 0.4, -2.5])
def test_landmarks_land_on_the_template(scale, angle):
    side = round(280 * scale)
    points = landmarks(scale, angle, side * (0.48 + 0.5j))
    ys, xs = np.mgrid[:side, :side] + 0.5
    dots = np.any([abs(xs + 1j * ys - point) < 12 * scale for point in points], axis=0)

    chip = align_face(Image.fromarray(dots).convert("RGB"), pairs(points), ALIGNMENT, 300)

    ys, xs = np.mgrid[:300, :300] + 0.5
    for goal in ON_CHIP:
        weights = np.asarray(chip)[..., 0] * (abs(xs + 1j * ys - goal) < 20)
        assert abs(np.average(xs + 1j * ys, weights=weights) - goal) < 1.5


@pytest.mark.parametrize("size", [32, 224])
def test_fine_stripes_become_grey_not_a_pattern(size):
    stripes = Image.fromarray(np.tile([True, False], (1000, 500))).convert("RGB")
    chip = np.asarray(align_face(stripes, pairs(landmarks(2.2, 0.2)), ALIGNMENT, size))
    assert abs(chip - 127.5).max() < 20  # unfiltered, it is over 100


@pytest.mark.parametrize("scale", [0.3, 3])
def test_beyond_the_image_is_black(scale):
    white = Image.new("RGB", (1000, 1000), "white")
    at_edge, outside = (
        np.asarray(align_face(white, pairs(landmarks(scale, centre=centre)), ALIGNMENT, 224))
        for centre in (500j, -2000)
    )
    assert at_edge[:, :110].max() == 0 and at_edge[:, 114:].min() == 255
    assert outside.max() == 0
