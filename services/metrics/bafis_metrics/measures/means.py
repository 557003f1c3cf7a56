"""Means of per-image scores, with 95% t intervals. docs/quality.md gives the reasons."""

import numpy as np
import polars as pl

from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS
from bafis_metrics.intervals import Floats, Interval, t_quantile
from bafis_metrics.measures.bias.splits import COARSE_SPLITS, Rows, Split, make_rows, result_rows
from bafis_metrics.measures.bias.tally import CELL, Tally, number_seeds

SPLITS: tuple[Split, ...] = (
    *COARSE_SPLITS,
    ("model", "language", "group"),
    ("model", "category"),
    ("model", "occupation"),
)
ROUNDING = 1e-12  # A standard error this small beside its mean is the arithmetic's own.
TINY = np.finfo(np.float64).tiny


def mean_rows(
    scores: pl.DataFrame, *, measure: str, instrument: str, generalise: bool
) -> pl.DataFrame:
    """Result rows from a frame of the split keys, `prompt` and `score`, one row per image.

    A column `seed`, if there is one, tells which images are not independent.
    Scores that are null or not finite are left out. A row whose scores show no spread, as a
    single image's cannot, has null bounds.
    """
    tally = _tally(scores)
    rows = make_rows(tally, SPLITS, match_languages=True) if tally else None
    if tally is None or rows is None:
        return RESULT_SCHEMA.to_frame()
    interval = _interval(tally, rows, generalise)
    figures = result_rows(measure, None, [None], rows, interval, instrument)
    return figures.with_columns(pl.col("low", "high").fill_nan(None))


def _tally(scores: pl.DataFrame) -> Tally | None:
    score = pl.col("score").cast(pl.Float64)
    images = scores.select(pl.col(SPLIT_KEYS).cast(pl.String), "prompt", score)
    seed = None
    if "seed" in scores:
        seed = number_seeds(scores["seed"], images.select(CELL).hash_rows())
    images = images.with_row_index("place").filter(score.is_finite()).sort(*CELL, "score")
    if images.is_empty():
        return None
    cell = images.select(pl.struct(CELL).rle_id().cast(pl.Int64)).to_series()
    values = images["score"].to_numpy()[:, None]
    cells = images.filter(cell.is_first_distinct()).select(SPLIT_KEYS)
    seed = None if seed is None else seed[images["place"].to_numpy()]
    return Tally(cells, cell.to_numpy(), np.ones_like(values), values, seed)


def _interval(tally: Tally, rows: Rows, generalise: bool) -> Interval:
    size, means = tally.cell_size[rows.cell], tally.cell_shares[rows.cell]
    squares = tally.by_cell((tally.shares - tally.cell_shares[tally.cell]) ** 2)[rows.cell]
    mean = rows.total(size * means) / rows.images
    distance = means - mean[rows.row]

    def half_width(variance_of_sum: Floats, freedom: Floats) -> Floats:
        error = np.sqrt(variance_of_sum) / rows.images
        return np.where(error > ROUNDING * np.abs(mean), error * t_quantile(freedom), np.nan)

    variance, freedom = _within_prompts(rows, size, squares, distance)
    half = half_width(variance, freedom)
    # Lost images make each prompt's weight a matter of chance.
    lost = rows.unevenness(tally) * rows.total((size > 1) * size * distance**2)
    half = np.where(np.isnan(half), half, half_width(variance + lost, freedom))
    # Where each prompt's images score alike, as copies do, only the prompts' spread is left.
    plain = half_width(*_between_images(rows, squares + size * distance**2))
    half = np.where(np.isnan(half), plain, half)
    if seeds := rows.seeds:
        member, image = rows.each_image
        centre = np.where(size > 1, means, mean[rows.row])
        between = seeds.variance(tally.shares[image] - centre[member]) * (1 + 1 / seeds.freedom)
        half = np.where(seeds.shared, np.fmax(half, half_width(between, seeds.freedom)), half)
    if generalise:
        clustered = half_width(*_between_occupations(rows, size, distance))
        half = np.where(rows.occupations >= 2, np.fmax(half, clustered), half)
    return Interval(mean, mean - half, mean + half)


def _within_prompts(
    rows: Rows, size: Floats, squares: Floats, distance: Floats
) -> tuple[Floats, Floats]:
    """Prompts as strata, with Satterthwaite's freedom. Prompts of one image share a stratum."""
    freedom = np.maximum(size - 1, 1)
    repeated = squares * size / freedom
    lone, _ = _between_images(rows, (size == 1) * distance**2)
    lone_freedom = np.maximum(rows.total((size == 1) * 1.0) - 1, 1)
    variance = rows.total(repeated) + lone
    noise = rows.total(repeated**2 / freedom) + lone**2 / lone_freedom
    return variance, variance**2 / np.maximum(noise, TINY)


def _between_images(rows: Rows, squares: Floats) -> tuple[Floats, Floats]:
    freedom = np.maximum(rows.images - 1, 1)
    return rows.total(squares) * rows.images / freedom, freedom


def _between_occupations(rows: Rows, size: Floats, distance: Floats) -> tuple[Floats, Floats]:
    """Occupations as clusters. A large one pulls the mean to itself, which is allowed for."""
    part = rows.by_cluster(size / rows.images[rows.row])
    squares = rows.by_cluster(size * distance) ** 2 / np.maximum(1 - part, ROUNDING)
    return rows.over_clusters(squares), 1 / rows.over_clusters(part**2) - 1
