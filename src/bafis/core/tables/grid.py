"""Cells as they lie in a text file or on a sheet, before any row is taken for the header."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import polars as pl

from bafis.core.tables.limits import check_shape
from bafis.core.tables.values import Notation

Row = Sequence[str | None]


@dataclass(frozen=True, eq=False)
class Grid:
    cells: pl.DataFrame
    places: pl.Series  # the line or row on which each row starts
    widths: pl.Series  # how many cells each row had, empty ones included
    unit: str
    notation: Notation


def cell_frame(rows: Sequence[Row], name: str) -> pl.DataFrame:
    """Rows of any lengths as one frame, filled up with nulls."""
    check_shape(name, len(rows), max(map(len, rows), default=0))
    columns = list(zip_longest(*rows)) or [(None,) * len(rows)]
    return pl.DataFrame(
        [pl.Series(str(index), cells, pl.String) for index, cells in enumerate(columns)]
    )
