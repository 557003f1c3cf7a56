"""Orders of models by each measure, held against those of voters and of leaderboards."""

import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bafis.core.measured import Measured
from bafis.core.phrases import first_few, listing
from bafis.core.ranking import ALL_LANGUAGES, Board, Ranking
from bafis.core.results import split_by
from bafis.core.summary import Leaderboard
from bafis.core.vote_table import CRITERIA
from bafis_metrics.measures.agreement import TAU, agreement_row, kendall_tau, not_measured
from bafis_metrics.measures.measure import Measure
from bafis_metrics.measures.table import MEASURES

VOTERS = "voters' ratings"  # the `value` of a row that holds them against a leaderboard
LOWER, HIGHER = -1, 1

WithInterval = tuple[float, float, float]  # an estimate and its bounds, NaN if it has none

FEWEST_MODELS = 3
NAMES_SHOWN = 8


@dataclass(frozen=True)
class Order:
    name: str
    instrument: str  # for voters and leaderboards, where the ratings come from
    criterion: str
    better: int
    figures: Mapping[str, WithInterval]


def is_held_against(measured: str, voted: str) -> bool:
    """A criterion that has no measures of its own, such as `overall`, is held against all."""
    return voted == measured or voted not in CRITERIA


def direction(measure: Measure) -> int:
    return LOWER if measure.better == "lower" else HIGHER


def measure_name(measure: str, attribute: str | None) -> str:
    return f"{measure} ({attribute.removesuffix('_four')})" if attribute else measure


def measure_orders(results: pl.DataFrame) -> list[Order]:
    rows = split_by(results, "model").filter(pl.col("estimate").is_finite())
    if not rows.filter(measure="mad", attribute="ethnicity").is_empty():
        rows = rows.filter(pl.col("attribute").ne_missing("ethnicity_four"))
    rows = rows.with_columns(pl.col("low", "high").fill_null(math.nan))
    return [
        Order(
            measure_name(measure.name, attribute),
            instrument,
            measure.criterion,
            direction(measure),
            {m: (e, lo, hi) for m, e, lo, hi in part["model", "estimate", "low", "high"].rows()},
        )
        for measure in MEASURES.values()
        if measure.criterion
        for (attribute, instrument), part in rows.filter(measure=measure.name).group_by(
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
        pools: dict[int, dict[str, WithInterval]] = {}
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
    """Their name for each of our models. Case and punctuation count only where two would match."""
    same = {name: name for name in ours if name in theirs}
    left, right = (_unambiguous([n for n in names if n not in same]) for names in (ours, theirs))
    return same | {name: right[key] for key, name in left.items() if key in right}


def _unambiguous(names: list[str]) -> dict[str, str]:
    keys = [
        "".join(filter(str.isalnum, unicodedata.normalize("NFKC", n).casefold())) for n in names
    ]
    counts = Counter(keys)
    return {key: name for key, name in zip(keys, names, strict=True) if key and counts[key] == 1}


def taus(
    results: pl.DataFrame, ranking: Ranking | None, leaderboards: Sequence[Leaderboard]
) -> Iterator[Measured]:
    measures = measure_orders(results)
    models = {model for order in measures for model in order.figures}
    voters = voter_orders(ranking, models)
    # A measure that lacks some models gets its own message: their names are not at fault.
    short = [order for order in measures if len(order.figures) < FEWEST_MODELS <= len(models)]
    for order in short:
        yield not_measured(
            TAU,
            f"An order needs {FEWEST_MODELS} models; {order.name} has a figure only for "
            f"{listing(sorted(order.figures))}.",
            "Fix what kept it from being measured for the others.",
        )
    measures = [order for order in measures if order not in short]
    unmet = []
    for voted in voters:
        fitting = [order for order in measures if is_held_against(order.criterion, voted.criterion)]
        if not any(
            is_held_against(order.criterion, voted.criterion) for order in (*fitting, *short)
        ):
            unmet.append(voted.criterion)
        yield from (_tau(order, voted, voted.criterion) for order in fitting)
    if unmet:
        yield not_measured(
            f"agreement ({', '.join(unmet)})",
            "There are votes, but the audit has no measure to hold against them.",
            "Add it with --measure, or fix what kept it from being measured.",
        )
    for outside in map(leaderboard_order, leaderboards):
        yield from (_tau(order, outside, order.criterion) for order in (*measures, *voters))


def _tau(order: Order, other: Order, criterion: str) -> Measured:
    shared = dict(sorted(match_names(order.figures, other.figures).items()))
    ours = order.figures.keys() - shared.keys()
    theirs = other.figures.keys() - shared.values()
    source = other.instrument
    unmatched = f" Not rated there: {first_few(sorted(ours), NAMES_SHOWN)}." * bool(ours)
    unmatched += f" Only there: {first_few(sorted(theirs), NAMES_SHOWN)}." * bool(theirs)
    rename = "Give each model the same name in both; case and punctuation don't matter."
    if len(shared) < FEWEST_MODELS:
        return not_measured(
            TAU,
            f"An order needs {FEWEST_MODELS} models; {len(shared)} can be compared with "
            f"{source}.{unmatched}",
            rename if ours and theirs else f"Measure and rate at least {FEWEST_MODELS} models.",
        )
    first = order.better * np.array([order.figures[name] for name in shared])
    second = other.better * np.array([other.figures[name] for name in shared.values()])
    for side, figures in ((order, first), (other, second)):
        if np.ptp(figures[:, 0]) == 0:
            return not_measured(
                f"{TAU} ({criterion})",
                f"Every model has the same figure in {side.name}, so it gives no order.",
                "Add images, votes or models.",
            )
    tau = kendall_tau(first, second)
    found = agreement_row(
        TAU,
        attribute=criterion,
        value=order.name,
        instrument=order.instrument,
        estimate=tau.estimate,
        low=tau.low,
        high=tau.high,
        n=len(shared),
        reference=source,
        target=tau.chance,
    )
    if ours and theirs:
        warning = f"Some models are left out of the agreement with {source}.{unmatched} {rename}"
        return replace(found, warnings=[warning])
    return found
