"""How much a model's images for one prompt differ from each other."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from bafis.core.results import SPLIT_KEYS
from bafis_metrics.measures.means import mean_rows

Vectors = Mapping[str, NDArray[np.float32]]


def mean_cosine_distance(vectors: ArrayLike) -> float:
    """Over all pairs of at least two rows, in linear time."""
    rows = np.asarray(vectors, np.float64)
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(np.finfo(np.float64).tiny)
    return float(np.square(units - units.mean(axis=0)).sum() / (len(units) - 1))


def repeated_prompts(samples: pl.DataFrame) -> pl.DataFrame:
    """A row, with a list in `sha256`, for each prompt that a model drew at least twice."""
    # Occupation, language and group name one prompt even where its text is not at hand.
    place = pl.concat_str("occupation", "language", "group", separator="/")
    return (
        samples.with_columns(prompt=pl.coalesce("prompt", place))
        .drop_nulls("prompt")
        .group_by(*SPLIT_KEYS, "prompt", maintain_order=True)
        .agg("sha256")
        .filter(pl.col("sha256").list.len() > 1)
    )


def diversity_rows(
    prompts: pl.DataFrame, vectors: Vectors, *, instrument: str, generalise: bool
) -> pl.DataFrame:
    """Each prompt is one observation, since the pairs within it are not independent."""

    def means(scores: pl.Series) -> pl.DataFrame:
        frame = prompts.drop("sha256").with_columns(score=scores.cast(pl.Float64))
        return mean_rows(frame, measure="diversity", instrument=instrument, generalise=generalise)

    images = prompts["sha256"]
    distances = [mean_cosine_distance([vectors[image] for image in drawn]) for drawn in images]
    # `n` counts images: a split's prompts times their mean size.
    counted = (pl.col("estimate") * pl.col("n")).round().cast(pl.Int64)
    sizes = means(images.list.len()).select(*SPLIT_KEYS, n=counted)
    rows = means(pl.Series(distances)).with_columns(pl.col("low", "high").clip(0, 2))
    joined = rows.drop("n").join(sizes, on=SPLIT_KEYS, nulls_equal=True, maintain_order="left")
    return joined.select(rows.columns)
