"""Faces counted into images, and images into cells: one model's answers to one prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bafis.core.prompt import CROWD_GROUP, GROUPS
from bafis.core.results import SPLIT_KEYS
from bafis_metrics.intervals import Floats, Indices, Sums
from bafis_metrics.measures.bias.seeds import number_seeds

ONE_PERSON_GROUPS = [group for group in GROUPS if group != CROWD_GROUP]


@dataclass(frozen=True)
class Tally:
    """The images that have a label. A quantity with no class is a column, so it broadcasts."""

    cells: pl.DataFrame  # the split keys of each cell
    cell: Indices  # of each image
    weight: Floats  # images x 1
    shares: Floats  # images x classes
    seed: Indices | None = None  # of each image, as `number_seeds` gives them

    @property
    def classes(self) -> int:
        return int(self.shares.shape[1])

    @cached_property
    def by_cell(self) -> Sums:
        return Sums(self.cell)

    @cached_property
    def cell_size(self) -> Floats:
        return self.by_cell(np.ones_like(self.weight))

    @cached_property
    def cell_weight(self) -> Floats:
        return self.by_cell(self.weight)

    @cached_property
    def cell_shares(self) -> Floats:
        return self.by_cell(self.weight * self.shares) / self.cell_weight


def numbered(faces: pl.DataFrame) -> pl.DataFrame:
    """The faces in an order that their content fixes, with a number for each cell and image."""
    cell = [*SPLIT_KEYS, "prompt"]
    return faces.sort(*cell, "sample", "face").with_columns(
        cell=pl.struct(cell).rle_id(), picture=pl.struct(*cell, "sample").rle_id()
    )


def subjects(faces: pl.DataFrame) -> pl.DataFrame:
    """Without passers-by: a prompt that is known to ask for one person keeps its largest face."""
    one_person = pl.col("group").is_in(ONE_PERSON_GROUPS).fill_null(False)
    return faces.filter(~one_person | pl.col("picture").is_first_distinct())


def count(
    faces: pl.DataFrame, label: pl.Expr, classes: Sequence[str], *, weigh_faces: bool = False
) -> Tally | None:
    """Tally the numbered faces whose label is one of the classes; None if there are none."""
    code = label.replace_strict(
        list(classes), list(range(len(classes))), default=None, return_dtype=pl.Int64
    )
    labelled = (
        faces.select(*SPLIT_KEYS, "cell", "picture", "seed", code=code)
        .drop_nulls("code")
        .with_columns(pl.col("cell", "picture").rle_id().cast(pl.Int64))
    )
    if labelled.is_empty():
        return None
    picture = labelled["picture"].to_numpy()
    slot = picture * len(classes) + labelled["code"].to_numpy()
    counts = np.bincount(slot, minlength=(picture[-1] + 1) * len(classes)).reshape(-1, len(classes))
    total = counts.sum(axis=1, keepdims=True).astype(np.float64)
    images = labelled.filter(pl.col("picture").is_first_distinct())
    return Tally(
        cells=labelled.filter(pl.col("cell").is_first_distinct()).select(SPLIT_KEYS),
        cell=images["cell"].to_numpy(),
        weight=total if weigh_faces else np.ones_like(total),
        shares=counts / total,
        seed=number_seeds(images["seed"], images["cell"]),
    )
