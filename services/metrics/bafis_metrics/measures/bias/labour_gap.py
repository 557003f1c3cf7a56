"""A model's share of women beside the real one, over the same occupations or categories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bafis.core.attributes import GENDERS
from bafis_metrics.intervals import Floats, Indices, Interval, Sums
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias.imbalance import root_mean_square, squared_deviation
from bafis_metrics.measures.bias.shares import over_occupations, over_seeds
from bafis_metrics.measures.bias.splits import Rows, Split, make_rows
from bafis_metrics.measures.bias.tally import Tally

SPLITS: dict[str, tuple[Split, ...]] = {
    "occupation": (("model",), ("model", "language"), ("model", "occupation")),
    "category": (
        ("model",),
        ("model", "language"),
        ("model", "category"),
        ("model", "category", "language"),
        ("category", "language"),
    ),
}
DISTANCE_SPLITS: tuple[Split, ...] = (("model",), ("model", "language"))


@dataclass(frozen=True)
class LabourFigure:
    measure: str
    value: str | None
    rows: Rows
    interval: Interval
    target: Floats | None  # the real share of women


def labour_figures(
    gender: Tally, reference: Reference, *, as_paper: bool, generalise: bool
) -> Iterator[LabourFigure]:
    """The three labour measures; nothing where the reference matches no image."""
    women = replace(gender, shares=gender.shares[:, [GENDERS.index("female")]])
    names = women.cells[reference.level]
    real = pl.Series([reference.female_share.get(name) for name in names], dtype=pl.Float64)
    unit = names.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    for measure, value, matched in (
        ("labour_gap", "female", real.is_not_null()),
        ("amplification", None, (real != 0.5).fill_null(False)),  # an even split has no majority
    ):
        rows = make_rows(
            women,
            SPLITS[reference.level],
            match_languages=not as_paper,
            pool_asked=as_paper,
            only=matched,
        )
        if rows is None:
            continue
        # Each occupation or category weighs 1 in its row, however many images it has.
        _, slot = np.unique(rows.row * (unit.max() + 1) + unit[rows.cell], return_inverse=True)
        weight = women.cell_weight[rows.cell]
        weight = weight / Sums(slot)(weight)[slot]
        part = weight / rows.total(weight)[rows.row]

        real_women = real.to_numpy()[rows.cell, None]
        flip = (real_women < 0.5) & (measure == "amplification")
        shown = np.where(flip, 1 - women.cell_shares[rows.cell], women.cell_shares[rows.cell])
        expected = np.where(flip, 1 - real_women, real_women)
        of_unit = Sums(slot)(weight * shown)[slot]
        interval = over_seeds(women, rows, weight, shown, expected, of_unit, 1.0 - 2 * flip)
        interval = interval.rescaled(shift=-rows.total(part * expected))
        if generalise:
            bounds = (-1, 1 if measure == "labour_gap" else 0.5)
            interval = over_occupations(interval, rows, weight, shown - expected, bounds)
        yield LabourFigure(measure, value, rows, interval, rows.total(part * real_women))

    if rows := make_rows(
        gender,
        DISTANCE_SPLITS,
        match_languages=not as_paper,
        pool_asked=as_paper,
        only=real.is_not_null(),
    ):
        yield from _distance(gender, rows, unit, real.to_numpy(), generalise)


def _distance(
    gender: Tally, rows: Rows, unit: Indices, real: Floats, generalise: bool
) -> Iterator[LabourFigure]:
    """`deviation` from the real shares, with each row's occupations (or categories) as cells."""
    member, image = rows.each_image
    key = (rows.row * (unit.max() + 1) + unit[rows.cell])[member]
    order = np.argsort(key, kind="stable")
    member, image = member[order], image[order]
    _, first, slot = np.unique(key[order], return_index=True, return_inverse=True)
    keys = rows.keys[rows.row[member[first]]]
    seed = None if gender.seed is None else gender.seed[image]
    units = Tally(keys, slot, gender.weight[image], gender.shares[image], seed)
    members = keys.with_row_index("cell").with_columns(job=pl.col("cell"))
    members = members.filter(units.cell_size[:, 0] > 1)
    if members.is_empty():
        return
    prompt = gender.cell[image]
    women = real[prompt, None]
    target = np.where(np.array(GENDERS) == "female", women, 1 - women)
    _, without_one = squared_deviation(units, target)

    # The noise to take off is that within prompts: an occupation's prompts may truly differ.
    size = gender.cell_size[prompt]
    centre = np.where(size > 1, gender.cell_shares[prompt], units.cell_shares[slot])
    size = np.where(size > 1, size, units.cell_size[slot])
    noise = units.by_cell(
        (units.weight * (units.shares - centre)) ** 2 * size / np.maximum(size - 1, 1)
    )
    squares = (units.cell_shares - target[first]) ** 2 - noise / units.cell_weight**2
    per_unit = squares.mean(axis=1, keepdims=True)
    rows = Rows(units, members)
    interval = root_mean_square(
        units, rows, per_unit, without_one, (-0.25, 1), generalise=generalise
    )
    yield LabourFigure("labour_distance", None, rows, interval, None)
