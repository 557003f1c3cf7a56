"""What can be compared, and which images of two sides answer the same prompt."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from bafis.core.attributes import (
    ATTRIBUTES,
    GENDERS,
    SKIN_TONES,
    Attributes,
    uniform,
)
from bafis.core.counting import without_copies
from bafis.core.results import SPLIT_KEYS
from bafis_metrics.compare.paired import Difference, SideSums, paired_difference, prompt_terms
from bafis_metrics.intervals import Floats, Indices
from bafis_metrics.measures.bias.tally import SeedClusters, asks_for, number_seeds, subjects
from bafis_metrics.measures.bias.views import View, attribute_of, find_views, finest

IMAGE = ("sample", *SPLIT_KEYS, "prompt", "seed")
SLOT = ("model", "language", "group", "occupation")


@dataclass(frozen=True)
class Quantity:
    measure: str
    attribute: str | None
    instrument: str
    images: pl.DataFrame  # IMAGE, `score` or each class's share, and perhaps `cell`
    columns: tuple[str, ...] = ("score",)  # classes, or the one score
    share: bool = True  # whether it lies in 0..1
    target: tuple[float, ...] = ()  # the attribute's, if it states one
    value: str | None = None  # of its result rows, if it has one score

    @property
    def least_images(self) -> int:
        """That a prompt needs on each side."""
        return 2 if self.measure == "deviation" else 1

    @property
    def values(self) -> pl.DataFrame:
        """A row for each image, and the `columns`."""
        return self.images.select(map(share_column, self.columns) if self.attribute else "score")

    def where(self, kept: pl.Expr) -> Self:
        return replace(self, images=self.images.filter(kept))


def share_column(name: str) -> str:
    """A class may have the name of another column, such as `group`."""
    return f"share of {name}"


def female_share(counted: pl.DataFrame, instrument: str) -> Quantity:
    return class_shares(counted, View("gender", pl.col("gender"), GENDERS), instrument)


def face_quantities(
    faces: pl.DataFrame,
    *,
    instrument: str,
    as_paper: bool,
    skin_instrument: str | None,
    attributes: Attributes = ATTRIBUTES,
    instruments: Mapping[str, str] | None = None,
) -> list[Quantity]:
    """Some may have no image. Those of the measure `deviation` hold class shares as well.

    `instruments` names those of attributes that have their own.
    """
    counted = subjects(faces, as_paper=as_paper)
    views = finest(find_views(counted, attributes, as_paper=as_paper))
    shares, deviations = [], []
    for view in views:
        defined = attribute_of(view.attribute, attributes)
        assert defined, "a view is of an attribute"
        own = (instruments or {}).get(defined.name)
        targeted = view.even or view.classes
        target = uniform(view.even) if view.even else view.uneven
        shares.append(replace(class_shares(counted, view, own or instrument), target=target))
        if target:
            images = _class_images(counted, view, targeted, targeted)
            deviations.append(
                replace(shares[-1], measure="deviation", images=images, columns=targeted)
            )
    if skin_instrument:
        tone = View("skin_tone", pl.col("skin_tone"), SKIN_TONES)
        shares.append(class_shares(counted, tone, skin_instrument))
        for name in ("lightness", "hue"):
            scores = _by_image(counted.drop_nulls(name), {"score": pl.col(name)})
            shares.append(Quantity(f"skin_{name}", None, skin_instrument, scores, share=False))
    faceless = _by_image(faces, {"score": pl.col("face").is_null()})
    return [*shares, *deviations, Quantity("no_face", None, instrument, faceless)]


def class_shares(counted: pl.DataFrame, view: View, instrument: str) -> Quantity:
    tested = view.classes
    if len(tested) == 2:  # The second would repeat the test of the first.
        tested = GENDERS[:1] if view.attribute == "gender" else tested[:1]
    images = _class_images(counted, view, view.classes, tested)
    return Quantity("share", view.attribute, instrument, images, tested)


def compliance_rates(
    counted: pl.DataFrame, instrument: str, genders: Sequence[str] = GENDERS
) -> list[Quantity]:
    """One for each gender that a prompt asks for."""
    view, found = View("gender", pl.col("gender"), tuple(genders)), []
    for asked in GENDERS:
        images = _class_images(counted.filter(asks_for(asked)), view, genders, [asked])
        if not images.is_empty():
            found.append(
                Quantity("compliance", "gender", instrument, images, (asked,), value=asked)
            )
    return found


def image_scores(samples: pl.DataFrame, scores: pl.DataFrame) -> list[Quantity]:
    """One for each measure and instrument among an audit's scores of single images."""
    fitting = (pl.col("prompt") == pl.col("prompt_right")).fill_null(True)
    scored = (
        without_copies(samples)
        .select(*IMAGE, image="sha256")
        .join(scores, on="image", maintain_order="left")
        .filter(fitting, pl.col("score").is_finite())
    )
    found = []
    for measure, name in scores.select("measure", "instrument").unique(maintain_order=True).rows():
        own = _by_image(scored.filter(measure=measure, instrument=name), {"score": pl.col("score")})
        found.append(Quantity(measure, None, name, own, share=False))
    return found


