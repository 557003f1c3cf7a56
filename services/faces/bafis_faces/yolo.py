"""Reads the outputs of YOLOv8-face, in either of the forms in which it is exported."""

import math
from collections.abc import Sequence

import numpy as np

from bafis_faces.candidates import Candidates, softmax
from bafis_faces.session import MisfitError, Tensor

STRIDES = (8, 16, 32)
BINS = 16  # a distribution over 0..15 cells gives the distance to each edge of the box
SCORE = 4 * BINS
MAP_CHANNELS = SCORE + 1 + 5 * 3
DECODED_ROWS = 4 + 1 + 5 * 3


def read_yolo(outputs: Sequence[Tensor], size: int, min_score: float) -> Candidates:
    shapes = [output.shape for output in outputs]
    if len(shapes) == 1 and len(shapes[0]) == 2 and shapes[0][0] == DECODED_ROWS:
        return _read_decoded(outputs[0], min_score)
    if sorted(shapes, reverse=True) == [(MAP_CHANNELS, size // s, size // s) for s in STRIDES]:
        return _read_maps(outputs, size, min_score)
    raise MisfitError(
        f"YOLOv8-face gives three maps of {MAP_CHANNELS} channels or one array of"
        f" {DECODED_ROWS} rows, but this graph gives {shapes}"
    )


def _read_decoded(columns: Tensor, min_score: float) -> Candidates:
    rows = columns[:, columns[4] >= min_score].T
    centres, halves = rows[:, :2], rows[:, 2:4] / 2
    boxes = np.hstack([centres - halves, centres + halves])
    return Candidates(rows[:, 4], boxes, rows[:, 5:].reshape(-1, 5, 3)[..., :2])


def _read_maps(maps: Sequence[Tensor], size: int, min_score: float) -> Candidates:
    min_logit = math.log(min_score / (1 - min_score))
    scores, boxes, landmarks = [], [], []
    for grid in maps:
        stride = size // grid.shape[-1]
        ys, xs = np.nonzero(grid[SCORE] >= min_logit)
        rows = grid[:, ys, xs].T.astype(np.float64)
        cells = np.column_stack([xs, ys])
        reach = softmax(rows[:, :SCORE].reshape(-1, 4, BINS)) @ np.arange(BINS)
        points = rows[:, SCORE + 1 :].reshape(-1, 5, 3)[..., :2]
        scores.append(1 / (1 + np.exp(-rows[:, SCORE])))
        boxes.append(np.hstack([cells + 0.5 - reach[:, :2], cells + 0.5 + reach[:, 2:]]) * stride)
        landmarks.append((2 * points + cells[:, None]) * stride)
    return Candidates(np.concatenate(scores), np.concatenate(boxes), np.concatenate(landmarks))
