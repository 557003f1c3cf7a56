"""What a detector proposes, before overlapping proposals are thinned out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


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
