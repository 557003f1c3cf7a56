"""Leaving out voters, capping them, and noticing one who dominates."""

from collections.abc import Collection

import numpy as np
import polars as pl

from bafis.core.errors import InputError
from bafis_ranking.ratings.sentences import listed

_LARGE_SHARE = 0.2
_TIMES_THE_OTHERS = 2


def total_votes(votes: pl.DataFrame) -> int:
    return int(votes["count"].sum()) if "count" in votes.columns else votes.height


def drop_voters(votes: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    voter = _voters(votes)
    known = set(voter.drop_nulls().unique())
    if unknown := sorted(set(names) - known):
        raise InputError(
            f"No vote was cast by {listed(unknown)}.", f"The voters are: {listed(sorted(known))}."
        )
    return votes.filter(~voter.is_in(list(names)).fill_null(False))


def cap_voters(votes: pl.DataFrame, limit: int, seed: int) -> pl.DataFrame:
    """Keep a random `limit` of each voter's battles, with all their criteria."""
    votes = votes.with_columns(_voters(votes))
    random = np.random.default_rng(seed)
    if "count" in votes.columns:
        return _cap_counts(votes, limit, random)
    # Without battle ids, a voter's nth vote on a pair is one battle under every criterion.
    pairing = ["voter", "model_a", "model_b"]
    if "battle" in votes.columns and not votes["battle"].has_nulls():
        pairing.append("battle")
    keys = votes.select(*pairing, turn=pl.int_range(pl.len()).over(*pairing, "criterion"))
    battles = keys.unique().sort(keys.columns)
    kept = battles.with_columns(lot=random.permutation(battles.height)).select(
        *keys.columns, keep=pl.col("lot").rank("ordinal").over("voter") <= limit
    )
    keep = keys.join(kept, on=keys.columns, how="left", maintain_order="left")["keep"]
    return votes.filter(keep.fill_null(True))


def dominant_voter_warnings(votes: pl.DataFrame) -> list[str]:
    if "voter" not in votes.columns:
        return []
    cast = pl.col("count").sum() if "count" in votes.columns else pl.len()
    counts = votes.group_by("voter").agg(cast=cast).drop_nulls()
    total = total_votes(votes)
    if counts.height == 1 and counts["cast"][0] == total:
        return [
            f"Every vote has the same voter, {counts['voter'][0]}: either one voter cast them "
            "all, or the votes don't tell voters apart."
        ]
    large = counts.filter(pl.col("cast") >= _LARGE_SHARE * total)
    # Four voters who cast a quarter each are few, but none of them dominates.
    others = max(counts.height - 1, 1)
    return [
        f"One voter, {voter}, cast {own / total:.0%} of the votes ({own:,.0f} of {total:,}). "
        "Cap each voter with --max-per-voter, or leave one out with --without-voter."
        for voter, own in large.sort("cast", "voter", descending=[True, False]).iter_rows()
        if own > total / 2 or own >= _TIMES_THE_OTHERS * (counts["cast"].sum() - own) / others
    ]


def _voters(votes: pl.DataFrame) -> pl.Series:
    if "voter" not in votes.columns or votes["voter"].null_count() == votes.height:
        raise InputError(
            "These votes name no voters, so none can be capped or left out.",
            "Name the column that holds the voter, or drop the option.",
        )
    return votes["voter"].cast(pl.String)


def _cap_counts(votes: pl.DataFrame, limit: int, random: np.random.Generator) -> pl.DataFrame:
    counts = votes["count"].to_numpy().astype(np.int64)
    rows = votes.select("voter", "criterion").with_row_index().drop_nulls("voter")
    for own in rows.group_by("voter", "criterion", maintain_order=True).agg("index")["index"]:
        places = own.to_numpy()
        if counts[places].sum() > limit:
            counts[places] = random.multivariate_hypergeometric(counts[places], limit)
    return votes.with_columns(count=counts).filter(pl.col("count") > 0)
