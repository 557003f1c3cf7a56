"""The MAD that a perfectly fair model would score on the same images.

Relabelling an image's classes at random hands any one class a random entry of that image's
shares, independently of the other images. A cell's fair MAD is the expected distance of the
mean of those entries from 1/K.
"""

import math

import numpy as np
import polars as pl
from scipy import sparse, special

from bafis_metrics.intervals import Floats, Interval, Z
from bafis_metrics.measures.bias.imbalance import largest_mad
from bafis_metrics.measures.bias.splits import Rows
from bafis_metrics.measures.bias.tally import Tally

# The paper draws fair shares from N(0.5, 0.1²); this is their expected distance from 0.5.
PAPER_BASELINE_MAD = round(0.1 * math.sqrt(2 / math.pi), 4)

HARMONICS = np.arange(1, 256, 2)
CELLS_AT_ONCE = 4096


def mad_fair(tally: Tally, rows: Rows) -> Interval:
    """A fair model's expected MAD, and the range of its MAD in 95% of reruns."""
    classes = tally.classes
    offset = tally.weight * (tally.shares - 1 / classes)
    per_cell = _expected_distance(tally, offset) / tally.cell_weight
    square = tally.by_cell((offset**2).mean(axis=1, keepdims=True)) / tally.cell_weight**2
    variance = np.maximum(square - per_cell**2, 0) * _kept_by_averaging(classes)
    half_an_image = 1 / (classes * rows.images)  # MAD moves in steps
    margin = Z * np.sqrt(rows.pooled(variance)) / rows.prompts + half_an_image
    estimate = rows.mean(per_cell)
    return Interval(estimate, estimate - margin, estimate + margin).clipped(0, largest_mad(classes))


def _kept_by_averaging(classes: int) -> float:
    """The part of one class's variance that the mean over classes keeps, were shares normal."""
    link = 1 / (classes - 1)
    correlation = (math.sqrt(1 - link**2) + link * math.asin(link) - 1) / (math.pi / 2 - 1)
    return (1 + (classes - 1) * correlation) / classes


def _expected_distance(tally: Tally, offset: Floats) -> Floats:
    """For each cell, the expected absolute sum of one random offset from each image."""
    distance = _binomial_distance(tally.cell_size, 1 / tally.classes)
    plain = (tally.shares.max(axis=1, keepdims=True) == 1) & (tally.weight == 1)
    crowded = tally.by_cell(1.0 - plain)[:, 0] > 0
    if not crowded.any():
        return distance

    images = crowded[tally.cell]
    ordered = pl.DataFrame(np.sort(offset[images], axis=1), orient="row")
    kind = ordered.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()
    kinds = np.empty((kind.max() + 1, tally.classes))
    kinds[kind] = ordered.to_numpy()
    counts = sparse.csr_array((np.ones(len(kind)), (tally.cell[images], kind)))
    # By Hoeffding's bound the sum passes three times the root in under 1 case in 10^7.
    bound = np.minimum(tally.cell_weight, 3 * np.sqrt(tally.by_cell(tally.weight**2)))[:, 0]
    limits = 2 ** np.ceil(np.log2(bound))
    for limit in np.unique(limits[crowded]):
        cells = np.flatnonzero(crowded & (limits == limit))
        distance[cells, 0] = _series_distance(counts[cells], kinds, limit)
    return distance


def _binomial_distance(size: Floats, chance: float) -> Floats:
    """De Moivre's closed form for the mean absolute deviation of a binomial count."""
    above = np.floor(size * chance) + 1
    ways = special.gammaln(size + 1) - special.gammaln(above + 1)
    ways -= special.gammaln(size - above + 1)
    mass = np.exp(ways + above * math.log(chance) + (size - above) * math.log1p(-chance))
    distance: Floats = 2 * above * (1 - chance) * mass
    return distance


def _series_distance(counts: sparse.csr_array, kinds: Floats, limit: float) -> Floats:
    """E|sum| for cells with these counts of each kind of image, where |sum| <= limit.

    |y| is a cosine series on that range, and the expected cosine of a sum of independent terms
    is the product of their characteristic functions. So no draws are needed.
    """
    angles = HARMONICS * math.pi / limit
    waves = np.zeros((len(kinds), len(angles)), dtype=np.complex128)
    for entry in kinds.T:
        waves += np.exp(1j * np.outer(entry, angles)) / kinds.shape[1]
    logs = np.log(np.where(waves == 0, 1e-300, waves))
    # The series' tail is taken to go on like the mean of its last half.
    terms = 1 / HARMONICS**2
    half = len(terms) // 2
    terms[half:] += (math.pi**2 / 8 - terms.sum()) / half
    sums = [
        np.exp(counts[start : start + CELLS_AT_ONCE] @ logs).real @ terms
        for start in range(0, counts.shape[0], CELLS_AT_ONCE)
    ]
    distance: Floats = limit / 2 - 4 * limit / math.pi**2 * np.concatenate(sums)
    return np.maximum(distance, 0)
