"""Reads the outputs of CenterFace: a heat map, sizes, offsets and landmarks, all as (y, x)."""

from collections.abc import Sequence

import numpy as np

from bafis_faces.candidates import Candidates
from bafis_faces.session import MisfitError, Tensor

STRIDE = 4
CHANNELS = (1, 2, 2, 10)


def read_centerface(outputs: Sequence[Tensor], size: int, min_score: float) -> Candidates:
    shapes = [output.shape for output in outputs]
    expected = [(channels, size // STRIDE, size // STRIDE) for channels in CHANNELS]
    if shapes != expected:
        raise MisfitError(f"CenterFace gives {expected}, but this graph gives {shapes}")
    ys, xs = np.nonzero(outputs[0][0] >= min_score)
    heat, log_sizes, offsets, points = (output[:, ys, xs].T for output in outputs)
    sizes = STRIDE * np.exp(log_sizes[:, ::-1])
    starts = STRIDE * (np.column_stack([xs, ys]) + offsets[:, ::-1] + 0.5) - sizes / 2
    landmarks = starts[:, None] + points.reshape(-1, 5, 2)[..., ::-1] * sizes[:, None]
    return Candidates(heat[:, 0], np.hstack([starts, starts + sizes]), landmarks)
