"""The difference in `deviation`. Its square is unbiased at any sample size, so that is tested."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from bafis_metrics.compare.paired import LEVEL, Difference, add_up, between_clusters
from bafis_metrics.compare.pairing import Pairing, Side
from bafis_metrics.intervals import Floats, Interval, Z, t_quantile
from bafis_metrics.measures.bias.imbalance import (
    MANY_PROMPTS,
    jackknife_pull,
    squared_deviation,
)
from bafis_metrics.measures.bias.tally import Tally


def deviation_difference(
    pairing: Pairing, target: Sequence[float], *, generalise: bool, level: float = LEVEL
) -> tuple[Floats, Floats, Interval, Floats]:
    """Each side's deviation, B minus A, and its p-value. Prompts need two images a side."""
    (a, a_noise, a_pull), (b, b_noise, b_pull) = (
        _squares(side, target) for side in (pairing.a, pairing.b)
    )
    prompts, classes = pairing.prompts, pairing.a.values.shape[1]
    # The largest square: that of a model which shows only the target's rarest class.
    span = (1 - 2 * min(target) + sum(share**2 for share in target)) / classes
    # As for one model's deviation: two images' worth, since prompts can agree by luck.
    step = 2 / classes * (1 + max(target) - min(target))
    unseen = sum(2 * step**2 * (1 / side.size).sum() / side.size.sum() for side in pairing.sums)

    def noise(values: Floats, sign: int) -> Floats:
        """Each prompt's. Images that share a seed move both squares together."""
        if pairing.gaps is None:
            return a_noise + b_noise
        i, j = pairing.twins
        together = add_up(a_pull[i] * b_pull[j], pairing.a.prompt[i], prompts)
        just_two_pairs = (pairing.gaps.size == 2) & (sum(s.size for s in pairing.sums) == 4)
        return np.where(just_two_pairs, values**2, a_noise + b_noise - 2 * sign * together)

    def error(values: Floats, sign: int) -> Floats:
        """Both the jackknife and the spread between prompts overstate it."""
        variance = noise(values, sign).sum(axis=0)
        if prompts >= MANY_PROMPTS:
            inflation = (t_quantile(np.array([prompts - 1.0])) / Z) ** 2
            variance = np.minimum(variance, values.var(axis=0, ddof=1) * prompts * inflation)
        root: Floats = np.sqrt(variance + unseen) / prompts
        return root

    def test(sign: int) -> Difference:
        """Of B's square minus A's, or with a sign of -1 of their sum."""
        values = b - sign * a
        found = Difference(sign * a.mean(axis=0), b.mean(axis=0), error(values, sign), np.zeros(1))
        if (clusters := pairing.clusters(generalise)) is not None:
            found = found.also_over(*between_clusters(np.ones_like(a), values, clusters, span=span))
        return pairing.over_seeds(found, -sign * a_pull / prompts, b_pull / prompts)

    squares = test(1)
    gap, both = squares.interval(level), test(-1).interval(level)
    first, second = _root(squares.a), _root(squares.b)
    # The same gap between squares is a larger one between roots the nearer they are to 0.
    ends = [_between_roots(d, s) for d in (gap.low, gap.high) for s in (both.low, both.high)]
    estimate = second - first
    interval = Interval(estimate, np.min([*ends, estimate], 0), np.max([*ends, estimate], 0))
    largest = math.sqrt(span)
    interval = interval.clipped(-largest, largest)
    # Two squares below 0 are both a deviation of 0, however far apart.
    return first, second, interval, np.where(estimate == 0, 1.0, squares.p)


def own_deviation(side: Side, target: Sequence[float]) -> float:
    return float(_root(_squares(side, target)[0].mean(axis=0)).item())


def _squares(side: Side, target: Sequence[float]) -> tuple[Floats, Floats, Floats]:
    """Each prompt's squared deviation, its variance, and how far each image moves it."""
    tally = Tally(pl.DataFrame(), side.prompt, np.ones((len(side.prompt), 1)), side.values)
    squares, without_one = squared_deviation(tally, np.array([target]))
    pull = jackknife_pull(tally, without_one)
    # Two images allow no jackknife; a mean square is never below the variance.
    return squares, np.where(tally.cell_size < 3, squares**2, tally.by_cell(pull**2)), pull


def _root(square: Floats) -> Floats:
    return np.sqrt(np.maximum(square, 0))


def _between_roots(gap: Floats, both: Floats) -> Floats:
    """From the difference and the sum of two squares."""
    both = np.maximum(both, np.abs(gap))
    return _root((both + gap) / 2) - _root((both - gap) / 2)
