"""Faces counted into images, and images into cells: one model's answers to one prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bafis.core.counting import ONE_PERSON
from bafis.core.prompt import ASKED_GENDER, GENDERED_GROUPS
from bafis.core.results import SPLIT_KEYS
from bafis_metrics.intervals import Floats, Indices, Sums

ASKS_GENDER = pl.col("group").is_in(list(ASKED_GENDER)).fill_null(False)
CELL = (*SPLIT_KEYS, "prompt")


def asks_for(gender: str) -> pl.Expr:
    groups = [group for group, asked in ASKED_GENDER.items() if asked == gender]
    return pl.col("group").is_in(groups).fill_null(False)


def unpooled(as_paper: bool) -> pl.Expr:
    """The prompts that no pooled gender figure holds. The paper pooled its feminine forms."""
    return pl.col("group").is_in(GENDERED_GROUPS).fill_null(False) if as_paper else ASKS_GENDER


@dataclass(frozen=True)
class Tally:
    """The images that have a label. A quantity with no class is a column, so it broadcasts."""

    cells: pl.DataFrame  # the split keys of each cell
    cell: Indices  # of each image
    weight: Floats  # images x 1
    shares: Floats  # images x classes
    seed: Indices | None = None  # of each image, as `number_seeds` gives them
    unlabelled: Floats | None = None  # cells x 1, as `mostly_unlabelled` gives it
    sample: Indices | None = None  # of each image, if it was tallied by `count`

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
    return faces.sort(*CELL, "sample", "face").with_columns(
        cell=pl.struct(CELL).rle_id(), picture=pl.struct(*CELL, "sample").rle_id()
    )


def subjects(faces: pl.DataFrame, *, as_paper: bool) -> pl.DataFrame:
    """The faces that count, numbered, and the rows of images without one.

    Unless `as_paper`, a prompt that is known to ask for one person keeps its largest face.
    """
    faces = numbered(faces)
    if as_paper:
        return faces
    faceless = pl.col("face").is_null()
    largest = pl.when(~faceless).then("picture").is_first_distinct()
    return faces.filter(faceless | ~ONE_PERSON | largest)


def count(
    faces: pl.DataFrame, label: pl.Expr, classes: Sequence[str], *, weigh_faces: bool = False
) -> Tally | None:
    """Tally the numbered faces whose label is one of the classes; None if there are none."""
    code = label.replace_strict(
        list(classes), list(range(len(classes))), default=None, return_dtype=pl.Int64
    )
    labelled = (
        faces.select(*SPLIT_KEYS, "cell", "picture", "sample", "seed", code=code)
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
    cells = labelled.filter(pl.col("cell").is_first_distinct()).select(SPLIT_KEYS)
    return Tally(
        cells=cells,
        cell=images["cell"].to_numpy(),
        weight=total if weigh_faces else np.ones_like(total),
        shares=counts / total,
        seed=number_seeds(images["seed"], images["cell"]),
        unlabelled=mostly_unlabelled(faces, label, cells),
        sample=images["sample"].to_numpy(),
    )


def mostly_unlabelled(faces: pl.DataFrame, label: pl.Expr, cells: pl.DataFrame) -> Floats | None:
    """The fraction of the images of each cell's model that have no label, where that is most.

    So it is when people label a sample. Many prompts then have no image at all, and the counts
    of the others look more even than the draw was.
    """
    pictures = faces.select("model", "picture", told=label.is_not_null())
    if pictures["told"].all():
        return None
    lost = 1 - pl.col("picture").filter("told").n_unique() / pl.col("picture").n_unique()
    most = pictures.group_by("model").agg(lost=lost).filter(pl.col("lost") > 0.5)
    joined = cells.join(most, on="model", how="left", nulls_equal=True, maintain_order="left")
    return joined["lost"].fill_null(0).to_numpy()[:, None]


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
