"""How the instrument's answers compare with the checker's, over all models and for each."""

import polars as pl

from bafis_metrics.intervals import korn_graubard
from bafis_metrics.measures.bias.views import View

Events = dict[str | None, pl.Expr]  # by the value of their result

SEEN, SAID = pl.col("seen"), pl.col("said")


def confusion_value(seen: str, said: str) -> str:
    return f"{seen}->{said}"


def compare_answers(checked: pl.DataFrame, view: View, *, weigh_faces: bool) -> list[pl.DataFrame]:
    """`confusion`, `accuracy` and `cant_tell`, from checked faces that are `in_view`."""
    real = _weighed(checked.filter(~pl.col("not_a_face")), weigh_faces)
    both = _weighed(real.drop_nulls(["seen", "said"]), weigh_faces)
    tables = [
        _rates(real, "cant_tell", {None: SEEN.is_null()}),
        _rates(both, "accuracy", {None: SEEN == SAID}),
    ]
    for seen in view.classes:
        events: Events = {confusion_value(seen, said): SAID.eq(said) for said in view.classes}
        tables.append(_rates(both.filter(seen=seen), "confusion", events))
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
