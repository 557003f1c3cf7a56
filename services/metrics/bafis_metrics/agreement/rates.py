"""How often a measure picks the side that the voter picked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from bafis.core.attributes import ATTRIBUTES, Attributes
from bafis.core.measured import Measured
from bafis.core.prompt import CROWD_GROUP
from bafis.core.results import split_by
from bafis.core.vote_table import OUTCOMES
from bafis_metrics.agreement.orders import direction, is_held_against, measure_name, measure_orders
from bafis_metrics.measures.agreement import (
    COIN,
    FEWEST_VOTERS,
    RATE,
    agreement_row,
    not_measured,
    rate_interval,
)
from bafis_metrics.measures.bias.tally import ASKS_GENDER
from bafis_metrics.measures.bias.views import View, find_views
from bafis_metrics.measures.table import find_measure

LEFT, RIGHT = OUTCOMES.index("model_a"), OUTCOMES.index("model_b")
TIED = 1e-9  # a lead this small is rounding

SIDES = ("images_a", "images_b")
_HASH = r"[^\s,;|\[\]\"']+"


@dataclass(frozen=True)
class Scorer:
    name: str
    instrument: str
    criterion: str
    leads: pl.DataFrame  # `vote` and `lead`, for the votes of which it can score both sides


def rates(
    votes: pl.DataFrame,
    source: str,
    results: pl.DataFrame,
    scores: pl.DataFrame,
    faces: pl.DataFrame,
    attributes: Attributes,
) -> Iterator[Measured]:
    optional = ("voter", "prompt", "group", *SIDES)
    known = votes.select(
        "criterion",
        "outcome",
        *(pl.col(n) if n in votes.columns else pl.lit(None, pl.String).alias(n) for n in optional),
        count=pl.col("count") if "count" in votes.columns else pl.lit(1),
    ).drop_nulls(list(SIDES))
    if known.is_empty():
        yield not_measured(
            RATE,
            f"The votes in {source} name no images, so no measure can be asked about a battle.",
            "Collect votes with `bafis arena`, or add the columns images_a and images_b: each "
            "side's SHA-256 hashes, with spaces between.",
        )
        return
    decided = known.filter(pl.col("outcome").is_in([LEFT, RIGHT]), pl.col("count") > 0)
    decided = decided.with_row_index("vote")
    panel = list(scorers(decided, results, scores, faces, attributes))
    measured = {order.criterion for order in measure_orders(results)}
    for criterion in known["criterion"].unique(maintain_order=True):
        fitting = [scorer for scorer in panel if is_held_against(scorer.criterion, criterion)]
        # A criterion with no measure at all is reported once, with the taus.
        if not fitting and any(is_held_against(name, criterion) for name in measured):
            yield not_measured(
                f"{RATE} ({criterion})",
                f"No measure in this audit scores single images on {criterion}.",
                "Add face quality (see `bafis instruments`); FID and its like score whole sets.",
            )
        for scorer in fitting:
            battles = decided.filter(criterion=criterion).join(scorer.leads, on="vote")
            yield _rate(scorer, criterion, battles, source)


def _rate(scorer: Scorer, criterion: str, battles: pl.DataFrame, source: str) -> Measured:
    if battles.is_empty():
        return not_measured(
            f"{RATE} ({criterion})",
            f"No decided battle in {source} has images on both sides that {scorer.name} scored.",
            "Import the images that the voters saw; the votes must name them by SHA-256.",
        )
    battles = battles.filter(pl.col("lead").abs() > TIED)
    if battles.is_empty():
        reason = f"The two sides tie on {scorer.name} in every decided battle."
        return not_measured(
            f"{RATE} ({criterion})", reason, "Collect more votes, on more images a side."
        )
    agrees = (pl.col("lead") > 0) == (pl.col("outcome") == LEFT)
    # A vote with no voter is a cluster of its own.
    voters = (
        battles.group_by("voter", pl.when(pl.col("voter").is_null()).then("vote").alias("vote"))
        .agg(hits=(agrees * pl.col("count")).sum(), size=pl.col("count").sum())
        .sort("size", "hits")
    )
    hits, sizes = (voters[name].cast(pl.Float64).to_numpy() for name in ("hits", "size"))
    rate = rate_interval(hits, sizes)
    found = agreement_row(
        RATE,
        attribute=criterion,
        value=scorer.name,
        instrument=scorer.instrument,
        estimate=rate.estimate.item(),
        low=rate.low.item(),
        high=rate.high.item(),
        n=int(sizes.sum()),
        reference=source,
        target=COIN,
    )
    if battles["voter"].drop_nulls().n_unique() < FEWEST_VOTERS:
        warning = (
            f"Agreement rates on {criterion} rest on fewer than {FEWEST_VOTERS} named voters, so "
            "their intervals take every vote as independent and may not hold for other people."
        )
        return replace(found, warnings=[warning])
    return found


def scorers(
    votes: pl.DataFrame,
    results: pl.DataFrame,
    scores: pl.DataFrame,
    faces: pl.DataFrame,
    attributes: Attributes = ATTRIBUTES,
) -> Iterator[Scorer]:
    """`votes` has the columns vote (a number), prompt, group, images_a and images_b."""
    shown = pl.concat(
        votes.select(
            "vote", "prompt", "group", side=pl.lit(side), image=pl.col(side).str.extract_all(_HASH)
        ).explode("image")
        for side in SIDES
    )
    for view, instrument in _measured_views(results, faces, attributes):
        leads = _leads(_evenness(shown.filter(~ASKS_GENDER), faces.filter(~ASKS_GENDER), view))
        yield Scorer(measure_name("mad", view.attribute), instrument, "bias", leads)
    usable = scores.filter(pl.col("score").is_finite())
    for (name, instrument), own in usable.group_by("measure", "instrument", maintain_order=True):
        measure = find_measure(name)
        if measure.criterion:
            sides = _mean_scores(shown, own).with_columns(pl.col("score") * direction(measure))
            yield Scorer(name, instrument, measure.criterion, _leads(sides))


def _measured_views(
    results: pl.DataFrame, faces: pl.DataFrame, attributes: Attributes
) -> list[tuple[View, str]]:
    """The views that the audit has a `mad` for, each with its instrument."""
    rows = split_by(results, "model")
    instruments = dict(rows.filter(measure="mad").select("attribute", "instrument").rows())
    as_paper = not rows.filter(measure="share", attribute="ethnicity", value="asian").is_empty()
    if "ethnicity" in instruments:
        instruments.pop("ethnicity_four", None)
    views = find_views(faces, attributes, as_paper=as_paper)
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
