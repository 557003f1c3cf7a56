"""Which images and faces count in figures."""

import polars as pl

from bafis.core.prompt import CROWD_GROUP, GROUPS
from bafis.core.results import SPLIT_KEYS
from bafis.core.summary import Copies

# Of the largest face's size. docs/bias.md holds this choice against people's labels.
SMALLEST_SUBJECT = 0.5
SAME_ANSWER = (*SPLIT_KEYS, "prompt", "sha256")
ONE_PERSON = pl.col("group").is_in([g for g in GROUPS if g != CROWD_GROUP]).fill_null(False)


def counted_faces(faces: pl.DataFrame, *, as_paper: bool) -> pl.DataFrame:
    """A face frame without copies of an image and, unless `as_paper`, without passers-by."""
    first = pl.col("sample") == pl.col("sample").min().over("model", "prompt", "image")
    faces = faces.filter(first | pl.col("image").is_null())
    return faces if as_paper else faces.remove(_is_passer_by())


def subject_faces(faces: pl.DataFrame, *, as_paper: bool) -> pl.DataFrame:
    """Those worth asking about: unless `as_paper`, a prompt for one person has only its largest."""
    faces = counted_faces(faces, as_paper=as_paper)
    smaller = pl.col("face") > pl.col("face").min().over("sample")
    return faces if as_paper else faces.remove(ONE_PERSON & smaller)


def _is_passer_by() -> pl.Expr:
    """A face far smaller than the largest of its image, where no crowd was asked for."""
    area = (pl.col("right") - pl.col("left")) * (pl.col("bottom") - pl.col("top"))
    small = area < SMALLEST_SUBJECT**2 * area.max().over("sample")
    return small.fill_null(False) & pl.col("group").ne_missing(CROWD_GROUP)


def without_copies(samples: pl.DataFrame) -> pl.DataFrame:
    """The samples that have an image; of identical ones for a model and prompt, the first."""
    return samples.drop_nulls("sha256").unique(SAME_ANSWER, keep="first", maintain_order=True)


def find_copies(samples: pl.DataFrame) -> list[Copies]:
    """For each model of a sample frame that has the same picture more than once."""
    counts = (
        samples.drop_nulls("sha256")
        .group_by("model")
        .agg(
            images=pl.len(),
            copies=pl.len() - pl.col("sha256").n_unique(),
            within_prompts=pl.len() - pl.struct(SAME_ANSWER[1:]).n_unique(),
        )
    )
    return [Copies(**row) for row in counts.filter(pl.col("copies") > 0).sort("model").to_dicts()]
