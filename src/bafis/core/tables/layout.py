"""From a grid to a table: names from the header, and only the rows and columns that hold data."""

import re
from collections.abc import Collection

import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables.grid import Grid, Row
from bafis.core.tables.header import HEAD_ROWS, find_header
from bafis.core.tables.names import KEY_COLUMN, check_distinct, column_key
from bafis.core.tables.table import Table

_NOTE = re.compile(
    r"# |©|\*+ |(?:sources?|notes?|quellen?|hinweise?|anmerkung(?:en)?|(?:daten)?stand) ?:",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|insgesamt):?", re.IGNORECASE)
_UNNAMED = re.compile(r"unnamed_\d+(?:_1)?|_index_level_\d+")
_CELLS = pl.exclude("place", "width")


def table_from_grid(grid: Grid, name: str, expect: Collection[str]) -> Table:
    header = find_header(grid.cells, expect)
    if header is None:
        raise empty_error(name)
    titles, width = grid.cells.row(header), grid.widths[header]
    rows = grid.cells.with_columns(place=grid.places, width=grid.widths).slice(header + 1)
    if rows.height and _is_units(rows.select(_CELLS).row(0)):
        rows = rows.slice(1)
    rows = rows.head(_end_of_data(rows, titles, width)).filter(_is_data(titles, width))
    _check_widths(rows, titles, width, f"{name}, {grid.unit}")
    place = f"{name}, {grid.unit} {grid.places[header]}"
    frame = name_columns(rows.select(_CELLS), titles, place)
    return Table(name, frame, rows["place"], grid.unit, grid.notation)


def empty_error(name: str) -> InputError:
    return InputError(f"{name} is empty.", "Give a table with a row of column names.")


def name_columns(cells: pl.DataFrame, titles: Row, place: str) -> pl.DataFrame:
    """Columns under their keys. Of those with no name, an empty one or a row counter goes."""
    columns: list[pl.Series] = []
    for number, (column, title) in enumerate(zip(cells, titles, strict=True), 1):
        key = column_key(title or "")
        if not key or _UNNAMED.fullmatch(key):
            is_index = not columns or bool(key)
            if column.is_null().all() or (is_index and column.str.contains(r"^\d+$").all()):
                continue
            key = f"column_{number}" if columns else KEY_COLUMN
        columns.append(column.alias(key))
    check_distinct((column.name for column in columns), place)
    return pl.DataFrame(columns)


def _is_data(titles: Row, width: int) -> pl.Expr:
    """False for a blank row, a ruled line, a comment, and the header over again."""
    blank_or_rule = pl.all_horizontal(_CELLS.str.contains(r"^:?[-=_]{3,}:?$").fill_null(True))
    comment = pl.nth(0).str.contains(r"^#(?:\s|#|$)").fill_null(False) & (pl.col("width") < width)
    repeated = pl.all_horizontal(
        pl.nth(index).eq_missing(pl.lit(title, pl.String)) for index, title in enumerate(titles)
    )
    return ~(blank_or_rule | comment | repeated)


def _end_of_data(rows: pl.DataFrame, titles: Row, width: int) -> int:
    """How many rows come before the notes and the total under the table."""
    tail = rows.tail(HEAD_ROWS)
    texts = [[cell for cell in row if cell] for row in tail.select(_CELLS).rows()]
    columns = sum(title is not None for title in titles)
    end = len(texts)
    for index in reversed(range(len(texts))):
        cells, is_short = texts[index], tail["width"][index] < width
        if not cells:
            continue
        after_gap = index > 0 and not texts[index - 1]
        is_marked = bool(_NOTE.match(cells[0])) and (len(cells) < columns or after_gap)
        is_text = len(cells) == 1 < columns and _is_remark(cells[0], is_short)
        if is_marked or (is_text and after_gap):
            end = index
        elif not is_text:
            if end - index == 1 + texts[index + 1 : end].count([]) and _is_total(cells):
                end = index
            break
    if end == 0 or not any(texts[:end]):  # With no rows above them, these are the rows.
        end = len(texts) if tail.height == rows.height else end
    return rows.height - len(texts) + end


def _is_remark(text: str, is_short: bool) -> bool:
    """Worded like a note, and not like a prompt or a file whose other cells are empty."""
    if " " not in text or re.search(r"\.[A-Za-z]{3,4}$", text):
        return False
    return is_short or bool(re.search(r": |\b(?:19|20)\d\d\b", text))


def _is_units(row: Row) -> bool:
    """The row under the header that says "(%)" or "[1000]" over the figures."""
    units = (re.fullmatch(r"\(.*\)|\[[^\"{]*\]|%|in .{1,12}|-", cell) for cell in row if cell)
    return row[0] is None and all(units)


def _is_total(cells: list[str]) -> bool:
    figures = all(re.fullmatch(r"[-+\d.,% ]+", cell) for cell in cells[1:])
    return len(cells) > 1 and figures and bool(_TOTAL.fullmatch(cells[0]))


def _check_widths(rows: pl.DataFrame, titles: Row, width: int, prefix: str) -> None:
    """Refuse rows whose cells may have slipped into other columns.

    A separator at the end of the header alone, or of every row, moves nothing.
    """
    named = max(index for index, title in enumerate(titles, 1) if title)
    widths = rows["width"]
    overflow = [pl.nth(index).is_not_null() for index in range(width, len(titles))]
    wrong = (pl.col("width") < named) | pl.any_horizontal(pl.lit(False), *overflow)
    if widths.n_unique() > 1:
        wrong |= pl.col("width") > width
    for place, found in rows.filter(wrong).select("place", "width").head(1).rows():
        fix = (
            "Put quotation marks around any cell that holds the separator."
            if found > width
            else "Add the missing cells, empty if need be, or remove the line."
        )
        cells = "1 cell" if found == 1 else f"{found} cells"
        raise InputError(f"{prefix} {place} has {cells}, but the header has {width}.", fix)
