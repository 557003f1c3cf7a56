"""The shape of every figure that an audit gives."""

from dataclasses import dataclass

import polars as pl

SPLIT_KEYS = ("model", "language", "group", "category", "occupation")

# A split key is null in a row that is not split by it. `n` counts images.
RESULT_SCHEMA = pl.Schema(
    {
        "measure": pl.String(),
        "attribute": pl.String(),
        "value": pl.String(),
        "instrument": pl.String(),
        **{key: pl.String() for key in SPLIT_KEYS},
        "estimate": pl.Float64(),
        "low": pl.Float64(),
        "high": pl.Float64(),
        "n": pl.Int64(),
        "reference": pl.String(),  # the outside statistic that the row is compared with
        "target": pl.Float64(),  # that statistic's own figure
    }
)


@dataclass(frozen=True)
class NotMeasured:
    measure: str
    reason: str
    fix: str


def split_by(results: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """The rows that are split by exactly these keys."""
    return results.filter(pl.col(key).is_not_null() == (key in keys) for key in SPLIT_KEYS)
