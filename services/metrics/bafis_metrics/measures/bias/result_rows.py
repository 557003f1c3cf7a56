"""Puts arrays of estimates into the form of the results."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bafis.core.results import RESULT_SCHEMA
from bafis_metrics.intervals import Interval
from bafis_metrics.measures.bias.splits import Rows


def result_rows(
    measure: str,
    attribute: str | None,
    values: Sequence[str | None],
    rows: Rows,
    interval: Interval,
    instrument: str,
) -> pl.DataFrame:
    """A result for each row and value; the interval has a column for each value."""
    row, value = np.divmod(np.arange(interval.estimate.size), len(values))
    table = rows.keys[row].with_columns(
        measure=pl.lit(measure),
        attribute=pl.lit(attribute),
        value=pl.Series(values, dtype=pl.String).gather(value),
        instrument=pl.lit(instrument),
        estimate=interval.estimate.ravel(),
        low=interval.low.ravel(),
        high=interval.high.ravel(),
        n=rows.images[row, 0],
        reference=None,
        target=None,
    )
    return table.select(RESULT_SCHEMA.names()).cast(RESULT_SCHEMA)
