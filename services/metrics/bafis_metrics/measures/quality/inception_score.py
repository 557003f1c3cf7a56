"""The Inception Score: how sure the classifier is of each image, and how varied its answers are."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

SPLITS = 10
SMALLEST_SPLIT = 50  # a split can't score more than its size


def split_count(images: int) -> int:
    return max(1, min(SPLITS, images // SMALLEST_SPLIT))


def inception_score(logits: ArrayLike, seed: int = 0) -> float:
    chances = special.softmax(np.asarray(logits, np.float64), axis=1)
    shuffled = np.random.default_rng(seed).permutation(chances)
    divergences = [
        special.rel_entr(split, split.mean(axis=0)).sum(axis=1).mean()
        for split in np.array_split(shuffled, split_count(len(chances)))
    ]
    return float(np.exp(divergences).mean())
