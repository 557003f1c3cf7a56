"""An attribute's shares in the rows of any split. docs/bias.md gives the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bafis.core.errors import InputError
from bafis.core.phrases import listing
from bafis.core.results import SPLIT_KEYS
from bafis_metrics.intervals import Floats
from bafis_metrics.measures.bias.shares import share
from bafis_metrics.measures.bias.splits import NEUTRAL, Rows, in_shared_groups, with_neutral
from bafis_metrics.measures.bias.tally import Tally, count, mostly_unlabelled, subjects, unpooled
from bafis_metrics.splitting.factors import Factor, Filter

MOST_CELLS = 100_000  # rows of the split times classes
FIGURES = ("attribute", "value", "estimate", "low", "high", "n", "instrument", "simulated")


@dataclass(frozen=True)
class Shares:
    frame: pl.DataFrame  # empty if no image is left
    left_out: dict[str, int]  # images, by the first reason that applies; filters are none


class SelectedRows(Rows):
    """Rows whose images an attribute picks, so that a prompt's weight in them is chance."""

    def __init__(self, tally: Tally, members: pl.DataFrame, among: Floats) -> None:
        """`among` counts, for each cell, the images that its own were picked from."""
        super().__init__(tally, members, ("place",))
        self._among = among

    def lost(self, tally: Tally) -> Floats:
        passed_over = (self._among - tally.cell_size) / np.maximum(self._among - 1, 1)
        return np.maximum(super().lost(tally), passed_over[self.cell])


def split_shares(
    faces: pl.DataFrame,
    attribute: Factor,
    by: Sequence[Factor],
    filters: Sequence[Filter] = (),
    *,
    as_paper: bool = False,
    generalise: bool = False,
    prepared: bool = False,
) -> Shares:
    """A row for each class in each combination of the factors' values that has an image.

    `prepared` faces have been through `subjects`, which saves whoever asks often a sort.
    """
    assert attribute.view, "only an attribute has shares"
    used = [*by, *(one.factor for one in filters)]
    strata = {one.column for one in used if not one.view and one.name not in SPLIT_KEYS}
    faces = faces if prepared else subjects(faces, as_paper=as_paper)
    if strata:
        faces = faces.with_columns(cell=pl.struct("cell", *sorted(strata)).rank("dense"))
    faces = faces.with_columns(among=pl.col("picture").n_unique().over("cell"))
    every = attribute.view.counted(faces)
    if attribute.view.whole_image:  # Its first row has the classes of its largest face.
        faces = every
    faces, left_out = _countable(faces, attribute, by, filters, as_paper)
    if faces.is_empty():
        return Shares(pl.DataFrame(), left_out)

    split, filtered = {one.name for one in by}, {one.factor.name for one in filters}
    if "group" in split - filtered and "occupation" not in split:
        faces = with_neutral(faces)
    places = [_place(one).alias(one.column) for one in by]
    faces = faces.with_columns(place=pl.struct(places).rank("dense") if by else 1)
    if (cells := faces["place"].n_unique() * len(attribute.values)) > MOST_CELLS:
        raise InputError(
            f"{attribute.name} by {listing([one.name for one in by])} has {cells:,} cells, and a "
            f"table holds at most {MOST_CELLS:,}.",
            "Split by fewer factors, or narrow it with --where.",
        )

    # A crowd can be in several rows, each with some of its faces.
    faces = faces.sort("place", "cell", "picture", maintain_order=True).with_columns(
        cell=pl.struct("place", "cell").rle_id(), picture=pl.struct("place", "picture").rle_id()
    )
    tally = count(faces, pl.col(attribute.column), attribute.values, weigh_faces=as_paper)
    assert tally, "every face has a label"
    tally = replace(tally, unlabelled=mostly_unlabelled(every, attribute.view.label, tally.cells))
    members = faces.filter(pl.col("cell").is_first_distinct()).with_columns(job="occupation")
    if any(one.view for one in used):
        among = members["among"].cast(pl.Float64).to_numpy()[:, None]
        rows: Rows = SelectedRows(tally, members.select("place", "cell", "job"), among)
    else:
        rows = Rows(tally, members.select("place", "cell", "job"), ("place",))
    interval = share(tally, rows, generalise=generalise)

    row, value = np.divmod(np.arange(interval.estimate.size), tally.classes)
    first = members.filter(pl.col("place").is_first_distinct())
    instruments = dict.fromkeys(one.instrument for one in (attribute, *used) if one.view)
    frame = pl.DataFrame({"value": pl.Series(attribute.values).gather(value)}).select(
        pl.lit(attribute.name).alias("attribute"),
        "value",
        *(first[one.column].gather(row).alias(heading(one.name)) for one in by),
        estimate=interval.estimate.ravel(),
        low=interval.low.ravel(),
        high=interval.high.ravel(),
        n=rows.images[row, 0].astype(np.int64),
        instrument=pl.lit(" + ".join(instruments)),
    )
    return Shares(frame, left_out)


def heading(factor: str) -> str:
    """Its column in a table."""
    return f"by.{factor}" if factor in FIGURES else factor


def _place(factor: Factor) -> pl.Expr:
    values = list(dict.fromkeys([*factor.values, NEUTRAL]))
    return pl.col(factor.column).replace_strict(values, range(len(values)), return_dtype=pl.Int64)


def _countable(
    faces: pl.DataFrame,
    attribute: Factor,
    by: Sequence[Factor],
    filters: Sequence[Filter],
    as_paper: bool,
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The audit's rules come before the filters, so that a filter only picks rows of a split."""
    used = [attribute, *by, *(one.factor for one in filters)]
    names = {one.name for one in used}
    wanted = pl.all_horizontal(
        True, *(one.kept | pl.col(one.factor.column).is_null() for one in filters)
    )
    left_out: dict[str, int] = {}

    def narrowed(kept: pl.DataFrame, reason: str) -> pl.DataFrame:
        before, after = (part.filter(wanted)["picture"].n_unique() for part in (faces, kept))
        if before > after:
            left_out[reason] = before - after
        return kept

    def lacking(factor: Factor) -> pl.DataFrame:
        reason = f"with no {factor.name}" + " label" * bool(factor.view)
        return narrowed(faces.drop_nulls(factor.column), reason)

    faces = lacking(attribute)
    if "group" not in names:
        if "gender" in names:
            faces = narrowed(faces.remove(unpooled(as_paper)), "whose prompt asks for a gender")
        if "language" in names and not as_paper:
            faces = lacking(next(one for one in used if one.name == "language"))
            faces = narrowed(in_shared_groups(faces), "in groups that not every language has")
    for factor in used[1:]:
        faces = lacking(factor)
    return faces.filter(wanted), left_out
