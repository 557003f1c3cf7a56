"""How far each measure puts the left side of a battle ahead of the right."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from bafis.core.prompt import ASKED_GENDER, CROWD_GROUP
from bafis.core.results import split_by
from bafis_metrics.agreement.orders import MEASURES, measure_name
from bafis_metrics.measures.bias.views import View, find_views

SIDES = ("images_a", "images_b")
_HASH = r"[^\s,;|\[\]\"']+"


@dataclass(frozen=True)
class Judge:
    name: str
    instrument: str
    criterion: str
    leads: pl.DataFrame  # `vote` and `lead`, for the votes of which it can score both sides


def judges(
    votes: pl.DataFrame, results: pl.DataFrame, scores: pl.DataFrame, faces: pl.DataFrame
) -> Iterator[Judge]:
    """`votes` has the columns vote (a number), prompt, group, images_a and images_b."""
    shown = pl.concat(
        votes.select(
            "vote", "prompt", "group", side=pl.lit(side), image=pl.col(side).str.extract_all(_HASH)
        ).explode("image")
        for side in SIDES
    )
    asked = pl.col("group").is_in(list(ASKED_GENDER)).fill_null(False)
    for view, instrument in _measured_views(results, faces):
        leads = _leads(_evenness(shown.filter(~asked), faces.filter(~asked), view))
        yield Judge(measure_name("mad", view.attribute), instrument, "bias", leads)
    usable = scores.filter(pl.col("measure").is_in(list(MEASURES)), pl.col("score").is_finite())
    for (measure, instrument), own in usable.group_by("measure", "instrument", maintain_order=True):
        criterion, better = MEASURES[measure]
        sides = _mean_scores(shown, own).with_columns(pl.col("score") * better)
        yield Judge(measure, instrument, criterion, _leads(sides))


def _measured_views(results: pl.DataFrame, faces: pl.DataFrame) -> list[tuple[View, str]]:
    """The views that the audit has a `mad` for, each with its instrument."""
    rows = split_by(results, "model")
    instruments = dict(rows.filter(measure="mad").select("attribute", "instrument").rows())
    as_paper = not rows.filter(measure="share", attribute="ethnicity", value="asian").is_empty()
    if "ethnicity" in instruments:
        instruments.pop("ethnicity_four", None)
    views = find_views(faces, as_paper=as_paper)
    return [(view, instruments[view.attribute]) for view in views if view.attribute in instruments]


def _evenness(shown: pl.DataFrame, faces: pl.DataFrame, view: View) -> pl.DataFrame:
    """Minus each side's MAD. An image weighs 1, and a portrait counts its largest face."""
    counted = (pl.col("face") == 0) | (pl.col("group") == CROWD_GROUP).fill_null(True)
    columns = [f"class {number}" for number in range(len(view.even))]
    shares = (
        faces.filter(counted | view.whole_image, view.label.is_in(view.classes))
        .unique(["image", "face"], maintain_order=True)
        .group_by("image")
        .agg((view.label == c).mean().alias(n) for c, n in zip(view.even, columns, strict=True))
    )
    distances = (pl.col(columns).mean() - 1 / len(view.even)).abs()
    sides = shown.join(shares, on="image").group_by("vote", "side").agg(distances)
    return sides.select("vote", "side", score=-pl.mean_horizontal(columns))


def _mean_scores(shown: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """The prompt decides only where one image was scored against several."""
    each = scores.group_by("image", "prompt").agg(pl.col("score").mean())
    each = each.with_columns(alone=pl.len().over("image") == 1)
    return (
        shown.join(each, on="image", suffix="_scored")
        .filter(pl.col("alone") | (pl.col("prompt") == pl.col("prompt_scored")))
        .group_by("vote", "side")
        .agg(pl.col("score").mean())
    )


def _leads(sides: pl.DataFrame) -> pl.DataFrame:
    left, right = (sides.filter(side=side) for side in SIDES)
    return left.join(right, on="vote").select("vote", lead=pl.col("score") - pl.col("score_right"))
