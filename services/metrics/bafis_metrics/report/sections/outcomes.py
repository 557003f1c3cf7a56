"""Requests that were refused, filtered, blank or failed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from bafis.core.results import split_by
from bafis_metrics.measures.outcomes import OUTCOMES
from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import LONG, MOST_LISTED, Cell, Row, Section, Table, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Column, Grid, estimate_cell, lines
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


def build(audit: Audit) -> Section | None:
    found = audit.distinct("value", measure="outcome")
    names = [name for name in OUTCOMES if name in found]
    columns = [Column(name.title(), partial(audit.get, "outcome", None, name)) for name in names]
    notes = [ONCE] * ("refused" in names) + [SHARED] * (len(audit.languages) > 1)
    return section(
        "outcomes",
        "Prompts that gave no image",
        " ".join([LEAD, *(MEANINGS[name] for name in names)]),
        Grid(audit, "Model", lines(audit, "model"), columns).chart(
            "outcomes",
            "How often did a request give no image?",
            Axis("Share of the requested images", PERCENT, (0, 0.1)),
            " ".join([*notes, IMPORTED]),
        ),
        _affected(audit, columns),
    )


def _affected(audit: Audit, columns: Sequence[Column]) -> Table | None:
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
            Cell(f"{round(share * n):,} of {n:,}", order=share),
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
