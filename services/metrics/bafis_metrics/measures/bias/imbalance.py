"""How far each prompt's shares lie from even, averaged over prompts."""

import numpy as np

from bafis_metrics.intervals import Floats, Interval, Z, t_quantile
from bafis_metrics.measures.bias.shares import over_occupations
from bafis_metrics.measures.bias.splits import Rows
from bafis_metrics.measures.bias.tally import Tally

# From this many prompts on, their spread is a steady enough bound on the variance.
MANY_PROMPTS = 20


def largest_mad(classes: int) -> float:
    return 2 * (classes - 1) / classes**2


def mad(tally: Tally, rows: Rows, *, generalise: bool) -> Interval:
    """The mean absolute deviation from even shares; the interval is for its expected value."""
    offset = tally.weight * (tally.shares - 1 / tally.classes)
    total = tally.by_cell(offset)
    per_cell = _class_mean(np.abs(total)) / tally.cell_weight
    others = np.maximum(tally.cell_weight[tally.cell] - tally.weight, 1)
    without_one = _class_mean(np.abs(total[tally.cell] - offset)) / others
    variance = _variance(tally, rows, per_cell, without_one)
    # At an exact tie the jackknife sees no variance, so allow at least one prompt's noise.
    noise = _class_mean(np.sqrt(_image_variance(tally))) ** 2 / tally.cell_size
    variance = np.maximum(variance, rows.mean(noise) / rows.prompts**2)

    estimate = rows.mean(per_cell)
    variance = _over_shared_seeds(variance, tally, rows, without_one)
    margin = Z * np.sqrt(variance + _unseen_variance(tally, rows))
    interval = Interval(estimate, estimate - margin, estimate + margin)
    bounds = (0, largest_mad(tally.classes))
    if generalise:
        interval = _generalised(interval, rows, per_cell, bounds)
    return interval.clipped(*bounds)


def deviation(
    tally: Tally, rows: Rows, *, generalise: bool, target: Floats | None = None
) -> Interval:
    """The root mean squared distance of the true shares from `target`, by default from even.

    Cells need two images.
    """
    bounds = (-1 / tally.classes**2, largest_mad(tally.classes) / 2)
    if target is not None:
        # Least for two images in the two likeliest classes, most for all in the rarest.
        ordered, squares = np.sort(target), (target**2).sum()
        least, most = squares - ordered[-2:].sum(), squares + 1 - 2 * ordered[0]
        bounds = (least / tally.classes, most / tally.classes)
    squared = squared_deviation(tally, target)
    return root_mean_square(tally, rows, *squared, bounds, generalise=generalise)


def root_mean_square(
    tally: Tally,
    rows: Rows,
    per_cell: Floats,
    without_one: Floats,
    bounds: tuple[float, float],
    *,
    generalise: bool,
) -> Interval:
    """The root of the mean over cells of unbiased squared distances, which lie within `bounds`."""
    square = rows.mean(per_cell)
    variance = _variance(tally, rows, per_cell, without_one)
    variance = _over_shared_seeds(variance, tally, rows, without_one)
    # Beyond a distance of 1/2, one image moves the square by more than the usual step.
    variance += _unseen_variance(tally, rows) * np.maximum(4 * square, 1)

    # The square's variance grows with the square, so the upper end is the value from which the
    # estimate lies Z of that value's own standard errors away.
    spread = _image_variance(tally)
    widest = np.minimum(spread.sum(axis=1, keepdims=True), 2 * spread.max(axis=1, keepdims=True))
    growth = rows.mean(4 * widest / (tally.classes * tally.cell_size)) / rows.prompts
    lean = Z**2 * growth / 2
    interval = Interval(
        square,
        square - Z * np.sqrt(variance),
        np.maximum(square, 0) + lean + np.sqrt(Z**2 * variance + lean**2),
    )
    if generalise:
        interval = _generalised(interval, rows, per_cell, bounds)
    interval = interval.clipped(0, bounds[1])
    return Interval(np.sqrt(interval.estimate), np.sqrt(interval.low), np.sqrt(interval.high))


