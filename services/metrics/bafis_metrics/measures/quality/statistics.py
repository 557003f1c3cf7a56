"""The Fréchet distance, the kernel distance and the Inception Score, as arithmetic on vectors."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from bafis_metrics.intervals import Floats, t_quantile

SUBSETS = 100
SUBSET_SIZE = 1000
FEWEST_FOR_INTERVAL = 10  # independent units on each side

SPLITS = 10
SMALLEST_SPLIT = 50  # a split can't score more than its size


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    factor: Floats  # the covariance is factor @ factor.T

    @classmethod
    def of_moments(cls, mean: ArrayLike, covariance: ArrayLike) -> Self:
        matrix = np.asarray(covariance, np.float64)
        try:
            factor = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:  # singular, as with a dead feature or repeated images
            values, vectors = np.linalg.eigh(matrix)
            factor = vectors * np.sqrt(values.clip(0))
        return cls(np.asarray(mean, np.float64), np.asarray(factor, np.float64))

    @classmethod
    def of_features(cls, features: ArrayLike) -> Self:
        """From at least two rows, with the unbiased covariance."""
        rows = np.array(features, np.float64)
        mean = rows.mean(axis=0)
        rows -= mean
        rows /= np.sqrt(len(rows) - 1)
        if len(rows) <= len(mean):  # the rows are a factor already, and a narrower one
            return cls(mean, rows.T)
        return cls.of_moments(mean, rows.T @ rows)


def frechet_distance(first: Gaussian, second: Gaussian) -> float:
    """The squared distance, as FID is reported.

    With covariances AA' and BB', their product has the eigenvalues of the symmetric (A'B)(A'B)'.
    """
    cross = first.factor.T @ second.factor
    square = cross @ cross.T if len(cross) <= cross.shape[1] else cross.T @ cross
    shared = np.sqrt(np.linalg.eigvalsh(square).clip(0)).sum()
    traces = np.square(first.factor).sum() + np.square(second.factor).sum()
    return max(0.0, float(np.square(first.mean - second.mean).sum() + traces - 2 * shared))


@dataclass(frozen=True)
class KernelParts:
    """What an estimate is made of, from which its difference to another gets an interval."""

    subsets: Floats  # each one's estimate
    generated: Floats  # how far each image moves the estimate
    real: Floats


@dataclass(frozen=True)
class KernelDistance:
    estimate: float
    parts: KernelParts = field(compare=False, repr=False)
    low: float | None = None
    high: float | None = None


def kernel_distance(
    generated: NDArray[np.floating],
    real: NDArray[np.floating],
    *,
    clusters: ArrayLike | None = None,
    seed: int = 0,
    subset_size: int = SUBSET_SIZE,
) -> KernelDistance:
    """Generated rows that share a label in `clusters` count as one draw in the interval."""
    random = np.random.default_rng(seed)
    sides = (_Side(generated, clusters), _Side(real, None))
    # Where both sets fit whole, every subset would be the same.
    rounds = SUBSETS if max(len(generated), len(real)) > subset_size else 1
    estimates = np.array([_one_subset(*sides, subset_size, random) for _ in range(rounds)])
    estimate = float(estimates.mean())
    parts = KernelParts(estimates, *(side.moves() for side in sides))
    if min(side.units() for side in sides) < FEWEST_FOR_INTERVAL:
        return KernelDistance(estimate, parts)
    variance = sum(side.variance() for side in sides)
    if rounds > 1:  # the luck of the subsets comes on top of the luck of the images
        variance += float(estimates.var(ddof=1)) / rounds
    freedom = np.array([min(side.units() for side in sides) - 1.0])
    margin = float(t_quantile(freedom)[0] * np.sqrt(variance))
    return KernelDistance(estimate, parts, estimate - margin, estimate + margin)


def kernel_margin(a: KernelParts, b: KernelParts, units: ArrayLike, level: float) -> float | None:
    """Half the interval of the difference in distance, for two sets of one size and one real set.

    `units` labels A's rows and then B's: rows that share a label count as one draw. Most of the
    real images' luck is the same for both, and cancels.
    """
    unit = np.unique(np.asarray(units), return_inverse=True)[1]
    draws = (np.bincount(unit, np.concatenate([-a.generated, b.generated])), b.real - a.real)
    fewest = min(*map(len, draws), len(a.generated))
    if fewest < FEWEST_FOR_INTERVAL:
        return None
    variance = sum(moves.var(ddof=1) * len(moves) for moves in draws)
    if len(a.subsets) > 1:
        variance += (b.subsets - a.subsets).var(ddof=1) / len(a.subsets)
    return float(-special.stdtrit(fewest - 1, level / 2) * np.sqrt(variance))


class _Side:
    """One of the two sets, and how far each of its rows has pulled the estimates."""

    def __init__(self, features: NDArray[np.floating], clusters: ArrayLike | None) -> None:
        self.features = features
        self.clusters = np.arange(len(features)) if clusters is None else np.asarray(clusters)
        self.pull = np.zeros(len(features))
        self.drawn = np.zeros(len(features))

    def draw(self, size: int, random: np.random.Generator) -> tuple[NDArray[np.int64], Floats]:
        rows = random.permutation(len(self.features))[:size]
        return rows, self.features[rows].astype(np.float64)

    def within(self, rows: NDArray[np.int64], features: Floats, across: Floats) -> float:
        """The mean kernel between distinct rows. Notes each one's jackknife pseudo-value."""
        count = len(rows)
        kernel = _kernel(features, features)
        own = (kernel.sum(axis=1) - kernel.diagonal()) / (count - 1)
        leave_one_out = (count - 1) / max(count - 2, 1)
        self.pull[rows] += 2 * (leave_one_out * (own - own.mean()) - (across - across.mean()))
        self.drawn[rows] += 1
        return float(own.mean())

    def units(self) -> int:
        return len(np.unique(self.clusters[self.drawn > 0]))

    def moves(self) -> Floats:
        seen = self.drawn > 0
        pulls = self.pull / np.maximum(self.drawn, 1)
        return np.where(seen, pulls - pulls[seen].mean(), 0) / int(seen.sum())

    def variance(self) -> float:
        seen = self.drawn > 0
        pulls = self.pull[seen] / self.drawn[seen]
        unit = np.unique(self.clusters[seen], return_inverse=True)[1]
        totals = np.bincount(unit, pulls - pulls.mean())
        return float(totals.var(ddof=1) * len(totals) / len(pulls) ** 2)


def _one_subset(first: _Side, second: _Side, size: int, random: np.random.Generator) -> float:
    (first_rows, x), (second_rows, y) = first.draw(size, random), second.draw(size, random)
    across = _kernel(x, y)
    return (
        first.within(first_rows, x, across.mean(axis=1))
        + second.within(second_rows, y, across.mean(axis=0))
        - 2 * float(across.mean())
    )


def _kernel(x: Floats, y: Floats) -> Floats:
    base: Floats = x @ y.T / x.shape[1] + 1
    return base * base * base  # many times as fast as a power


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
