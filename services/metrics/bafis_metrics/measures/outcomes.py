"""How often a model gave no image, with 95% intervals. docs/bias.md gives the reasons."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from bafis.core.measured import Measured
from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS
from bafis_metrics.compare.pairing import IMAGE, Quantity
from bafis_metrics.measures.bias.shares import share
from bafis_metrics.measures.bias.splits import COARSE_SPLITS, Split, make_rows, result_rows
from bafis_metrics.measures.bias.tally import CELL, Tally
from bafis_metrics.measures.differences import difference_rows
from bafis_metrics.measures.measure import AuditData, Measure
from bafis_metrics.wording import PERCENT

INSTRUMENT = "generation log"
REFUSED = "refused"
OUTCOMES = (REFUSED, "filtered", "blank", "failed")
FINE_SPLITS: tuple[Split, ...] = (
    ("model", "category"),
    ("model", "occupation"),
    ("model", "occupation", "language"),
)


def measure_outcomes(samples: pl.DataFrame, *, generalise: bool, every: bool = False) -> Measured:
    """For each outcome that occurs, or `every` one, its share of the samples, which `n` counts."""
    occurring = set(OUTCOMES if every else samples["outcome"].unique())
    parts = [
        part
        for outcome in OUTCOMES
        if outcome in occurring
        for part in _results(_tally(samples, outcome), outcome, generalise)
    ]
    return Measured(pl.concat([RESULT_SCHEMA.to_frame(), *parts]))


def outcome_differences(samples: pl.DataFrame, *, generalise: bool) -> Measured:
    """The paired tests between models and languages, with the outcome as their attribute."""
    logged = with_log(samples)
    parts = [
        difference_rows(outcome_rate(logged, outcome), outcome, generalise=generalise)
        for outcome in OUTCOMES
        if outcome in logged["outcome"]
    ]
    return Measured(pl.concat([RESULT_SCHEMA.to_frame(), *parts]))


def with_log(samples: pl.DataFrame) -> pl.DataFrame:
    """Without the models that were only imported, of whose refusals there is no record."""
    recorded = pl.col("settings").is_not_null() | pl.col("outcome").is_in(OUTCOMES)
    return samples.filter(recorded.any().over("model"))


def outcome_rate(samples: pl.DataFrame, outcome: str, *sides: str) -> Quantity:
    """For the paired test. A prompt is refused or accepted once, so there it is one row.

    `sides` are further columns that tell requests apart.
    """
    rows = samples.with_columns(score=(pl.col("outcome") == outcome).cast(pl.Float64))
    if outcome == REFUSED:
        rows = rows.group_by(*CELL, *sides, maintain_order=True).agg(
            pl.col("sample").min(), pl.col("score").mean(), seed=pl.lit(None, pl.Int64)
        )
    return Quantity("outcome", None, INSTRUMENT, rows.select(*IMAGE, "score"), value=outcome)


def _tally(samples: pl.DataFrame, outcome: str) -> Tally:
    """Samples joined into independent trials, each weighing as many as it holds.

    A refusal answers for the rest of its prompt, so those samples are always one trial. For the
    share of refusals, a prompt that was accepted is one trial too: it is the same one decision.
    """
    joined = (pl.col("outcome") == REFUSED) | (outcome == REFUSED)
    trials = (
        samples.group_by(*CELL, alone=pl.when(~joined).then("sample"))
        .agg(weight=pl.len().cast(pl.Float64), share=(pl.col("outcome") == outcome).mean())
        .sort(*CELL, "weight", "share")
        .with_columns(cell=pl.struct(CELL).rle_id().cast(pl.Int64))
    )
    return Tally(
        cells=trials.filter(pl.col("cell").is_first_distinct()).select(SPLIT_KEYS),
        cell=trials["cell"].to_numpy(),
        weight=trials["weight"].to_numpy()[:, None],
        shares=trials["share"].to_numpy()[:, None],
    )


def _results(tally: Tally, outcome: str, generalise: bool) -> Iterator[pl.DataFrame]:
    # Whole languages compare on the groups that they share; an occupation's rows omit no prompt.
    for splits, match_languages in ((COARSE_SPLITS, True), (FINE_SPLITS, False)):
        if rows := make_rows(tally, splits, match_languages=match_languages):
            interval = share(tally, rows, generalise=generalise)
            figures = result_rows("outcome", None, [outcome], rows, interval, INSTRUMENT)
            yield figures.with_columns(n=rows.pooled(tally.cell_weight)[:, 0].astype(np.int64))


def _compute(data: AuditData) -> Measured:
    parts = (measure_outcomes, outcome_differences)
    return Measured.joined(part(data.samples, generalise=data.generalise) for part in parts)


MEASURES = (
    Measure(
        "outcome",
        "requests that gave no image",
        PERCENT,
        "lower",
        needs="samples",
        compute=_compute,
        scale="share",
        section="outcomes",
    ),
)
