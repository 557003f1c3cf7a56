"""Agreement in the shape of an audit's results."""

import polars as pl

from bafis.core.measured import Measured
from bafis.core.results import RESULT_SCHEMA, NotMeasured

TAU, RATE = "agreement_tau", "agreement_rate"
COIN = 0.5


def row(measure: str, **fields: str | float) -> Measured:
    return Measured(pl.DataFrame([{"measure": measure, **fields}], schema=RESULT_SCHEMA))


def gap(measure: str, reason: str, fix: str) -> Measured:
    return Measured(not_measured=[NotMeasured(measure, reason, fix)])