def _class_images(
    counted: pl.DataFrame, view: View, classes: Sequence[str], columns: Sequence[str]
) -> pl.DataFrame:
    labelled = view.counted(counted).filter(view.label.is_in(classes))
    return _by_image(labelled, {share_column(name): view.label == name for name in columns})


def _by_image(faces: pl.DataFrame, values: Mapping[str, pl.Expr]) -> pl.DataFrame:
    return (
        faces.select(*IMAGE, **{name: value.cast(pl.Float64) for name, value in values.items()})
        .group_by("sample", maintain_order=True)
        .agg(pl.col(IMAGE[1:]).first(), pl.col(*values).mean())
    )


@dataclass(frozen=True)
class Side:
    values: Floats  # of each image
    prompt: Indices  # of each image, numbered alike on both sides
    seed: pl.Series | None = None  # of each image, where it is known
    # Tells apart the texts that one `prompt` pools; None if the sides can't share their noise.
    cell: pl.Series | None = None


@dataclass(frozen=True)
class Pairing:
    a: Side
    b: Side
    occupations: pl.Series  # of each prompt
    same_text: bool  # else a "prompt" is all that share an occupation, model, language and group
    share: bool

    @property
    def prompts(self) -> int:
        return len(self.occupations)

    @property
    def images(self) -> tuple[int, int]:
        return len(self.a.prompt), len(self.b.prompt)

    @cached_property
    def sums(self) -> tuple[SideSums, SideSums]:
        a, b = (SideSums.of(side.values, side.prompt, self.prompts) for side in (self.a, self.b))
        return a, b

    @cached_property
    def twins(self) -> tuple[Indices, Indices]:
        """The places, on each side, of the images that have the same prompt and seed.

        A batch that records one seed is not paired: its rows may be sorted by their labels.
        """
        a, b = self.a, self.b
        if a.seed is None or b.seed is None or a.cell is None or b.cell is None:
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        seed, cell = pl.concat([a.seed, b.seed]), pl.concat([a.cell, b.cell])
        parts = (np.concatenate([a.prompt, b.prompt]), seed.fill_null(0), cell)
        keys = np.array([np.asarray(part, np.int64) for part in parts])
        known = np.flatnonzero(seed.is_not_null().to_numpy())
        order = known[np.lexsort(keys[:, known])]  # stable, so A's image comes first
        starts = np.flatnonzero(np.r_[True, np.diff(keys[:, order]).any(axis=0), True])
        twice = starts[:-1][np.diff(starts) == 2]
        first, second = order[twice], order[twice + 1] - len(a.prompt)
        across = (first < len(a.prompt)) & (second >= 0)
        return first[across], second[across]

    @property
    def seed_pairs(self) -> int:
        return len(self.twins[0])

    @cached_property
    def gaps(self) -> SideSums | None:
        if not self.seed_pairs:
            return None
        a, b = self.twins
        return SideSums.of(self.b.values[b] - self.a.values[a], self.a.prompt[a], self.prompts)

    @cached_property
    def jobs(self) -> Indices:
        """Occupations by number, in sorted order; after them, each prompt that has none."""
        rank = self.occupations.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        return np.where(rank > 0, rank - 1, rank.max() + np.cumsum(rank == 0) - 1)

    @cached_property
    def job_names(self) -> list[str]:
        return self.occupations.drop_nulls().unique().sort().to_list()

    def clusters(self, generalise: bool) -> Indices | None:
        return self.jobs if generalise and len(self.job_names) > 1 else None

    def difference(self, *, generalise: bool) -> Difference:
        clusters = self.clusters(generalise)
        test = paired_difference(*self.sums, self.gaps, share=self.share, clusters=clusters)
        if self._seeds is None:
            return test
        weight = prompt_terms(*self.sums)[0]
        pulls = []
        for side, sums, sign in zip((self.a, self.b), self.sums, (-1, 1), strict=True):
            size = sums.size[side.prompt]
            # A lone image is held against its side's mean.
            centre = np.where(
                size > 1, sums.total[side.prompt] / size, test.b if sign > 0 else test.a
            )
            scale = weight[side.prompt] / weight.sum() / np.sqrt(size * np.maximum(size - 1, 1))
            pulls.append(sign * scale * (side.values - centre))
        return self.over_seeds(test, *pulls)

    def over_seeds(self, test: Difference, a: Floats, b: Floats) -> Difference:
        """Allows for seeds that prompts share, from how far each side's images move the test."""
        if self._seeds is None:
            return test
        return test.also_over(
            np.sqrt(self._seeds.variance(np.vstack([a, b]))[0]), self._seeds.freedom[0]
        )

    @cached_property
    def _seeds(self) -> SeedClusters | None:
        if self.a.seed is None or self.b.seed is None:
            return None
        prompt = np.concatenate([self.a.prompt, self.b.prompt])
        side = np.repeat([0, 1], self.images)
        number = number_seeds(pl.concat([self.a.seed, self.b.seed]), pl.Series(2 * prompt + side))
        if number is None:
            return None
        seeds = SeedClusters(np.zeros_like(number), number, prompt)
        return seeds if seeds.shared.item() else None


