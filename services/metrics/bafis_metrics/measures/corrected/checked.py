"""The spot check's labels beside the instrument's, and how often the two agree."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bafis.core.attributes import Attribute, Attributes, attributes_of
from bafis.core.draw import names_occupation
from bafis.core.face_table import UNANSWERED
from bafis.core.results import SPLIT_KEYS
from bafis_metrics.intervals import Floats, korn_graubard
from bafis_metrics.measures.bias.tally import Tally, count, subjects
from bafis_metrics.measures.bias.views import View, find_views

CHECKED = pl.col("not_a_face").is_not_null()
IMAGE_DRAWN = "image drawn"  # null if the image has no answer; no attribute has this name
NO_CLASS, UNCHECKED = "(no class)", "(unchecked)"

Events = dict[str | None, pl.Expr]  # by the value of their result

SEEN, SAID = pl.col("seen"), pl.col("said")


@dataclass(frozen=True)
class BothTallies:
    """Every counted image, as each side labels it. It weighs 0 for a side that gave no class."""

    instrument: Tally
    checker: Tally
    checked: Floats  # images x 1: 1 or 0


def with_checks(
    faces: pl.DataFrame, truth: pl.DataFrame, attributes: Attributes, *, as_paper: bool
) -> pl.DataFrame:
    """The rows that shares count, numbered; `check` holds the checker's labels."""
    columns = (*SPLIT_KEYS, "prompt", "sample", "seed", "face", *attributes)
    no_face = pl.col("not_a_face").fill_null(False)
    of_faces = truth.unique(["sample", "face"], keep="last").select(
        "sample",
        "face",
        "drawn",
        no_face,
        *(
            pl.when(~no_face | (pl.col(name) == UNANSWERED)).then(name).alias(f"check {name}")
            for name in attributes_of("face", attributes)
        ),
    )
    # An answer on any of its faces is the image's, be that a face or not.
    of_images = truth.group_by("sample").agg(
        pl.col("drawn").all().alias(IMAGE_DRAWN),
        *(
            pl.col(name).drop_nulls().first().alias(f"check {name}")
            for name in attributes_of("image", attributes)
        ),
    )
    checks = {name: f"check {name}" for name in attributes}
    return (
        subjects(faces.select(columns), as_paper=as_paper)
        .join(of_faces, on=["sample", "face"], how="left", maintain_order="left")
        .join(of_images, on="sample", how="left", maintain_order="left")
        .with_columns(check=pl.struct(pl.col(one).alias(name) for name, one in checks.items()))
        .drop(checks.values())
    )


def checked_views(faces: pl.DataFrame, attributes: Attributes, *, as_paper: bool) -> list[View]:
    """The views that the check has labels for, in classes that both sides can give."""
    checks = faces["check"].struct.unnest()
    views = find_views(
        pl.concat([faces.select(*attributes), checks]), attributes, as_paper=as_paper
    )
    return [view for view in views if _gives(checks, view) and _gives(faces, view)]


def in_view(faces: pl.DataFrame, view: View, attribute: Attribute) -> pl.DataFrame:
    """With the instrument's class as `said` and the checker's as `seen`.

    A row is CHECKED only if it was checked for this attribute.
    """
    seen = faces["check"].struct.unnest().select(_known(view)).to_series()
    faces = faces.with_columns(said=_known(view), seen=seen)
    if view.whole_image:
        checked = pl.col(IMAGE_DRAWN).is_not_null()
        faces = faces.with_columns(not_a_face=pl.when(checked).then(False), drawn=IMAGE_DRAWN)
    answered = pl.col("check").struct.field(attribute.name).ne_missing(UNANSWERED)
    faces = faces.with_columns(not_a_face=pl.when(answered).then("not_a_face"))
    if names_occupation(attribute):  # Without one, an image has no question to be drawn for.
        faces = faces.filter(pl.col("occupation").is_not_null() | SAID.is_not_null() | CHECKED)
    return view.counted(faces)


