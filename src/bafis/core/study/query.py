"""A query's rows as a data frame."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from sqlalchemy import Select

from bafis.core.study.study import Study

BATCH_ROWS = 20_000


def query_frame(
    study: Study, query: Select[*tuple[Any, ...]], schema: Mapping[str, Any]
) -> pl.DataFrame:
    parts = [pl.DataFrame(schema=schema)]
    with study.engine.connect() as connection:
        for rows in connection.execute(query).partitions(BATCH_ROWS):
            columns = dict(zip(schema, zip(*rows, strict=True), strict=True))
            parts.append(pl.DataFrame(columns, schema=schema))
    return pl.concat(parts, rechunk=True)
