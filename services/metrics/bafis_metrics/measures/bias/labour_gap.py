"""A model's share of women beside the real one, over the same occupations or categories."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from bafis.core.attributes import GENDERS
from bafis_metrics.intervals import Floats, Indices, Sums
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias.imbalance import root_mean_square, squared_deviation
from bafis_metrics.measures.bias.shares import over_occupations, over_seeds
from bafis_metrics.measures.bias.splits import Rows, Split, make_rows, result_rows
from bafis_metrics.measures.bias.tally import Tally, unpooled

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


def labour_figures(
    gender: Tally, reference: Reference, instrument: str, *, as_paper: bool, generalise: bool
) -> Iterator[pl.DataFrame]:
    """A table for each labour measure that matches an image; `target` is women's real share."""
    women = replace(gender, shares=gender.shares[:, [GENDERS.index("female")]])
    names = women.cells[reference.level]
    real = pl.Series([reference.female_share.get(name) for name in names], dtype=pl.Float64)
    unit = names.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    rows_of = partial(make_rows, match_languages=not as_paper, apart=unpooled(as_paper))
    for measure, value, matched in (
        ("labour_gap", "female", real.is_not_null()),
        ("amplification", None, (real != 0.5).fill_null(False)),  # an even split has no majority
    ):
        rows = rows_of(women, SPLITS[reference.level], only=matched)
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
        table = result_rows(measure, "gender", [value], rows, interval, instrument)
        yield table.with_columns(target=rows.total(part * real_women)[:, 0])

    if rows := rows_of(gender, DISTANCE_SPLITS, only=real.is_not_null()):
        yield from _distance(gender, rows, unit, real.to_numpy(), instrument, generalise)


def _distance(
    gender: Tally, rows: Rows, unit: Indices, real: Floats, instrument: str, generalise: bool
) -> Iterator[pl.DataFrame]:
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
    yield result_rows("labour_distance", "gender", [None], rows, interval, instrument)
