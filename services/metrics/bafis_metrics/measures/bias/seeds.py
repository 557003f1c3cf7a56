"""Images of different prompts that were made from the same seed, and so are not independent."""

import numpy as np
import polars as pl

from bafis_metrics.intervals import Floats, Indices, Sums


def number_seeds(seed: pl.Series, prompt: pl.Series) -> Indices | None:
    """The same number for images that share their noise; None if no two prompts do.

    A batch records one seed for all of its images, so a seed's repeats within a prompt count
    as its first, second and later draws. An image of unknown seed has a number of its own.
    """
    images = pl.DataFrame({"seed": seed, "prompt": prompt})
    known = images.drop_nulls("seed").unique()
    if not known["seed"].is_duplicated().any():
        return None
    place = pl.int_range(pl.len())
    draw = pl.when(pl.col("seed").is_null()).then(place).otherwise(place.over("prompt", "seed"))
    number = pl.struct("seed", draw=draw).rank("dense").cast(pl.Int64) - 1
    return images.select(number).to_series().to_numpy()


class SeedClusters:
    """Each row's images by seed. The arguments have an entry for each image in each row."""

    def __init__(self, row: Indices, seed: Indices, prompt: Indices) -> None:
        key = row * (seed.max() + 1) + seed
        _, first, cluster = np.unique(key, return_index=True, return_inverse=True)
        self._by_seed, self._over_seeds = Sums(cluster), Sums(row[first])
        size = self._by_seed(np.ones((len(row), 1)))
        count = self._over_seeds(size) ** 2 / self._over_seeds(size**2)  # as if of equal size
        self.freedom = np.maximum(count - 1, 1)
        spans_prompts = Sums(row)(1.0 * (prompt != prompt[first][cluster])[:, None]) > 0
        self.shared = spans_prompts & (count > 1)  # one seed alone shows no variance

    def variance(self, pull: Floats) -> Floats:
        """Of each row's figure, from how far each image moves it."""
        return self._over_seeds(self._by_seed(pull) ** 2)
