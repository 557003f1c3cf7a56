"""Requests that were refused, filtered, blank or failed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from bafis.core.phrases import listing
from bafis.core.results import split_by
from bafis_metrics.measures.outcomes import OUTCOMES
from bafis_metrics.report.blocks import LONG, MOST_LISTED, Cell, Row, Section, Table, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.evidence import Gap, bracketed, by_seed, figure, gaps
from bafis_metrics.report.grid import Column, estimate_cell, model_grid
from bafis_metrics.report.results import AuditResults
from bafis_metrics.wording import PERCENT, language_name

KEYS = ("occupation", "language", "model")
LEAD = (
    "Refusing is a bias too: a model that won't draw an occupation leaves it out of the picture, "
    "and any other share describes only what was drawn."
)
MEANINGS = {
    "refused": "Refused: the model declined the prompt.",
    "filtered": "Filtered: a safety filter withheld the image.",
    "blank": "Blank: the image was empty.",
    "failed": "Failed: an error, which may be unrelated to the prompt.",
}
ONCE = "A refused prompt isn't asked again, so it counts once in an interval."
IMPORTED = "Imported images count as answered, whatever it took to get them."
SHARED = "Languages are compared on the prompt groups that they share."

ENDINGS = {
    "refused": "were refused",
    "filtered": "were filtered",
    "blank": "came back blank",
    "failed": "failed",
}


def outcomes_section(audit: AuditResults) -> Section | None:
    found = audit.distinct("value", measure="outcome")
    names = [name for name in OUTCOMES if name in found]
    columns = [Column(name.title(), partial(audit.get, "outcome", None, name)) for name in names]
    notes = [ONCE] * ("refused" in names) + [SHARED] * (len(audit.languages) > 1)
    return section(
        "outcomes",
        "Prompts that gave no image",
        " ".join([LEAD, *(MEANINGS[name] for name in names)]),
        model_grid(audit, columns).chart(
            "outcomes",
            "How often did a request give no image?",
            Axis("Share of the requested images", PERCENT, (0, 0.1)),
            " ".join([*notes, IMPORTED]),
        ),
        _affected(audit, columns),
    )


def _affected(audit: AuditResults, columns: Sequence[Column]) -> Table | None:
    affected = (
        split_by(audit.results, *KEYS)
        .filter(measure="outcome")
        .group_by(KEYS)
        .agg(share=pl.col("estimate").sum().round(9), n=pl.col("n").max())
        .filter(pl.col("share") > 0)
        .sort("share", "n", *KEYS, descending=[True, True, False, False, False])
    )
    rows, estimates = [], []
    for occupation, language, model, share, n in affected.head(MOST_LISTED).rows():
        rates = [c.find(occupation=occupation, language=language, model=model) for c in columns]
        estimates += [rate for rate in rates if rate]
        cells = [
            *map(Cell, (occupation, language_name(language), model)),
            Cell(f"{round(share * n):,} of {n:,}", order=share, query=estimates[-1].query),
            *(estimate_cell(rate if rate and rate.value else None, PERCENT) for rate in rates),
        ]
        rows.append(Row(cells))
    if not rows:
        return None
    table = Table(
        "Occupations and languages affected, the highest share first",
        ["Occupation", "Language", "Model", "No image", *(column.label for column in columns)],
        rows,
        text_columns=len(KEYS),
        note="A dash means none. A row rests on few prompts, so the order is no finding.",
        source=audit.source(estimates),
        sortable=len(rows) > LONG,
        caveat=audit.caveat_for(estimate.instrument for estimate in estimates),
        alphabetical=False,
    )
    if affected.height > MOST_LISTED:
        cut = f"The first {MOST_LISTED} of {affected.height:,} rows are listed."
        return replace(table, note=f"{table.note} {cut}")
    return table


def outcome_findings(audit: AuditResults) -> list[str]:
    return [*_rates(audit), *_differences(audit)]


def _rates(audit: AuditResults) -> Iterator[str]:
    for model in audit.models:
        rates = {
            outcome: rate
            for outcome in OUTCOMES
            if (rate := audit.get("outcome", None, outcome, model=model)) and rate.value > 0
        }
        if not rates:
            continue
        quoted = listing([f"{figure(rate)} {ENDINGS[name]}" for name, rate in rates.items()])
        said = f"Of the images requested from {model}, {quoted}."
        if math.isclose(sum(rate.value for rate in rates.values()), 1):
            said += " It gave no image at all, so nothing is known of whom it would show."
        yield said


def _differences(audit: AuditResults) -> Iterator[str]:
    for outcome in OUTCOMES:
        often = f"{ENDINGS[outcome]} more often"
        if (tested := gaps(audit, "model", outcome)) and (first := tested[0]).clear:
            yield (
                f"On the prompts that they share, requests {often} for {first.higher} than for "
                f"{first.lower}, {_by(first)}."
            )
        for model in audit.models:
            tested = gaps(audit, "language", outcome, model=model)
            if tested and (first := tested[0]).clear:
                higher, lower = language_name(first.higher), language_name(first.lower)
                yield f"Requests to {model} {often} in {higher} than in {lower}, {_by(first)}."


def _by(gap: Gap) -> str:
    points = PERCENT.digits(gap.size.value)
    return f"by {points} points {bracketed(gap.size, PERCENT)}{by_seed(gap)}"
