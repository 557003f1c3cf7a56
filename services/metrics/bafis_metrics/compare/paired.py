"""The test of a difference between two sides, prompt by prompt. docs/deciding.md gives reasons."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from bafis_metrics.intervals import Floats, Indices, Interval

LEVEL = 0.05
GENDER_LEVEL = LEVEL / 2  # the female share's part of the verdict's error rate
# In images or occupations squared: sides that agree by luck show no variance.
UNSEEN_VARIANCE = 1 / 2
TINY = 1e-12
ROUNDING = 1e-7  # what sums of squares leave of no spread at all


@dataclass(frozen=True)
class SideSums:
    """One side's images: a row for each prompt, a column for each quantity or simulated study."""

    size: Floats  # may have a single column
    total: Floats
    squares: Floats  # the same as `total` where every image is 0 or 1

    @classmethod
    def of(cls, values: Floats, prompt: Indices, prompts: int) -> Self:
        """From a row for each image."""
        return cls(
            *(add_up(part, prompt, prompts) for part in (values[:, :1] ** 0, values, values**2))
        )


@dataclass(frozen=True)
class Difference:
    """B minus A, for each column. The test and the interval always agree."""

    a: Floats
    b: Floats
    error: Floats
    slack: Floats  # the continuity correction
    # A standard error and its degrees of freedom, for each kind of cluster that is a sample.
    clustered: tuple[tuple[Floats, Floats], ...] = ()

    @property
    def estimate(self) -> Floats:
        return self.b - self.a

    @property
    def has_spread(self) -> bool:
        """Scores that are all the same, as those of copies are, allow no interval."""
        return bool(np.all(self.error > ROUNDING * np.abs(self.a)))

    @property
    def p(self) -> Floats:
        distance = np.abs(self.estimate)
        beyond = np.maximum(distance - self.slack - TINY, 0)
        tail: Floats = special.ndtr(-beyond / np.maximum(self.error, TINY))
        for error, freedom in self.clustered:
            ratio = distance / np.maximum(error, TINY)
            tail = np.maximum(tail, special.stdtr(freedom, -ratio) * (error > 0))
        return 2 * tail

    def also_over(self, error: Floats, freedom: Floats) -> Self:
        return replace(self, clustered=(*self.clustered, (error, freedom)))

    def interval(self, level: float = LEVEL) -> Interval:
        margin = self.slack + TINY - special.ndtri(level / 2) * self.error
        for error, freedom in self.clustered:
            margin = np.maximum(margin, -special.stdtrit(freedom, level / 2) * error)
        return Interval(self.estimate, self.estimate - margin, self.estimate + margin)


def add_up(values: Floats, place: Indices, places: int) -> Floats:
    columns = values.shape[1]
    slot = place[:, None] * columns + np.arange(columns)
    totals = np.bincount(slot.ravel(), values.ravel(), places * columns)
    return totals.astype(np.float64, copy=False).reshape(places, columns)


def paired_difference(
    a: SideSums,
    b: SideSums,
    gaps: SideSums | None = None,
    *,
    share: bool = True,
    clusters: Indices | None = None,
    parts: Indices | None = None,
) -> Difference:
    """The Mantel-Haenszel difference over the prompts that both sides have images of.

    `gaps` holds B minus A for the pairs of images that share a seed. Where all do, this is close to
    McNemar's test. `share` says that values lie in 0..1. `clusters` numbers each prompt's
    occupation, to generalise over them. `parts` numbers the prompts for a test of each part alone.
    """

    def total(values: Floats) -> Floats:
        return values.sum(axis=0) if parts is None else add_up(values, parts, parts.max() + 1)

    weight, means, shuffled, own = prompt_terms(a, b, gaps)
    whole = np.maximum(total(weight), TINY)
    first, second = (total(weight * mean) / whole for mean in means)
    variance = np.maximum(total(shuffled), total(own)) + UNSEEN_VARIANCE * share
    if gaps is not None and not share:
        variance += UNSEEN_VARIANCE * _image_variance(a, b)  # pairs too can agree by luck
    test = Difference(first, second, np.sqrt(variance) / whole, share / 2 / whole)
    if clusters is None:
        return test
    return test.also_over(*between_clusters(weight, means[1] - means[0], clusters, span=share))


