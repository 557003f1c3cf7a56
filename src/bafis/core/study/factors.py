"""The columns of a user's metadata, by which figures can be split."""

import polars as pl
from sqlalchemy import select

from bafis.core.study.query import query_frame
from bafis.core.study.schema import factors
from bafis.core.study.study import Study


def factor_frame(study: Study) -> pl.DataFrame:
    """`sample`, and a column of text for each factor. A sample that has none has no row."""
    query = select(*factors.c["sample_id", "name", "value"]).order_by(factors.c.name)
    rows = query_frame(study, query, {"sample": pl.Int64, "name": pl.String, "value": pl.String})
    return rows.pivot("name", index="sample", values="value")
