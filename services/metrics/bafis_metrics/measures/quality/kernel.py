"""The kernel distance (KID): unbiased MMD² under a cubic kernel, with a jackknife interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bafis_metrics.intervals import Floats, t_quantile

SUBSETS = 100
SUBSET_SIZE = 1000
FEWEST_FOR_INTERVAL = 10  # independent units on each side


@dataclass(frozen=True)
class KernelDistance:
    estimate: float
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
    if min(side.units() for side in sides) < FEWEST_FOR_INTERVAL:
        return KernelDistance(estimate)
    variance = sum(side.variance() for side in sides)
    if rounds > 1:  # the luck of the subsets comes on top of the luck of the images
        variance += float(estimates.var(ddof=1)) / rounds
    freedom = np.array([min(side.units() for side in sides) - 1.0])
    margin = float(t_quantile(freedom)[0] * np.sqrt(variance))
    return KernelDistance(estimate, estimate - margin, estimate + margin)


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