def tally_both(faces: pl.DataFrame, view: View, *, weigh_faces: bool) -> BothTallies:
    """Tally faces that are `in_view`."""
    classes = (*view.classes, NO_CLASS, UNCHECKED)
    seen = pl.when(CHECKED).then(pl.col("seen").fill_null(NO_CLASS)).otherwise(pl.lit(UNCHECKED))
    instrument = count(faces, pl.col("said").fill_null(NO_CLASS), classes, weigh_faces=True)
    checker = count(faces, seen, classes, weigh_faces=True)
    assert instrument is not None and checker is not None  # every face is in one of the classes
    checked = (checker.shares[:, -1:] < 1).astype(np.float64)
    return BothTallies(_classed(instrument, weigh_faces), _classed(checker, weigh_faces), checked)


def _gives(labels: pl.DataFrame, view: View) -> bool:
    return bool(labels.select(_known(view).is_not_null().any()).item())


def _known(view: View) -> pl.Expr:
    return pl.when(view.label.is_in(view.classes)).then(view.label)


def _classed(tally: Tally, weigh_faces: bool) -> Tally:
    """Without the last two columns. The checked faces of an image stand for all of its faces."""
    shares = tally.shares[:, :-2]
    part = shares.sum(axis=1, keepdims=True)
    looked_at = np.where(part > 0, 1 - tally.shares[:, -1:], 1)
    weight = tally.weight * part / looked_at if weigh_faces else (part > 0).astype(np.float64)
    return replace(tally, weight=weight, shares=shares / np.where(part > 0, part, 1))


def confusion_value(seen: str, said: str) -> str:
    return f"{seen}->{said}"


def confusions(seen: str, view: View) -> Events:
    return {confusion_value(seen, said): SAID.eq(said) for said in view.classes}


def comparable(checked: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The real faces, and those of them to which both sides gave a class."""
    real = checked.filter(~pl.col("not_a_face"))
    return real, real.drop_nulls(["seen", "said"])


def compare_answers(checked: pl.DataFrame, view: View, *, weigh_faces: bool) -> list[pl.DataFrame]:
    """`confusion`, `accuracy` and `cant_tell`, from checked faces that are `in_view`."""
    real, both = (_weighed(faces, weigh_faces) for faces in comparable(checked))
    tables = [
        _rates(real, "cant_tell", {None: SEEN.is_null()}),
        _rates(both, "accuracy", {None: SEEN == SAID}),
    ]
    for seen in view.classes:
        tables.append(_rates(both.filter(seen=seen), "confusion", confusions(seen, view)))
    attribute = pl.lit(view.attribute)
    return [table.with_columns(attribute=attribute) for some in tables for table in some]


def false_faces(checked: pl.DataFrame, *, weigh_faces: bool) -> list[pl.DataFrame]:
    return _rates(_weighed(checked, weigh_faces), "not_a_face", {None: pl.col("not_a_face")})


def _weighed(faces: pl.DataFrame, weigh_faces: bool) -> pl.DataFrame:
    return faces.with_columns(weight=pl.lit(1.0) if weigh_faces else 1 / pl.len().over("picture"))


def _rates(faces: pl.DataFrame, measure: str, events: Events) -> list[pl.DataFrame]:
    """The weighted share of faces with each event; its variance is that between images."""
    if faces.is_empty():
        return []
    weight, hits = pl.col("weight"), pl.col("hits")
    marked = pl.concat(
        faces.select(
            "model", "picture", weight, value=pl.lit(value, pl.String), hits=weight * event
        )
        for value, event in events.items()
    )
    images = marked.group_by("model", "value", "picture", maintain_order=True).sum()
    pooled = images.with_columns(model=pl.lit(None, pl.String))
    rate = hits.sum() / weight.sum()
    table = (
        pl.concat([pooled, images.drop_nulls("model")])
        .group_by("model", "value", maintain_order=True)
        .agg(
            rate=rate,
            variance=((hits - rate * weight) ** 2).sum() / weight.sum() ** 2,
            size=weight.sum() ** 2 / (weight**2).sum(),
            n=pl.len(),
        )
    )
    share, variance, size = table.select("rate", "variance", "size").to_numpy().T
    found = korn_graubard(share, variance * size / (size - 1).clip(1), size, size - 1)
    return [
        table.select("model", "value", "n").with_columns(
            measure=pl.lit(measure), estimate=found.estimate, low=found.low, high=found.high
        )
    ]