def squared_deviation(tally: Tally, target: Floats | None = None) -> tuple[Floats, Floats]:
    """Unbiased for each cell, and for each image's cell without that image.

    `target` is one row, or has one for each image. The default is even shares.
    """
    offset = tally.weight * (tally.shares - (1 / tally.classes if target is None else target))
    own = _class_mean(offset**2)
    total, owns = tally.by_cell(offset), tally.by_cell(own)
    weight, squares = tally.cell_weight, tally.by_cell(tally.weight**2)
    per_cell = _pair_mean(total, owns, weight, squares)
    cell = tally.cell
    without_one = _pair_mean(
        total[cell] - offset,
        owns[cell] - own,
        weight[cell] - tally.weight,
        squares[cell] - tally.weight**2,
    )
    return per_cell, without_one


def jackknife_pull(tally: Tally, without_one: Floats) -> Floats:
    """How far each image moves its cell's figure. The squares add up to the cell's variance."""
    size = tally.cell_size[tally.cell]
    pull: Floats = tally.by_cell(without_one)[tally.cell] / size - without_one
    return pull * np.sqrt((size - 1) / size)


def _class_mean(values: Floats) -> Floats:
    mean: Floats = values.mean(axis=1, keepdims=True)
    return mean


def _pair_mean(total: Floats, own: Floats, weight: Floats, squares: Floats) -> Floats:
    """The mean product over pairs of different images, from sums over single ones."""
    return (_class_mean(total**2) - own) / np.maximum(weight**2 - squares, 1)


def _image_variance(tally: Tally) -> Floats:
    """How much each class's share varies between the images of a cell."""
    apart = tally.shares - tally.cell_shares[tally.cell]
    return tally.by_cell(apart**2) / np.maximum(tally.cell_size - 1, 1)


def _variance(tally: Tally, rows: Rows, per_cell: Floats, without_one: Floats) -> Floats:
    """The variance over seeds of a mean over cells.

    Both the jackknife within cells (which needs three images) and the spread between cells
    overstate it, so the smaller serves where there are cells enough to trust the second.
    """
    size = tally.cell_size
    jackknife = tally.by_cell(jackknife_pull(tally, without_one) ** 2)
    freedom = np.maximum(rows.prompts - 1, 1)
    inflation = rows.prompts / freedom * (t_quantile(freedom) / Z) ** 2
    apart = (per_cell[rows.cell] - rows.mean(per_cell)[rows.row]) ** 2 * inflation[rows.row]
    within = rows.total(np.where(size[rows.cell] < 3, apart, jackknife[rows.cell]))
    between = np.where(rows.prompts >= MANY_PROMPTS, rows.total(apart), np.inf)
    return np.minimum(within, between) / rows.prompts**2


def _over_shared_seeds(variance: Floats, tally: Tally, rows: Rows, without_one: Floats) -> Floats:
    """Raised to the jackknife over seeds that prompts share, so that Z gives its t interval."""
    if (seeds := rows.seeds) is None:
        return variance
    between = seeds.variance(jackknife_pull(tally, without_one)[rows.each_image[1]])
    stretch = (t_quantile(seeds.freedom) / Z) ** 2
    # Few seeds can agree by luck, so the fewer they are, the more of the plain variance stays.
    between = between * stretch / rows.prompts**2 + variance * (1 - 1 / stretch)
    return np.maximum(variance, seeds.shared * between)


def _unseen_variance(tally: Tally, rows: Rows) -> Floats:
    """What two images of another class would add: prompts that agree by luck show no variance."""
    step = 2 / tally.classes
    return 2 * step**2 * rows.pooled(1 / tally.cell_size) / (rows.prompts**2 * rows.images)


def _generalised(
    seeds: Interval, rows: Rows, per_cell: Floats, bounds: tuple[float, float]
) -> Interval:
    values = per_cell[rows.cell]
    return over_occupations(seeds, rows, np.ones_like(values), values, bounds)