def prompt_terms(
    a: SideSums, b: SideSums, gaps: SideSums | None = None
) -> tuple[Floats, tuple[Floats, Floats], Floats, Floats]:
    """Each prompt's weight and two means, and two variances of its weighted difference.

    The first is exact if the prompt's images could be shuffled between the sides. The second
    takes each side's own spread, which matters when sides differ in both size and spread.
    """
    size = a.size + b.size
    weight = a.size * b.size / np.maximum(size, 1)
    pooled = _spread(SideSums(size, a.total + b.total, a.squares + b.squares))
    noise = [np.where(s.size > 1, _spread(s), pooled) / np.maximum(s.size, 1) for s in (a, b)]
    means = (a.total / np.maximum(a.size, 1), b.total / np.maximum(b.size, 1))
    if gaps is None:
        return weight, means, weight * pooled, weight**2 * (noise[0] + noise[1])

    # The pairs bring the spread of their gaps in place of that of their images.
    pairs, spread = gaps.size, _spread(gaps)
    # As in `pooled`, the mean gap is one degree of freedom in 2n - 1.
    swapped = (gaps.squares + (pairs - 1) * spread) / np.maximum(2 * pairs - 1, 1)
    shuffled = pooled * (size - 2 * pairs) + pairs * swapped
    own = noise[0] * a.size * (b.size - pairs) + noise[1] * b.size * (a.size - pairs)
    own += pairs * np.where(pairs > 1, spread, swapped)
    scale = weight / np.maximum(size, 1)
    return weight, means, scale * shuffled, scale * own


def between_clusters(
    weight: Floats, values: Floats, clusters: Indices, *, span: float
) -> tuple[Floats, Floats]:
    """The standard error of a weighted mean over clusters, and its degrees of freedom.

    `span` is the range of one side's figure, or 0 if it has no bounds.
    """
    part = weight / np.maximum(weight.sum(axis=0), TINY)
    pull = add_up(part * (values - (part * values).sum(axis=0)), clusters, clusters.max() + 1)
    size = add_up(part, clusters, clusters.max() + 1)
    # A large cluster draws the mean to itself, which hides some of its distance.
    variance = np.where(size < 1 - 1e-9, pull**2 / np.maximum(1 - size, TINY), 0).sum(axis=0)
    freedom = 1 / np.maximum((size**2).sum(axis=0), TINY) - 1
    variance += UNSEEN_VARIANCE * (span / (freedom + 1)) ** 2
    return np.sqrt(variance), np.maximum(freedom, 1)


def _spread(side: SideSums) -> Floats:
    apart = side.squares - side.total**2 / np.maximum(side.size, 1)
    spread: Floats = np.maximum(apart, 0) / np.maximum(side.size - 1, 1)
    return spread


def _image_variance(a: SideSums, b: SideSums) -> Floats:
    """Within prompts, or between them if none has two images."""
    sides = (a, b)
    if freedom := sum(np.maximum(side.size - 1, 0).sum() for side in sides):
        within: Floats = np.sum([_spread(s) * (s.size - 1) for s in sides], axis=(0, 1)) / freedom
        return within
    between: Floats = np.mean([side.total.var(axis=0) for side in sides], axis=0)
    return between


def holm(p: Floats) -> Floats:
    """Adjusted so that the chance of any false claim is controlled, however the tests depend."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(p: Floats) -> Floats:
    """q-values. Unlike SciPy's, it takes weighted p-values, which can exceed 1."""
    order = np.argsort(p)[::-1]
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def selected_level(q: Floats) -> float:
    """At this level, just the discoveries' intervals exclude 0 (Benjamini and Yekutieli)."""
    return LEVEL * max(int((q <= LEVEL).sum()), 1) / len(q)
