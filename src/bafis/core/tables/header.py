"""Which row names the columns, under any titles and notes."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from bafis.core.tables.grid import Row
from bafis.core.tables.names import count_expected

HEAD_ROWS = 100
_FIGURE = re.compile(r"[+-]?\d[\d.,]* ?%?")


def find_header(cells: pl.DataFrame, expect: Collection[str]) -> int | None:
    """The first filled row, unless a later one shows that all above it is a preamble."""
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    if filled.is_empty():
        return None
    start: int = filled[0]
    rows = cells.slice(start, HEAD_ROWS).rows()
    header, best, widest = 0, count_expected(rows[0], expect), _count(rows[0])
    for index, row in enumerate(rows[1:], 1):
        count = _count(row)
        is_wider, after_gap = count > widest, not any(rows[index - 1])
        widest = max(widest, count)
        if not (is_wider or after_gap or widest == 1):
            continue
        matches = count_expected(row, expect)
        if matches > best or (is_wider and matches == best and _ends_preamble(rows, index)):
            header, best = index, matches
    return start + header


def _ends_preamble(rows: Sequence[Row], index: int) -> bool:
    """Whether this row looks like names, with titles above it and a table as wide below."""
    row, above = rows[index], [row for row in rows[:index] if any(row)]
    if any(cell and _FIGURE.fullmatch(cell) for cell in row[:2]):
        return False
    reach = max(map(_reach, above))
    if _reach(row) <= reach:
        return False
    below = [row for row in rows[index + 1 :] if any(row)]
    if not any(rows[index - 1]):
        return not below or any(_reach(row) > reach for row in below)
    is_table = sum(_reach(row) > reach for row in below) * 2 >= max(1, len(below))
    return is_table and all(map(_is_title, above))


def _is_title(row: Row) -> bool:
    first = next(cell for cell in row if cell)
    return _count(row) == 1 or first.startswith("#") or ":" in first


def _count(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _reach(row: Row) -> int:
    return max(index for index, cell in enumerate(row, 1) if cell)
