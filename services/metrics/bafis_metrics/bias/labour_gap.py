"""A model's share of women beside the real one, over the same occupations or categories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bafis.core.attributes import GENDERS
from bafis_metrics.bias.shares import over_occupations, over_seeds
from bafis_metrics.bias.splits import Rows, Split, make_rows
from bafis_metrics.bias.tally import Sums, Tally
from bafis_metrics.intervals import Floats, Interval
from bafis_metrics.labour import Reference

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


@dataclass(frozen=True)
class Comparison:
    measure: str
    value: str | None
    rows: Rows
    interval: Interval
    target: Floats  # the real share of women


def compare(
    gender: Tally, reference: Reference, *, as_paper: bool, generalise: bool
) -> Iterator[Comparison]:
    """`labour_gap` and `amplification`; nothing where the reference matches no image."""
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
        interval = over_seeds(women, rows, weight, shown, expected)
        interval = interval.rescaled(shift=-rows.total(part * expected))
        if generalise:
            bounds = (-1, 1 if measure == "labour_gap" else 0.5)
            interval = over_occupations(interval, rows, weight, shown - expected, bounds)
        yield Comparison(measure, value, rows, interval, rows.total(part * real_women))
