"""A second opinion: a second instrument reads the same faces, and the two are compared."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.results import RESULT_SCHEMA, split_by
from bafis_metrics.intervals import Floats, t_quantile
from bafis_metrics.labour import Reference
from bafis_metrics.measures import bias, differences
from bafis_metrics.measures.bias.tally import subjects
from bafis_metrics.measures.bias.views import View, find_views
from bafis_metrics.measures.measure import Measure
from bafis_metrics.wording import Unit

IMAGINED = 1.5  # faces on which the two agree, and as many on which they don't

KAPPA = "kappa"
KAPPA_UNIT = Unit(1, 2)
SPLITS = ((), ("language",), ("model",))

PREFIX = "second_"
REPEATED = ("share", "mad", "mad_fair", "deviation", "amplification")
REPEATED_SPLITS = (("model",), ("model", "language"))


MEASURES = (
    Measure(
        KAPPA,
        "kappa",
        KAPPA_UNIT,
        needs="second-opinion",
        scale="fraction",
        section="second-opinion",
    ),
    *(
        Measure(
            PREFIX + first.name,
            f"second opinion's {first.title}",
            first.unit,
            first.better,
            needs="second-opinion",
            scale=first.scale,
            partial=first.partial,
            section="second-opinion",
        )
        for first in (
            *(one for one in bias.MEASURES if one.name in REPEATED),
            *differences.MEASURES,
        )
    ),
)


def kappa(tables: Floats) -> tuple[float, float, float] | None:
    """Estimate and bounds from a square table of weights for each independent cluster.

    None if both instruments always give one and the same class, or there is only one cluster.
    The interval is the delta method's, after adding a few imagined faces as Agresti and Coull
    do for a share: without them a rare class or perfect agreement would show no variance.
    """
    total = tables.sum(axis=0)
    used = total.sum(axis=0) + total.sum(axis=1) > 0
    clusters, classes = len(tables), int(used.sum())
    if classes < 2 or clusters < 2:
        return None
    tables, total = tables[:, used][:, :, used], total[used][:, used]
    estimate, _ = _with_influence(total)

    imagined = IMAGINED / classes * np.where(np.eye(classes), 1, 1 / (classes - 1))
    centre, influence = _with_influence(total + imagined)
    pulls = (tables * influence).sum(axis=(1, 2))
    squares = (pulls**2).sum() * clusters / (clusters - 1) + (imagined * influence**2).sum()
    margin = t_quantile(np.array([clusters - 1.0]))[0] * np.sqrt(squares) / (total + imagined).sum()
    low, high = min(centre - margin, estimate), max(centre + margin, estimate)
    return estimate, float(max(low, -1)), float(min(high, 1))


def against_the_rest(tables: Floats, one: int) -> Floats:
    """The two-by-two tables of one class."""
    chosen = np.arange(tables.shape[1]) == one
    merge = np.array([chosen, ~chosen], dtype=np.float64)
    merged: Floats = merge @ tables @ merge.T
    return merged


def _with_influence(table: Floats) -> tuple[float, Floats]:
    """Kappa, and how far a face in each cell of the table pulls it."""
    shares = table / table.sum()
    first, second = shares.sum(axis=1), shares.sum(axis=0)
    chance = first @ second
    value = (np.trace(shares) - chance) / (1 - chance)
    slope = (np.eye(len(table)) - (1 - value) * (second[:, None] + first)) / (1 - chance)
    return float(value), slope - (shares * slope).sum()


def kappa_rows(
    first: pl.DataFrame, second: pl.DataFrame, *, instrument: str, as_paper: bool, generalise: bool
) -> pl.DataFrame:
    """Faces count and weigh as they do in the shares."""
    counted = subjects(first, as_paper=as_paper)
    rows = []
    for view in find_views(counted, ATTRIBUTES, as_paper=as_paper):
        pairs = pair_labels(view.counted(counted), second, view, as_paper)
        for split in SPLITS:
            for part in pairs.drop_nulls(split).partition_by(split) if split else [pairs]:
                if part.is_empty():
                    continue
                keys = {key: part[key][0] for key in split}
                named = {"measure": KAPPA, "instrument": instrument, **keys}
                rows += [named | row for row in _rows(part, view, generalise)]
    return pl.DataFrame(rows, RESULT_SCHEMA)


def pair_labels(
    first: pl.DataFrame, second: pl.DataFrame, view: View, as_paper: bool
) -> pl.DataFrame:
    numbers = {name: number for number, name in enumerate(view.classes)}
    code = view.label.replace_strict(numbers, default=None, return_dtype=pl.Int64)
    others = second.select("sample", "face", second=code)
    return (
        first.with_columns(first=code)
        .join(others, on=["sample", "face"], nulls_equal=True, maintain_order="left")
        .drop_nulls(["first", "second"])
        .with_columns(weight=pl.lit(1.0) if as_paper else 1 / pl.len().over("sample"))
    )


def _rows(pairs: pl.DataFrame, view: View, generalise: bool) -> Iterator[dict[str, Any]]:
    tables = _tables(pairs, len(view.classes), generalise)
    parts: dict[str | None, Floats] = {None: tables}
    if len(view.classes) > 2:  # of two classes, each has the kappa of the whole
        parts |= {name: against_the_rest(tables, n) for n, name in enumerate(view.classes)}
    common = {"attribute": view.attribute, "n": pairs["sample"].n_unique()}
    for value, part in parts.items():
        if found := kappa(part):
            estimate, low, high = found
            yield {**common, "value": value, "estimate": estimate, "low": low, "high": high}


def _tables(pairs: pl.DataFrame, classes: int, generalise: bool) -> Floats:
    """One for each picture, or with `generalise` for each occupation."""
    cluster = pl.col("image")
    if generalise and pairs["occupation"].drop_nulls().n_unique() > 1:
        cluster = pl.coalesce("occupation", "image")
    number = pairs.select(cluster.rank("dense") - 1).to_series().to_numpy()
    tables = np.zeros((number.max() + 1, classes, classes))
    cells = (number, pairs["first"].to_numpy(), pairs["second"].to_numpy())
    np.add.at(tables, cells, pairs["weight"].to_numpy())
    return tables


def measure_second_opinion(
    first: pl.DataFrame,
    second: pl.DataFrame,
    *,
    instruments: tuple[str, str],
    as_paper: bool = False,
    generalise: bool = False,
    references: Sequence[Reference] = (),
) -> pl.DataFrame:
    """`first` and `second` are the same faces. The second's own measures begin with PREFIX."""
    counting: dict[str, Any] = {"as_paper": as_paper, "generalise": generalise}
    shares = bias.measure_bias(second, instrument=instruments[1], references=references, **counting)
    repeated = shares.results.filter(pl.col("measure").is_in(REPEATED))
    tests = differences.measure_differences(second, instrument=instruments[1], **counting).results
    own = pl.concat([*(split_by(repeated, *split) for split in REPEATED_SPLITS), tests])
    agreement = kappa_rows(first, second, instrument=" against ".join(instruments), **counting)
    return pl.concat([agreement, own.with_columns(measure=PREFIX + pl.col("measure"))])
