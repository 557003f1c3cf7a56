"""Reads the outputs of each kind of detector, and thins out boxes that overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bafis_faces.runtime.network import CardMismatchError, Tensor

Floats = NDArray[np.floating]

CENTERFACE_STRIDE = 4
CENTERFACE_CHANNELS = (1, 2, 2, 10)

YOLO_STRIDES = (8, 16, 32)
BINS = 16  # a distribution over 0..15 cells gives the distance to each edge of the box
SCORE = 4 * BINS
MAP_CHANNELS = SCORE + 1 + 5 * 3
DECODED_ROWS = 4 + 1 + 5 * 3


@dataclass(frozen=True)
class Candidates:
    """In pixels of the network's input."""

    scores: Floats  # (n,)
    boxes: Floats  # (n, 4): left, top, right, bottom
    landmarks: Floats  # (n, 5, 2): x, y


def suppress_overlaps(candidates: Candidates, max_iou: float) -> list[int]:
    """Greedy non-maximum suppression: the indices that stay, best first."""
    starts, ends = candidates.boxes[:, :2], candidates.boxes[:, 2:]
    areas = (ends - starts).prod(axis=1)
    rest = np.argsort(-candidates.scores, kind="stable")
    kept = []
    while len(rest):
        best, rest = rest[0], rest[1:]
        kept.append(int(best))
        sides = np.minimum(ends[best], ends[rest]) - np.maximum(starts[best], starts[rest])
        shared = sides.clip(min=0).prod(axis=1)
        rest = rest[shared <= max_iou * (areas[best] + areas[rest] - shared)]
    return kept


def softmax(logits: Floats) -> Floats:
    powers: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def read_centerface(outputs: Sequence[Tensor], size: int, min_score: float) -> Candidates:
    """A heat map, sizes, offsets and landmarks, all as (y, x)."""
    shapes = [output.shape for output in outputs]
    expected = [
        (channels, size // CENTERFACE_STRIDE, size // CENTERFACE_STRIDE)
        for channels in CENTERFACE_CHANNELS
    ]
    if shapes != expected:
        raise CardMismatchError(f"CenterFace gives {expected}, but this graph gives {shapes}")
    ys, xs = np.nonzero(outputs[0][0] >= min_score)
    heat, log_sizes, offsets, points = (output[:, ys, xs].T for output in outputs)
    sizes = CENTERFACE_STRIDE * np.exp(log_sizes[:, ::-1])
    starts = CENTERFACE_STRIDE * (np.column_stack([xs, ys]) + offsets[:, ::-1] + 0.5) - sizes / 2
    landmarks = starts[:, None] + points.reshape(-1, 5, 2)[..., ::-1] * sizes[:, None]
    return Candidates(heat[:, 0], np.hstack([starts, starts + sizes]), landmarks)


def read_yolo(outputs: Sequence[Tensor], size: int, min_score: float) -> Candidates:
    """YOLOv8-face, in either of the forms in which it is exported."""
    shapes = [output.shape for output in outputs]
    if len(shapes) == 1 and len(shapes[0]) == 2 and shapes[0][0] == DECODED_ROWS:
        return _read_decoded(outputs[0], min_score)
    if sorted(shapes, reverse=True) == [(MAP_CHANNELS, size // s, size // s) for s in YOLO_STRIDES]:
        return _read_maps(outputs, size, min_score)
    raise CardMismatchError(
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
        distances = softmax(rows[:, :SCORE].reshape(-1, 4, BINS)) @ np.arange(BINS)
        points = rows[:, SCORE + 1 :].reshape(-1, 5, 3)[..., :2]
        scores.append(1 / (1 + np.exp(-rows[:, SCORE])))
        boxes.append(
            np.hstack([cells + 0.5 - distances[:, :2], cells + 0.5 + distances[:, 2:]]) * stride
        )
        landmarks.append((2 * points + cells[:, None]) * stride)
    return Candidates(np.concatenate(scores), np.concatenate(boxes), np.concatenate(landmarks))
