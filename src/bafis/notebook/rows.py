"""Data frames and lists of dicts, as rows and as the text that a saved file would hold."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables.cells import as_text
from bafis.core.tables.names import KEY_COLUMN

Row = Mapping[Any, Any]


def is_frame(given: object) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has one of its frames has imported it
    return isinstance(given, pl.DataFrame | pl.LazyFrame) or bool(
        pandas and isinstance(given, pandas.DataFrame)
    )


def rows_of(given: Any) -> Iterable[Any] | None:
    """The rows of a frame, a dict of columns or a Hugging Face data set; else None."""
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return given.lazy().collect().iter_rows(named=True)
    if is_frame(given):
        return _pandas_rows(given)
    if isinstance(given, Mapping) and given and all(map(_is_column, given.values())):
        if len({len(column) for column in given.values()}) > 1:
            raise InputError("The dict's columns differ in length.", "Give each a value a row.")
        return (dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True))
    if isinstance(features := getattr(given, "features", None), Mapping):
        return _with_class_names(given, features)
    return None


def text_frame(rows: Sequence[Row]) -> pl.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame(
        {
            str(name): pl.Series([text(row.get(name)) for row in rows], dtype=pl.String)
            for name in names
        }
    )


def text(cell: object) -> str | None:
    pandas = sys.modules.get("pandas")
    if pandas and (cell is pandas.NA or cell is pandas.NaT):
        return None
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    found = as_text(list(cell) if isinstance(cell, tuple) else cell)
    return found and found.encode(errors="replace").decode()


def _is_column(value: object) -> bool:
    if isinstance(value, list | tuple | pl.Series):
        return True
    return getattr(value, "ndim", None) == 1


def _pandas_rows(frame: Any) -> Iterator[Row]:
    """Polars' own conversion would need pyarrow, and refuses columns of mixed types."""
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The frame has two columns named {twice!r}.", "Rename or drop one.")
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels)
    elif frame.index.names == [None] and frame.index.inferred_type == "string":
        frame = frame.reset_index(names=KEY_COLUMN)
    for row in frame.itertuples(index=False, name=None):
        yield dict(zip(frame.columns, row, strict=True))


def _with_class_names(rows: Iterable[Row], features: Mapping[str, Any]) -> Iterator[Row]:
    """A ClassLabel comes as its place among the names, and as -1 for none."""
    classes = {
        column: dict(enumerate(feature.names))
        for column, feature in features.items()
        if hasattr(feature, "names")
    }
    for row in rows:
        yield {k: classes[k].get(cell) if k in classes else cell for k, cell in row.items()}
