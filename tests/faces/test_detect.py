"""Thresholds, the second look and batching, on a session that is not onnxruntime."""

import numpy as np
import pytest
from PIL import Image

from bafis.core.instruments import find_card
from bafis_faces.detect.search import detect_faces
from bafis_faces.runtime.network import Network
from tests.faces.graphs import POINTS


class RedBoxSession:
    """Takes the red pixels for a face, with the score that `judge` gives their width."""

    input_shape = (None, 3, None, None)

    def __init__(self, judge=lambda width: 0.9, images_per_call=1):
        self.judge = judge
        self.batch_pixels = images_per_call * 640 * 640
        self.batches = []

    def run(self, batch):
        self.batches.append(len(batch))
        output = np.zeros((len(batch), 20, 1), np.float32)
        for column, (red, green, _) in zip(output[..., 0], batch, strict=True):
            ys, xs = np.nonzero(red - green > 0.5)
            if len(xs):
                centre = np.array([xs.mean(), ys.mean()]) + 0.5
                column[:5] = *centre, np.ptp(xs) + 1, np.ptp(ys) + 1, self.judge(np.ptp(xs) + 1)
                column[5:].reshape(5, 3)[:, :2] = centre + POINTS * np.ptp(xs) / 6
        return [output]


def detect(session, *images):
    return detect_faces(Network(find_card("detector", None), session), images)


def red_box(box, size=(1000, 1000)):
    image = Image.new("RGB", size)
    image.paste("red", box)
    return image


@pytest.mark.parametrize(
    ("judge", "score"),
    [
        pytest.param(lambda width: 0.9 if width < 300 else 0, 0.9, id="missed at first"),
        pytest.param(lambda width: 0.7 if width < 300 else 0.9, 0.7, id="found both times"),
        pytest.param(lambda width: 0 if width < 300 else 0.8, 0.8, id="found only at first"),
    ],
)
def test_a_close_up_is_taken_from_the_look_with_a_border(judge, score):
    [[face]] = detect(RedBoxSession(judge), red_box((100, 50, 900, 700), (1000, 750)))
    assert (face.left, face.top, face.right, face.bottom) == pytest.approx(
        (100, 50, 900, 700), abs=3
    )
    assert face.score == pytest.approx(score)


def test_images_are_batched_and_only_doubtful_ones_are_retried():
    session = RedBoxSession(images_per_call=4)
    lefts = [100, None, 300, 400, None]
    images = [red_box((x, 0, x + 200, 200) if x else (0, 0, 0, 0)) for x in lefts]
    found = detect(session, *images)
    assert [round(faces[0].left, -1) if faces else None for faces in found] == lefts
    assert session.batches == [4, 1, 2]


@pytest.mark.parametrize(
    ("side", "face", "score", "counts"),
    [
        (1024, 56, 0.9, True),
        (1024, 46, 0.9, False),
        (128, 11, 0.9, True),
        (128, 8, 0.9, False),
        (1024, 300, 0.51, True),
        (1024, 300, 0.49, False),
    ],
)
def test_a_face_counts_from_the_stated_score_and_size(side, face, score, counts):
    image = red_box((20, 20, 20 + face, 20 + face), (side, side))
    assert len(detect(RedBoxSession(lambda width: score), image)[0]) == counts


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (2, 3000)])
def test_a_sliver_of_an_image_has_no_face(size):
    assert detect(RedBoxSession(), Image.new("RGB", size)) == [[]]
