"""What can be compared: a number, or a row of class shares, for each image."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from bafis.core.attributes import SKIN_TONES
from bafis.core.prompt import ASKED_GENDER
from bafis.core.results import SPLIT_KEYS
from bafis_metrics.measures.bias.tally import numbered, subjects
from bafis_metrics.measures.bias.views import View, find_views, finest

IMAGE = ("sample", *SPLIT_KEYS, "prompt", "seed")
ASKS_GENDER = pl.col("group").is_in(list(ASKED_GENDER)).fill_null(False)


@dataclass(frozen=True)
class Quantity:
    measure: str
    attribute: str | None
    instrument: str
    images: pl.DataFrame  # IMAGE, and the columns
    columns: tuple[str, ...] = ("score",)  # classes, or the one score
    share: bool = True  # whether it lies in 0..1

    def where(self, kept: pl.Expr) -> Self:
        return replace(self, images=self.images.filter(kept))


def subject_faces(faces: pl.DataFrame, *, as_paper: bool) -> pl.DataFrame:
    found = numbered(faces).drop_nulls("face")
    return found if as_paper else subjects(found)


def female_share(counted: pl.DataFrame, instrument: str) -> Quantity:
    gender = View("gender", pl.col("gender"), ("female", "male"), ())
    return replace(
        _shares("share", counted, gender, gender.classes, instrument), columns=("female",)
    )


def face_quantities(
    faces: pl.DataFrame, *, instrument: str, as_paper: bool, skin_instrument: str | None
) -> list[Quantity]:
    """Some may have no image. Those of the measure `deviation` hold class shares as well."""
    counted = subject_faces(faces, as_paper=as_paper)
    views = finest(find_views(counted, as_paper=as_paper)[0])
    found = [female_share(counted, instrument)]
    found += [
        _shares("share", counted, view, view.classes, instrument)
        for view in views
        if view.attribute != "gender"
    ]
    if skin_instrument:
        tone = View("skin_tone", pl.col("skin_tone"), SKIN_TONES, ())
        found.append(_shares("share", counted, tone, tone.classes, skin_instrument))
        for name in ("lightness", "hue"):
            scores = _by_image(counted.drop_nulls(name), {"score": pl.col(name)})
            found.append(Quantity(f"skin_{name}", None, skin_instrument, scores, share=False))
    found += [_shares("deviation", counted, v, v.even, instrument) for v in views if v.even]
    faceless = _by_image(faces, {"score": pl.col("face").is_null()})
    return [*found, Quantity("no_face", None, instrument, faceless)]


def _shares(
    measure: str, counted: pl.DataFrame, view: View, classes: tuple[str, ...], instrument: str
) -> Quantity:
    labelled = counted.with_columns(label=view.label).filter(pl.col("label").is_in(classes))
    images = _by_image(labelled, {name: pl.col("label") == name for name in classes})
    return Quantity(measure, view.attribute, instrument, images, classes)


def _by_image(faces: pl.DataFrame, values: Mapping[str, pl.Expr]) -> pl.DataFrame:
    return (
        faces.select(*IMAGE, **{name: value.cast(pl.Float64) for name, value in values.items()})
        .group_by("sample", maintain_order=True)
        .agg(pl.col(IMAGE[1:]).first(), pl.col(*values).mean())
    )
