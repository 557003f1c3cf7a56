"""The paired test for each kind of figure, and for the worst that lost images could hide."""

from dataclasses import dataclass, replace

import polars as pl

from bafis.core.attributes import GENDERS
from bafis_metrics.check.baseline import Labour
from bafis_metrics.check.image_values import OF_CLASSES, SCORE
from bafis_metrics.compare.comparison import Change, paired_change
from bafis_metrics.compare.pairing import Quantity, share_column
from bafis_metrics.measures.table import find_measure

# That a prompt needs on each side. MAD's variance is a jackknife, which takes three.
LEAST_IMAGES = {"deviation": 2, "mad": 3}
MOST_CUT = 0.25  # of either side's images, to give MAD equal numbers
WOMEN, MEN = map(share_column, GENDERS)


@dataclass(frozen=True)
class PairedFigure:
    before: Quantity
    after: Quantity
    labour: Labour  # for labour_distance
    generalise: bool

    @property
    def lost(self) -> pl.DataFrame:
        """The baseline's images of the prompts for which the candidate has too few."""
        return self._usable(self.before).join(self._usable(self.after), "cell", "anti")

    @property
    def sizes_differ(self) -> bool:
        """So much that MAD, which falls as a prompt gets more images, can't be compared."""
        if self.after.measure != "mad":
            return False
        sides = self._shared()
        return len(_equal_sizes(*sides)[0]) < (1 - MOST_CUT) * max(map(len, sides))

    def change(self, level: float) -> Change | None:
        """After minus before; None if no prompt has enough images on both sides."""
        before, after = self._shared()
        if before.is_empty():
            return None
        if self.after.measure == "mad":
            a, b = (_mad_scores(self.after, side) for side in _equal_sizes(before, after))
        elif self.after.measure == "labour_distance":
            a, b = (_against_labour(self.after, side, self.labour) for side in (before, after))
        else:
            a, b = (replace(self.after, images=side) for side in (before, after))
        changes = paired_change(a, b, level=level, generalise=self.generalise)
        return replace(changes[0], prompts=after["cell"].n_unique()) if changes else None

    def at_worst(self) -> "PairedFigure":
        """As if the candidate had drawn the worst possible images for the prompts that it lost."""
        lost = self.lost
        kept = self.after.images.join(lost, "cell", "anti")
        images = pl.concat([kept, lost.with_columns(**self._worst())], how="vertical_relaxed")
        return replace(self, after=replace(self.after, images=images))

    def _worst(self) -> dict[str, pl.Expr]:
        after = self.after
        if after.measure not in OF_CLASSES:
            # A score has no bounds, so the worst that either side shows stands in.
            seen = pl.concat([self.before.images["score"], after.images["score"]]).to_numpy()
            ends = (0.0, 1.0) if after.share else (seen.min(), seen.max())
            return {"score": pl.lit(float(ends[find_measure(after.measure).better == "lower"]))}
        if after.measure == "labour_distance":
            women = _real_share(self.labour) < 0.5
            return {WOMEN: women.cast(pl.Float64), MEN: (~women).cast(pl.Float64)}
        # Of the target's rarest classes, the one that the baseline leans to.
        columns = [share_column(name) for name in after.columns]
        leaning = pl.concat_list(
            pl.col(column).mean().over("cell") if share == min(after.target) else pl.lit(-1.0)
            for column, share in zip(columns, after.target, strict=True)
        ).list.arg_max()
        return {column: (leaning == n).cast(pl.Float64) for n, column in enumerate(columns)}

    def _usable(self, side: Quantity) -> pl.DataFrame:
        return side.images.filter(pl.len().over("cell") >= LEAST_IMAGES.get(side.measure, 1))

    def _shared(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        a, b = self._usable(self.before), self._usable(self.after)
        return (
            a.join(b, "cell", "semi", maintain_order="left"),
            b.join(a, "cell", "semi", maintain_order="left"),
        )


def _equal_sizes(a: pl.DataFrame, b: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    place = pl.int_range(pl.len()).over("cell")
    a, b = (side.sort("seed", "sample").with_columns(place=place) for side in (a, b))
    return (
        a.join(b, ["cell", "place"], "semi", maintain_order="left"),
        b.join(a, ["cell", "place"], "semi", maintain_order="left"),
    )


def _mad_scores(shares: Quantity, images: pl.DataFrame) -> Quantity:
    """Scores whose mean is their prompt's MAD, and whose spread gives its jackknife variance."""
    size, even = pl.len().over("cell"), 1 / len(shares.columns)
    columns = [pl.col(share_column(name)) for name in shares.columns]
    whole = pl.mean_horizontal((one.mean().over("cell") - even).abs() for one in columns)
    without_one = pl.mean_horizontal(
        ((one.sum().over("cell") - one) / (size - 1) - even).abs() for one in columns
    )
    scores = images.with_columns(score=without_one).with_columns(
        score=whole + (size - 1) * (SCORE.mean().over("cell") - SCORE)
    )
    return Quantity("mad", None, shares.instrument, scores)


def _real_share(labour: Labour) -> pl.Expr:
    level, real = labour
    return pl.col(level).replace_strict(real, return_dtype=pl.Float64)


def _against_labour(shares: Quantity, images: pl.DataFrame, labour: Labour) -> Quantity:
    """The distance is a deviation, with occupations (or categories) in the place of prompts.

    The values are moved to one target: the most uneven, which gives the widest margins.
    """
    level, real = labour
    least = min(min(real[name], 1 - real[name]) for name in images[level].unique())
    women = pl.col(WOMEN)
    # As in the audit, only the spread within prompts is noise: an occupation's may truly differ.
    images = images.with_columns(part=pl.when(pl.len().over("cell") > 1).then("cell"))
    own, whole = pl.len().over(level, "part"), pl.len().over(level)
    scale = (own / pl.max_horizontal(own - 1, 1) * (whole - 1) / whole).sqrt()
    noise = (women - women.mean().over(level, "part")) * scale
    moved = women.mean().over(level) + noise - _real_share(labour) + least
    images = images.with_columns(
        moved.alias(WOMEN),
        (1 - moved).alias(MEN),
        **dict.fromkeys(("prompt", "occupation"), pl.col(level)),
        **dict.fromkeys(("language", "group"), pl.lit(None, pl.String)),
    )
    return replace(shares, measure="deviation", images=images, target=(least, 1 - least))
