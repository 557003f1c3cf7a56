"""95% intervals, as arithmetic on arrays. docs/bias.md gives the reasons."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

TAIL = 0.025
Z = float(special.ndtri(1 - TAIL))
LOOKING_AGAIN = (
    "Choose the number of images beforehand: if you add images and look again, a 95% interval "
    "misses at least once in 8% of studies with 2 looks, 14% with 5 and 19% with 10."
)


class Sums:
    """Adds up the rows of arrays by a fixed numbering of those rows."""

    def __init__(self, number: Indices) -> None:
        entries = (np.ones(len(number)), (number, np.arange(len(number))))
        self._matrix = sparse.csr_array(entries, shape=(number.max() + 1, len(number)))

    def __call__(self, values: Floats) -> Floats:
        totals: Floats = self._matrix @ values
        return totals


@dataclass(frozen=True)
class Interval:
    estimate: Floats
    low: Floats
    high: Floats

    def rescaled(self, scale: float = 1.0, shift: Floats | float = 0.0) -> Self:
        return type(self)(*(end * scale + shift for end in (self.estimate, self.low, self.high)))

    def clipped(self, least: float, most: float) -> Self:
        return type(self)(*(end.clip(least, most) for end in (self.estimate, self.low, self.high)))

    def widened(self, other: Self, where: NDArray[np.bool_]) -> Self:
        """Stretched to hold `other` too, in the chosen places."""
        return type(self)(
            self.estimate,
            np.where(where, np.minimum(self.low, other.low), self.low),
            np.where(where, np.maximum(self.high, other.high), self.high),
        )


def t_quantile(freedom: Floats) -> Floats:
    distinct, place = np.unique(np.maximum(freedom, 1), return_inverse=True)
    quantiles: Floats = special.stdtrit(distinct, 1 - TAIL)[place].reshape(freedom.shape)
    return quantiles


def clopper_pearson(share: Floats, size: Floats, tail: float = TAIL) -> Interval:
    """The exact binomial interval; the size need not be whole."""
    share = share.clip(0, 1)
    hits, misses = share * size, (1 - share) * size
    tiny = 1e-12
    low = np.where(hits > tiny, special.betaincinv(np.maximum(hits, tiny), misses + 1, tail), 0)
    high = np.where(
        misses > tiny, special.betaincinv(hits + 1, np.maximum(misses, tiny), 1 - tail), 1
    )
    return Interval(share, np.minimum(low, share), np.maximum(high, share))


def korn_graubard(share: Floats, variance: Floats, size: Floats, freedom: Floats) -> Interval:
    """The binomial interval at the sample size that would give a share this variance.

    `size` counts the observations and `freedom` is the variance's degrees of freedom. The
    design effect is drawn towards 1 by half an observation's worth of variance, so a sample that
    shows no variation by luck does not pass for an infinite one.
    """
    binomial = np.maximum(share * (1 - share), 0) * size / np.maximum(size - 1, 1)
    effective = (binomial + 0.5 / size) / (variance + 0.5 / size**2)
    return clopper_pearson(share, effective * (t_quantile(size - 1) / t_quantile(freedom)) ** 2)


def over_clusters(
    share: Floats, variance: Floats, size: Floats, clusters: Floats, span: float = 1.0
) -> Interval:
    """The wider of the intervals that count observations and that count clusters.

    A few clusters can agree by luck as a few images can, however large each is. `span` is the
    part of the range from 0 to 1 over which one cluster can vary.
    """
    freedom = np.maximum(clusters - 1, 1)
    by_size, by_clusters = (
        korn_graubard(share, variance, n, freedom) for n in (size, clusters / span)
    )
    return by_size.widened(by_clusters, where=clusters > 1)
