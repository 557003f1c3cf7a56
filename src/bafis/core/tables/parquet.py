"""Parquet files and typed frames, as text columns."""

import io

import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables.cells import column_as_text
from bafis.core.tables.limits import check_shape


def parse_parquet(data: bytes, name: str) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        schema = scan.collect_schema()
        check_shape(name, scan.select(pl.len()).collect().item(), len(schema))
        return frame_as_text(scan.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise InputError(
            f"{name} is not a whole Parquet file.", "Export or download it again."
        ) from error


def frame_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column_as_text(_without_bytes(column)) for column in frame])


def _without_bytes(column: pl.Series) -> pl.Series:
    """Embedded images are no text. Older writers do store text as bytes."""
    if isinstance(column.dtype, pl.Struct):
        kept = [field.name for field in column.dtype.fields if field.dtype != pl.Binary]
        if 0 < len(kept) < len(column.dtype.fields):
            return column.struct.unnest().select(kept).to_struct(column.name)
    if column.dtype == pl.Binary:
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:
            return column.clear(len(column))
    return column
