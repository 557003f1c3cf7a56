"""Weighted shares of images, with intervals over seeds or over occupations."""

import numpy as np

from bafis_metrics.intervals import Floats, Interval, korn_graubard, over_clusters
from bafis_metrics.measures.bias.splits import Rows
from bafis_metrics.measures.bias.tally import Tally

UNSEEN_IMAGES = 2.5  # gives unanimous prompts about the exact bound for a class never seen


def share(tally: Tally, rows: Rows, *, generalise: bool) -> Interval:
    """Each class's share in each row."""
    weight, shares = tally.cell_weight[rows.cell], tally.cell_shares[rows.cell]
    interval = over_seeds(tally, rows, weight, shares)
    return over_occupations(interval, rows, weight, shares, (0, 1)) if generalise else interval


def over_seeds(
    tally: Tally,
    rows: Rows,
    weight: Floats,
    shares: Floats,
    expected: Floats | float = 0.0,
    unit_shares: Floats | None = None,
    sign: Floats | float = 1.0,
) -> Interval:
    """The weighted mean of the members' shares, with the prompts as fixed strata.

    `shares` are the tally's own or, where `sign` is -1, their complements. `expected` is a known
    part of their differences, which a lone image's variance should not include. Where weights
    add up to a fixed amount within units, `unit_shares` has the share of each member's unit.
    """
    part = weight / rows.total(weight)[rows.row]
    estimate = rows.total(part * shares)

    size = tally.cell_size
    repeats = np.sqrt(size / np.maximum(size - 1, 1))
    scale = (repeats / tally.cell_weight)[tally.cell]
    pull = scale * tally.weight * (tally.shares - tally.cell_shares[tally.cell])
    # A prompt's weight is chance too, where images are lost or crowds weigh by their size.
    heavier = scale * (tally.weight - (tally.cell_weight / size)[tally.cell])
    weight_variance = rows.lost(tally) / size[rows.cell]
    weight_variance += tally.by_cell(heavier**2)[rows.cell]
    distance = shares - (estimate[rows.row] if unit_shares is None else unit_shares)
    repeated = tally.by_cell(pull**2)[rows.cell] + weight_variance * distance**2
    # One image says nothing of its prompt's variance: take its distance from the row's mean.
    lone = size[rows.cell] == 1
    apart = shares - expected - rows.total(part * (shares - expected))[rows.row]
    inflation = (rows.images / np.maximum(rows.images - 1, 1))[rows.row]
    variance = rows.total(part**2 * np.where(lone, apart**2 * inflation, repeated))

    concentration = tally.by_cell(tally.weight**2) / tally.cell_weight**2
    equal_images = 1 / rows.total(part**2 * concentration[rows.cell])  # Kish's effective size
    variance += _unseen_variance(estimate, variance, equal_images)
    strata = np.maximum(rows.total(1.0 - lone), 1)
    interval = korn_graubard(estimate, variance, equal_images, rows.images - strata)
    if (seeds := rows.seeds) is None:
        return interval
    member, image = rows.each_image
    alone = part * lone * apart * np.sqrt(1 + 1 / seeds.freedom)[rows.row]
    between = seeds.variance((part * sign)[member] * pull[image] + alone[member])
    clustered = korn_graubard(estimate, between, equal_images, seeds.freedom)
    return interval.widened(clustered, where=seeds.shared)


def _unseen_variance(share: Floats, variance: Floats, images: Floats) -> Floats:
    """Prompts can be unanimous by luck, so some of the variance that the strata saved is put
    back: at most UNSEEN_IMAGES' worth, and never more than the plain binomial has."""
    binomial = share * (1 - share) / np.maximum(images - 1, 1)
    saved = np.maximum(binomial - variance, 0)
    return saved * UNSEEN_IMAGES / np.maximum(binomial * images**2, UNSEEN_IMAGES)


def over_occupations(
    seeds: Interval, rows: Rows, weight: Floats, values: Floats, bounds: tuple[float, float]
) -> Interval:
    """Widen the interval of a weighted mean of bounded values for the choice of occupations."""
    least, span = bounds[0], bounds[1] - bounds[0]
    part = weight / rows.total(weight)[rows.row]
    scaled = (values - least) / span
    estimate = rows.total(part * scaled)
    pull = rows.by_cluster(part * (scaled - estimate[rows.row]))
    freedom = np.maximum(rows.clusters - 1, 1)
    variance = rows.over_clusters(pull**2) * rows.clusters / freedom
    # A share minus a known figure has wider bounds than a share, but varies no more.
    clustered = over_clusters(estimate, variance, rows.images, rows.clusters, min(1 / span, 1))
    return seeds.widened(clustered.rescaled(span, least), where=rows.occupations > 1)
