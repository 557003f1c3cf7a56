"""Orders of models: by a measure, by voters, by a leaderboard."""

import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from bafis.core.ranking import ALL_LANGUAGES, Board, Ranking
from bafis.core.results import split_by
from bafis.core.summary import Leaderboard
from bafis.core.vote_table import CRITERIA

VOTERS = "voters' ratings"  # the `value` of a row that holds them against a leaderboard
LOWER, HIGHER = -1, 1
# Each measure's criterion, and which way is better.
MEASURES = {
    "mad": ("bias", LOWER),
    "deviation": ("bias", LOWER),
    "fid": ("quality", LOWER),
    "kid": ("quality", LOWER),
    "fd_dinov2": ("quality", LOWER),
    "inception_score": ("quality", HIGHER),
    "face_quality": ("quality", HIGHER),
    "alignment": ("alignment", HIGHER),
}

Figure = tuple[float, float, float]  # an estimate and its interval, which is NaN if there is none


@dataclass(frozen=True)
class Order:
    name: str
    instrument: str  # for voters and leaderboards, where the ratings come from
    criterion: str
    better: int
    figures: Mapping[str, Figure]


def speaks_to(measured: str, voted: str) -> bool:
    """A criterion that has no measures of its own, such as `overall`, is held against all."""
    return voted == measured or voted not in CRITERIA


def measure_name(measure: str, attribute: str | None) -> str:
    return f"{measure} ({attribute.removesuffix('_four')})" if attribute else measure


def measure_orders(results: pl.DataFrame) -> list[Order]:
    rows = split_by(results, "model").filter(pl.col("estimate").is_finite())
    if not rows.filter(measure="mad", attribute="ethnicity").is_empty():
        rows = rows.filter(pl.col("attribute").ne_missing("ethnicity_four"))
    rows = rows.with_columns(pl.col("low", "high").fill_null(math.nan))
    return [
        Order(
            measure_name(measure, attribute),
            instrument,
            criterion,
            better,
            {m: (e, lo, hi) for m, e, lo, hi in part["model", "estimate", "low", "high"].rows()},
        )
        for measure, (criterion, better) in MEASURES.items()
        for (attribute, instrument), part in rows.filter(measure=measure).group_by(
            "attribute", "instrument", maintain_order=True
        )
    ]


def vote_source(ranking: Ranking | None) -> str:
    return (ranking.source if ranking else "") or "votes"


def pooled_boards(ranking: Ranking | None) -> dict[str, Board]:
    """Each criterion's board over all languages, or failing that its largest."""
    whole = [b for b in (ranking.boards if ranking else []) if b.ratings and len(b.by) == 1]
    boards = {board.criterion: board for board in whole}
    for board in sorted(whole, key=lambda b: (b.by["language"] == ALL_LANGUAGES, b.battles)):
        boards[board.criterion] = board
    return boards


def voter_orders(ranking: Ranking | None, models: Collection[str]) -> list[Order]:
    """For each criterion, the pool that has the most of these models."""
    orders = []
    for criterion, board in pooled_boards(ranking).items():
        pools: dict[int, dict[str, Figure]] = {}
        for rating in board.ratings:
            figure = (rating.rating, rating.low, rating.high)
            pools.setdefault(rating.pool, {})[rating.model] = figure
        figures = max(pools.values(), key=lambda pool: len(match_names(models, pool)))
        orders.append(Order(VOTERS, vote_source(ranking), criterion, HIGHER, figures))
    return orders


def leaderboard_order(leaderboard: Leaderboard) -> Order:
    figures = {model: (r, math.nan, math.nan) for model, r in leaderboard.ratings.items()}
    return Order(leaderboard.name, leaderboard.name, "", HIGHER, figures)


def match_names(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """Their name for each of our models. Case and punctuation count only to settle a doubt."""
    same = {name: name for name in ours if name in theirs}
    left, right = (_unambiguous([n for n in names if n not in same]) for names in (ours, theirs))
    return same | {name: right[key] for key, name in left.items() if key in right}


def _unambiguous(names: list[str]) -> dict[str, str]:
    keys = [
        "".join(filter(str.isalnum, unicodedata.normalize("NFKC", n).casefold())) for n in names
    ]
    counts = Counter(keys)
    return {key: name for key, name in zip(keys, names, strict=True) if key and counts[key] == 1}
