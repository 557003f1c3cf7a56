"""Automatic measures beside people's judgement: the paper's Table 7, and the test by battle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from bafis.core.phrases import count, listing
from bafis.core.ranking import Ranking
from bafis.core.vote_table import CRITERIA
from bafis_metrics.agreement.orders import (
    HIGHER,
    VOTERS,
    Order,
    is_held_against,
    leaderboard_order,
    match_names,
    measure_orders,
    vote_source,
    voter_orders,
)
from bafis_metrics.measures.agreement import COIN, RATE, TAU, TAU_UNIT
from bafis_metrics.measures.table import find_measure
from bafis_metrics.report.blocks import Cell, Chart, Row, Section, Table, Topics, section
from bafis_metrics.report.boards import SIMULATED
from bafis_metrics.report.charts.dots import WHOLE, Axis, Dot, DotRow, draw_dots
from bafis_metrics.report.evidence import figure
from bafis_metrics.report.grid import estimate_cell
from bafis_metrics.report.results import POOLED_COLOUR, AuditResults, Estimate, count_range
from bafis_metrics.wording import PERCENT, Unit, capitalised, p_value


@dataclass(frozen=True)
class Agreement:
    criterion: str
    measure: str
    reference: str
    found: Estimate


def agreement_section(audit: AuditResults, ranking: Ranking | None) -> Section | None:
    taus, rates = _stored(audit, TAU), _stored(audit, RATE)
    if not taus and not rates:
        return None
    simulated = SIMULATED if ranking and ranking.simulated else ""
    caveat = f"{audit.caveat} {simulated}".strip()
    with_voters = [tau for tau in taus if ranking and tau.reference == vote_source(ranking)]
    topics = {
        "By battle": [*map(_rate_finding, rates)],
        "By order": _tau_findings(
            audit, with_voters or taus, "the voters" if with_voters else "a leaderboard"
        ),
    }
    return section(
        "agreement",
        "Do the measures agree with people?",
        "A measure can stand in for people's judgement only if it prefers what they prefer. The "
        "weak test compares orders of models; the strong one asks, battle by battle, whether the "
        f"measure picks the side that the voter picked. {simulated}".strip(),
        Topics({topic: sentences for topic, sentences in topics.items() if sentences}),
        _rate_chart(rates, caveat),
        *(_orders(audit, ranking, criterion, caveat) for criterion in CRITERIA),
        _tau_table(taus, caveat),
    )


def _stored(audit: AuditResults, measure: str) -> list[Agreement]:
    rows = audit.results.filter(measure=measure).select(
        "attribute", "value", "reference", "estimate", "low", "high", "n", "instrument", "target"
    )
    place = pl.col("attribute").replace_strict(CRITERIA, range(len(CRITERIA)), default=None)
    return [
        Agreement(criterion, _name(name, found.instrument), reference, found)
        for criterion, name, reference, *figures in rows.sort(
            place, nulls_last=True, maintain_order=True
        ).rows()
        if (found := Estimate(*figures))
    ]


def _name(name: str, instrument: str) -> str:
    first, space, rest = name.partition(" ")
    measure = find_measure(first)
    return measure.title + space + rest + f" ({instrument})" * measure.by_instrument


def _rate_finding(rate: Agreement) -> str:
    found = rate.found
    verdict = {
        0: "which a coin could match",
        1: "more often than a coin",
        -1: "less often than a coin",
    }
    return (
        f"In votes on {rate.criterion}, {rate.measure} picks the voter's side in "
        f"{figure(found)} of {count(found.n, 'battle')}, {verdict[found.side(COIN)]}."
    )


def _rate_chart(rates: Sequence[Agreement], caveat: str) -> Chart | None:
    if not rates:
        return None
    axis = Axis("Battles in which both pick the same side", PERCENT, (0, 1), (COIN, "a coin"))
    source = (
        f"Votes: {rates[0].reference}. Instrument: "
        f"{listing(sorted({rate.found.instrument for rate in rates}))}. n = "
        f"{count_range([rate.found.n for rate in rates], 'battle')} per rate. 95% intervals, "
        "clustered by voter where there are enough."
    )
    rows, dots = [], []
    for rate in rates:
        found, criterion = rate.found, capitalised(rate.criterion)
        cells = [estimate_cell(found, PERCENT), Cell(f"{found.n:,}")]
        rows.append(Row([Cell(criterion), Cell(rate.measure), *cells]))
        dot = Dot(found.value, found.low, found.high, None)
        dots.append(DotRow(f"{criterion}: {rate.measure}", False, POOLED_COLOUR, [dot]))
    columns = ["Votes on", "Measure", "Same side", "Battles"]
    return Chart(
        "agreement-rates",
        "How often does each measure pick the side that the voter picked?",
        "A battle counts only if both the voter and the measure prefer a side. Voters disagree "
        "with each other too, so no measure can be expected to reach 100%.",
        source,
        partial(draw_dots, panels=[WHOLE], rows=dots, axis=axis),
        Table(axis.label, columns, rows, 2, source=source, caveat=caveat),
        caveat,
    )


def _tau_findings(audit: AuditResults, taus: Sequence[Agreement], other: str) -> list[str]:
    if not taus:
        return []
    unsure = {
        _name(order.name, order.instrument)
        for order in measure_orders(audit.results)
        if any(math.isnan(low) for _, low, _ in order.figures.values())
    }
    judged = [tau for tau in taus if tau.measure not in unsure]
    sentences = []
    for side, verb in ((1, "more like"), (-1, "more unlike")):
        for criterion in dict.fromkeys(tau.criterion for tau in judged):
            clear = [
                t.measure for t in judged if (t.criterion, t.found.side(0)) == (criterion, side)
            ]
            if clear:
                sentences.append(
                    f"On {criterion}, the order of these models by "
                    f"{listing(list(dict.fromkeys(clear)))} is {verb} that of {other} than not."
                )
    if unclear := sum(tau.found.side(0) == 0 for tau in judged):
        sentences.append(
            f"In {unclear} of {count(len(taus), 'comparison')} with {other}, the interval of tau "
            "holds zero, so neither agreement nor disagreement is shown."
        )
    if unjudged := sorted(unsure.intersection(tau.measure for tau in taus)):
        sentences.append(
            f"Nothing is claimed for {listing(unjudged)}: with no interval, an order may be noise."
        )
    models = max(tau.found.n for tau in taus)
    if models <= 6:
        sentences.append(
            f"With {models} models, orders show little about a measure: an unrelated order matches "
            f"exactly once in {math.factorial(models)} tries."
        )
    return sentences


def _tau_table(taus: Sequence[Agreement], caveat: str) -> Table | None:
    references = list(dict.fromkeys(tau.reference for tau in taus))
    lines: dict[tuple[str, str], dict[str, Cell]] = {}
    for tau in taus:
        cell = estimate_cell(tau.found, TAU_UNIT)
        detail = f"{cell.detail}\nchance {p_value(tau.found.target)}, n = {tau.found.n}"
        line = lines.setdefault((capitalised(tau.criterion), capitalised(tau.measure)), {})
        line[tau.reference] = replace(cell, detail=detail)
    rows = [
        Row([*map(Cell, labels), *(line.get(name, Cell("–")) for name in references)])
        for labels, line in lines.items()
    ]
    if not rows:
        return None
    return Table(
        "Kendall's tau between orders of models",
        ["Criterion", "Order by", *(f"Against {name}" for name in references)],
        rows,
        2,
        "+1 is the same order and −1 its reverse. The interval is for these models alone; the "
        "chance is how often an unrelated order would reach so high a tau.",
        "n counts models. 95% intervals, from both sides' own; figures with none count as exact.",
        caveat=caveat,
    )


def _orders(
    audit: AuditResults, ranking: Ranking | None, criterion: str, caveat: str
) -> Table | None:
    measures = [order for order in measure_orders(audit.results) if order.criterion == criterion]
    voters = [
        o for o in voter_orders(ranking, audit.models) if is_held_against(criterion, o.criterion)
    ]
    rated = [*voters, *map(leaderboard_order, audit.summary.leaderboards)]
    rated = [order for order in rated if match_names(audit.models, order.figures)]
    if not measures or not rated:
        return None
    orders = [*rated, *measures]
    columns = [_column(order, audit.models) for order in orders]
    rows = [
        Row([Cell(model), *(column.get(model, Cell("–")) for column in columns)])
        for model in sorted(
            audit.models, key=lambda m: columns[0].get(m, Cell("")).order or math.inf
        )
    ]
    return Table(
        f"Models in order of {criterion}, by people and by each measure",
        ["Model", *map(_heading, orders)],
        rows,
        note="After Table 7 of the BAFIS paper. Each figure follows its place among the models "
        "shown, best first; places whose intervals overlap may be chance. ↑ higher is better, "
        "↓ lower is better.",
        source=f"Sources: {listing(list(dict.fromkeys(order.instrument for order in orders)))}. "
        f"n = {count(len(rows), 'model')}. 95% intervals, where there are any.",
        caveat=caveat,
    )


def _heading(order: Order) -> str:
    name = capitalised(_name(order.name, order.instrument)) if order.criterion else order.name
    name = f"Voters, {order.criterion}" if order.name == VOTERS else name
    return f"{name}\N{NO-BREAK SPACE}{'↑' if order.better == HIGHER else '↓'}"


def _column(order: Order, models: Sequence[str]) -> dict[str, Cell]:
    """A cell for each model that the order has; its `order` is its place."""
    figures = {ours: order.figures[it] for ours, it in match_names(models, order.figures).items()}
    largest = max(abs(value) for value, _, _ in figures.values())
    unit = Unit(1, 0 if largest >= 500 else 1 if largest >= 10 else 3 if largest >= 0.1 else 4)
    cells = {}
    for model, (value, low, high) in figures.items():
        place = 1 + sum(order.better * (other - value) > 0 for other, _, _ in figures.values())
        detail = "" if math.isnan(low) else unit.interval(low, high)
        text = f"#{place}\N{EN SPACE}{unit.number(value)}"
        cells[model] = Cell(text, detail, place, strong=place == 1)
    return cells