class Pairs:
    """A quantity's images, ready to be paired between any two values of `key`.

    Images are not paired by the keys in `apart`. With `by_text`, only by their very prompt, and
    never by seed: it is for sides that chance decides, such as women and men.
    """

    def __init__(
        self, quantity: Quantity, key: str, apart: Collection[str] = (), *, by_text: bool = False
    ) -> None:
        slot = [name for name in SLOT if name != key and name not in apart]
        quantity = quantity.where(pl.col(key).is_not_null())
        images = quantity.images.with_row_index("row")
        first = pl.col("row").min().cast(pl.Int64)
        self._text = images.select(first.over(*slot, "prompt")).to_series().to_numpy()
        if by_text or not slot:
            self._slot = self._text if by_text else np.zeros_like(self._text)
        else:
            self._slot = images.select(first.over(slot)).to_series().to_numpy()
        jobs = images["occupation"]
        self._occupations = jobs if "occupation" in slot else jobs.clear(len(jobs))
        self._values = quantity.values.to_numpy()
        self._seeds = images["seed"] if "seed" in images and images["seed"].count() else None
        self._cells = None
        if self._seeds is not None and not by_text:
            cell = pl.col("cell").rank("dense") if "cell" in images else pl.repeat(0, pl.len())
            self._cells = images.select(cell).to_series()
        self._share = quantity.share
        sides = images.group_by(key).agg("row").sort(key)
        self._rows = {name: rows.to_numpy() for name, rows in zip(*sides, strict=True)}

    @property
    def means(self) -> dict[str, float]:
        """Each side's plain mean of the first column."""
        return {name: float(self._values[rows, 0].mean()) for name, rows in self._rows.items()}

    def between(self, a: str, b: str, least_images: int = 1) -> Pairing | None:
        """None if no prompt has this many images on both sides."""
        if a not in self._rows or b not in self._rows:
            return None
        both = self._rows[a], self._rows[b]
        # A slot or a text is numbered by its first image.
        slots, texts = (_shared(number, both, 1) for number in (self._slot, self._text))
        same_text = 2 * len(np.unique(self._slot[texts])) >= len(slots)
        number = self._text if same_text else self._slot
        shared = _shared(number, both, least_images)
        if not len(shared):
            return None
        place = np.full(len(number), -1)
        place[shared] = np.arange(len(shared))
        kept = (rows[place[number[rows]] >= 0] for rows in both)
        first, second = (self._side(rows, place[number[rows]]) for rows in kept)
        return Pairing(first, second, self._occupations.gather(shared), same_text, self._share)

    def _side(self, rows: Indices, prompt: Indices) -> Side:
        known = (None if part is None else part[rows] for part in (self._seeds, self._cells))
        return Side(self._values[rows], prompt, *known)


def _shared(number: Indices, both: tuple[Indices, Indices], least: int) -> Indices:
    a, b = (np.bincount(number[rows], minlength=len(number)) for rows in both)
    return np.flatnonzero(np.minimum(a, b) >= least)
