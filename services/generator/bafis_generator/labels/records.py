"""Nested records of other tools, and the table of faces that is made of them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from bafis.core.tables import Table, column_key
from bafis.core.tables.cells import as_text, tidy
from bafis.core.tables.limits import check_shape
from bafis.core.tables.values import Notation


class FaceTable(NamedTuple):
    table: Table
    unnamed: Sequence[str] = ()  # columns whose names say nothing of their roles
    quiet: Sequence[str] = ()  # columns that have been used to make others


def cell_json(cell: str | None) -> Any:
    """The list or object that a cell holds; any other cell as it is."""
    if not cell or cell[0] not in "[{":
        return cell
    # pandas saves them as Python prints them.
    for text in (cell, cell.replace("'", '"').replace("None", "null").translate({40: 91, 41: 93})):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            continue
    return cell


def area(box: Any, width: str, height: str) -> float:
    """0 for anything that is no box."""
    try:
        return float(box[width]) * float(box[height])
    except (KeyError, TypeError, ValueError):
        return 0.0


def table_of(rows: Sequence[tuple[int, dict[str, Any]]], name: str, unit: str) -> Table:
    """Each record comes with its place in the file."""
    records = [{column_key(key): as_text(v) for key, v in row.items()} for _, row in rows]
    titles = list(dict.fromkeys(title for record in records for title in record))
    check_shape(name, len(records), len(titles))
    frame = pl.DataFrame([pl.Series(t, [r.get(t) for r in records], pl.String) for t in titles])
    return Table(name, tidy(frame), pl.Series([place for place, _ in rows]), unit, Notation.POINT)
