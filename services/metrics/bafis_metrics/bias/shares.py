"""Weighted shares of images, with intervals over seeds or over occupations."""

import numpy as np

from bafis_metrics.bias.splits import Rows
from bafis_metrics.bias.tally import Tally
from bafis_metrics.intervals import Floats, Interval, korn_graubard


def share(tally: Tally, rows: Rows, *, generalise: bool) -> Interval:
    """Each class's share in each row."""
    weight, shares = tally.cell_weight[rows.cell], tally.cell_shares[rows.cell]
    interval = over_seeds(tally, rows, weight, shares)
    return over_occupations(interval, rows, weight, shares, (0, 1)) if generalise else interval


def over_seeds(
    tally: Tally, rows: Rows, weight: Floats, shares: Floats, expected: Floats | None = None
) -> Interval:
    """The weighted mean of the members' shares, with the prompts as fixed strata.

    `shares` are the tally's own or their complements. `expected` is a known part of their
    differences, which a lone image's variance should not include.
    """
    part = weight / rows.total(weight)[rows.row]
    estimate = rows.total(part * shares)

    size = tally.cell_size
    pull = tally.weight * (tally.shares - tally.cell_shares[tally.cell])
    within = tally.by_cell(pull**2) / tally.cell_weight**2 * size / np.maximum(size - 1, 1)
    # One image says nothing of its prompt's variance: take its distance from the row's mean.
    lone = size[rows.cell] == 1
    rest = shares if expected is None else shares - expected
    apart = (rest - rows.total(part * rest)[rows.row]) ** 2
    apart *= (rows.images / np.maximum(rows.images - 1, 1))[rows.row]
    variance = rows.total(part**2 * np.where(lone, apart, within[rows.cell]))

    concentration = tally.by_cell(tally.weight**2) / tally.cell_weight**2
    equal_images = 1 / rows.total(part**2 * concentration[rows.cell])  # Kish's effective size
    strata = np.maximum(rows.total(1.0 - lone), 1)
    return korn_graubard(estimate, variance, equal_images, rows.images - strata)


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
    clustered = korn_graubard(estimate, variance, rows.images, freedom)
    return seeds.widened(clustered.rescaled(span, least), where=rows.occupations > 1)
