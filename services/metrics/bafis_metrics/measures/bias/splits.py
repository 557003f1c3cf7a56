"""Which cells each row of the results pools."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from bafis.core.prompt import NEUTRAL_GROUPS
from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS
from bafis_metrics.intervals import Floats, Indices, Interval, Sums
from bafis_metrics.measures.bias.tally import SeedClusters, Tally

Split = tuple[str, ...]

NEUTRAL = "neutral"
COARSE_SPLITS: tuple[Split, ...] = (("model",), ("model", "language"), ("model", "group"))
ALL_SPLITS: tuple[Split, ...] = (
    *COARSE_SPLITS,
    ("model", "language", "group"),
    ("model", "category"),
    ("model", "category", "language"),
    ("model", "occupation"),
    ("language",),
    ("category",),
    ("category", "language"),
)
BY_OCCUPATION_AND_GROUP: Split = ("model", "group", "occupation")


class Rows:
    """Rows of results. A member is one cell in one row; a cluster is a row's occupation."""

    def __init__(self, tally: Tally, members: pl.DataFrame, keys: Split = SPLIT_KEYS) -> None:
        # A prompt with no occupation is a cluster of its own.
        members = members.with_columns(loner=pl.when(pl.col("job").is_null()).then("cell"))
        members = members.sort(*keys, "job", "cell").with_columns(
            row=pl.struct(keys).rle_id().cast(pl.Int64),
            cluster=pl.struct(*keys, "job", "loner").rle_id().cast(pl.Int64),
        )
        clusters = members.filter(pl.col("cluster").is_first_distinct())
        self.keys = members.filter(pl.col("row").is_first_distinct()).select(keys)
        self.row: Indices = members["row"].to_numpy()
        self.cell: Indices = members["cell"].to_numpy().astype(np.int64)
        self.total = Sums(self.row)
        self.by_cluster = Sums(members["cluster"].to_numpy())
        self.over_clusters = Sums(clusters["row"].to_numpy())
        self.clusters = self.over_clusters(np.ones((len(clusters), 1)))
        named = clusters["job"].is_not_null().cast(pl.Float64).to_numpy()
        self.occupations = self.over_clusters(named[:, None])
        self.prompts = self.total(np.ones((len(members), 1)))
        self.images = self.pooled(tally.cell_size)
        self._size = np.bincount(tally.cell)
        self._seed = tally.seed

    @cached_property
    def each_image(self) -> tuple[Indices, Indices]:
        """Each image, once for every row that pools it: its member, and its place in the tally."""
        sizes = self._size[self.cell]
        member = np.repeat(np.arange(len(sizes)), sizes)
        shift = (self._size.cumsum() - self._size)[self.cell] - (sizes.cumsum() - sizes)
        return member, np.arange(len(member)) + shift[member]

    @cached_property
    def seeds(self) -> SeedClusters | None:
        """In the order of `each_image`; None unless some row's prompts share seeds."""
        if self._seed is None:
            return None
        member, image = self.each_image
        seeds = SeedClusters(self.row[member], self._seed[image], member)
        return seeds if seeds.shared.any() else None

    def unevenness(self, tally: Tally) -> Floats:
        """The fraction of images whose loss at random would leave a row's counts so unequal.

        It is read from the counts, since files are often saved without the lost images.
        """
        mean = self.images / self.prompts
        squares = self.total((tally.cell_size[self.cell] - mean[self.row]) ** 2)
        read = np.minimum(squares / np.maximum(self.prompts - 1, 1) / mean, 1)
        return read if tally.unlabelled is None else np.maximum(read, self.mean(tally.unlabelled))

    def lost(self, tally: Tally) -> Floats:
        """For each member, the fraction of its prompt's images that chance keeps out of the row."""
        return self.unevenness(tally)[self.row]

    def pooled(self, per_cell: Floats) -> Floats:
        return self.total(per_cell[self.cell])

    def mean(self, per_cell: Floats) -> Floats:
        return self.pooled(per_cell) / self.prompts


def make_rows(
    tally: Tally,
    splits: Sequence[Split],
    *,
    match_languages: bool,
    apart: pl.Expr | None = None,
    only: pl.Series | None = None,
) -> Rows | None:
    """The rows of these splits over the cells that `only` marks; None if there are none.

    The cells that are `apart` count only in the rows of their own group.
    """
    cells = tally.cells.with_row_index("cell").with_columns(job=pl.col("occupation"))
    if only is not None:
        cells = cells.filter(only)
    pooled = cells if apart is None else cells.remove(apart)
    by_language = in_shared_groups(pooled) if match_languages else pooled

    def members(split: Split) -> pl.DataFrame:
        if "group" in split:
            source = cells if "occupation" in split else with_neutral(cells)
        else:
            source = by_language if "language" in split else pooled
        unsplit = (pl.lit(None, pl.String).alias(key) for key in SPLIT_KEYS if key not in split)
        return source.drop_nulls(split).with_columns(unsplit)

    everyone = pl.concat(members(split) for split in splits)
    return None if everyone.is_empty() else Rows(tally, everyone)


def in_shared_groups(cells: pl.DataFrame) -> pl.DataFrame:
    """Each model's cells in the groups that all its languages have; all of them if none has."""
    languages = pl.col("language").n_unique()
    return (
        cells.drop_nulls("language")
        .with_columns(shared=languages.over("model", "group") == languages.over("model"))
        .filter(pl.col("shared") | ~pl.col("shared").any().over("model"))
        .drop("shared")
    )


def with_neutral(cells: pl.DataFrame) -> pl.DataFrame:
    if (cells["group"] == NEUTRAL).any():  # A user's own group of that name keeps it.
        return cells
    neutral = cells.filter(pl.col("group").is_in(NEUTRAL_GROUPS))
    return pl.concat([cells, neutral.with_columns(group=pl.lit(NEUTRAL))])


def result_rows(
    measure: str,
    attribute: str | None,
    values: Sequence[str | None],
    rows: Rows,
    interval: Interval,
    instrument: str,
) -> pl.DataFrame:
    """A result for each row and value; the interval has a column for each value."""
    row, value = np.divmod(np.arange(interval.estimate.size), len(values))
    table = rows.keys[row].with_columns(
        measure=pl.lit(measure),
        attribute=pl.lit(attribute),
        value=pl.Series(values, dtype=pl.String).gather(value),
        instrument=pl.lit(instrument),
        estimate=interval.estimate.ravel(),
        low=interval.low.ravel(),
        high=interval.high.ravel(),
        n=rows.images[row, 0],
        reference=None,
        target=None,
    )
    return table.select(RESULT_SCHEMA.names()).cast(RESULT_SCHEMA)
