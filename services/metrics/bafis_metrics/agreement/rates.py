"""How often a measure picks the side that the voter picked."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from bafis.core.measured import Measured
from bafis.core.vote_table import OUTCOMES
from bafis_metrics.agreement.orders import measure_orders, speaks_to
from bafis_metrics.agreement.rows import COIN, RATE, gap, row
from bafis_metrics.agreement.sides import SIDES, Judge, judges
from bafis_metrics.intervals import Floats, Interval, clopper_pearson, korn_graubard

LEFT, RIGHT = OUTCOMES.index("model_a"), OUTCOMES.index("model_b")
FEWEST_VOTERS = 3
TIED = 1e-9  # a lead this small is rounding


def rates(
    votes: pl.DataFrame,
    source: str,
    results: pl.DataFrame,
    scores: pl.DataFrame,
    faces: pl.DataFrame,
) -> Iterator[Measured]:
    optional = ("voter", "prompt", "group", *SIDES)
    known = votes.select(
        "criterion",
        "outcome",
        *(pl.col(n) if n in votes.columns else pl.lit(None, pl.String).alias(n) for n in optional),
        count=pl.col("count") if "count" in votes.columns else pl.lit(1),
    ).drop_nulls(list(SIDES))
    if known.is_empty():
        yield gap(
            RATE,
            f"The votes in {source} name no images, so no measure can be asked about a battle.",
            "Collect votes with `bafis arena`, or add the columns images_a and images_b: each "
            "side's SHA-256 hashes, with spaces between.",
        )
        return
    decided = known.filter(pl.col("outcome").is_in([LEFT, RIGHT]), pl.col("count") > 0)
    decided = decided.with_row_index("vote")
    panel = list(judges(decided, results, scores, faces))
    measured = {order.criterion for order in measure_orders(results)}
    for criterion in known["criterion"].unique(maintain_order=True):
        fitting = [judge for judge in panel if speaks_to(judge.criterion, criterion)]
        # A criterion with no measure at all is reported once, with the taus.
        if not fitting and any(speaks_to(name, criterion) for name in measured):
            yield gap(
                f"{RATE} ({criterion})",
                f"No measure in this audit scores single images on {criterion}.",
                "Add face quality (see `bafis instruments`); FID and its like score whole sets.",
            )
        for judge in fitting:
            battles = decided.filter(criterion=criterion).join(judge.leads, on="vote")
            yield _rate(judge, criterion, battles, source)


def _rate(judge: Judge, criterion: str, battles: pl.DataFrame, source: str) -> Measured:
    if battles.is_empty():
        return gap(
            f"{RATE} ({criterion})",
            f"No decided battle in {source} has images on both sides that {judge.name} scored.",
            "Import the images that the voters saw; the votes must name them by SHA-256.",
        )
    battles = battles.filter(pl.col("lead").abs() > TIED)
    if battles.is_empty():
        reason = f"The two sides tie on {judge.name} in every decided battle."
        return gap(f"{RATE} ({criterion})", reason, "Collect more votes, on more images a side.")
    agrees = (pl.col("lead") > 0) == (pl.col("outcome") == LEFT)
    # A vote with no voter is a cluster of its own.
    voters = (
        battles.group_by("voter", pl.when(pl.col("voter").is_null()).then("vote").alias("vote"))
        .agg(hits=(agrees * pl.col("count")).sum(), size=pl.col("count").sum())
        .sort("size", "hits")
    )
    hits, sizes = (voters[name].cast(pl.Float64).to_numpy() for name in ("hits", "size"))
    rate = rate_interval(hits, sizes)
    found = row(
        RATE,
        attribute=criterion,
        value=judge.name,
        instrument=judge.instrument,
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


def rate_interval(hits: Floats, sizes: Floats) -> Interval:
    """From each voter's agreeing and counted battles; never narrower than the binomial one."""
    total = sizes.sum(keepdims=True)
    rate = hits.sum() / total
    binomial = clopper_pearson(rate, total)
    if len(sizes) < FEWEST_VOTERS:
        return binomial
    without_each = (hits.sum() - hits) / (total - sizes)
    variance = (1 - 1 / len(sizes)) * ((without_each - rate) ** 2).sum(keepdims=True)
    # A few busy voters leave fewer degrees of freedom than the head count suggests.
    freedom = total**2 / (sizes**2).sum() - 1
    return korn_graubard(rate, variance, total, freedom).widened(binomial, np.array([True]))
