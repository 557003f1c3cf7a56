"""From a grid of cells to a table: the header under any titles, and the rows that hold data."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables.names import KEY_COLUMN, check_distinct, column_key, count_expected
from bafis.core.tables.table import Table
from bafis.core.tables.values import Notation
from bafis.core.tables.vocabulary import NAMES

Row = Sequence[str | None]
HEAD_ROWS = 100
_FIGURE = re.compile(r"[+-]?\d[\d.,]* ?%?")
_NOTE = re.compile(
    r"# |©|\*+ |(?:sources?|notes?|quellen?|hinweise?|anmerkung(?:en)?|(?:daten)?stand) ?:",
    re.IGNORECASE,
)
TOTAL = re.compile(r"(?i)(?:(?:grand |sub)?totals?|overall|sum|summe|gesamt|insgesamt):?")
_UNNAMED = re.compile(r"unnamed_\d+(?:_1)?|_index_level_\d+")
_CELLS = pl.exclude("place", "width")
_PROVENANCE = re.compile(
    r"(?:exported|generated|created|retrieved|downloaded|accessed|published|(?:last )?updated"
    r"|as of|data|table|exportiert|erstellt|abgerufen|stand|daten|tabelle)\b",
    re.IGNORECASE,
)
_ARTICLE = re.compile(r"(?:an?|eine?) ", re.IGNORECASE)
_RULE = r"^:?[-=_]{3,}:?$"


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells as they lie in a text file or on a sheet, before any row is taken for the header."""

    cells: pl.DataFrame
    places: pl.Series  # the line or row on which each row starts
    widths: pl.Series  # how many cells each row had, empty ones included
    unit: str
    notation: Notation


def table_from_grid(grid: Grid, name: str, expect: Collection[str]) -> Table:
    header = find_header(grid.cells, expect)
    if header is None:
        raise empty_error(name)
    titles, width = grid.cells.row(header), grid.widths[header]
    every = grid.cells.with_columns(place=grid.places, width=grid.widths)
    start = header + 1
    if start < every.height and _is_units(grid.cells.row(start)):
        start += 1
    end = start + _end_of_data(every.slice(start), titles, width)
    body = every[start:end]
    is_data = _is_data(body, titles, width)
    rows = body.filter(is_data)
    _check_widths(rows, titles, width, f"{name}, {grid.unit}")
    place = f"{name}, {grid.unit} {grid.places[header]}"
    frame = name_columns(rows.select(_CELLS), titles, place)
    others = [every[:header], every[header + 1 : start], body.filter(~is_data), every[end:]]
    left_out = pl.concat(others).select("place", text=pl.coalesce(_CELLS))
    left_out = left_out.filter(~pl.col("text").str.contains(_RULE))
    return Table(name, frame, rows["place"], grid.unit, grid.notation, left_out.rows())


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


def _is_data(rows: pl.DataFrame, titles: Row, width: int) -> pl.Series:
    """False for a blank row, a ruled line, a comment, and the header over again."""
    blank_or_rule = pl.all_horizontal(_CELLS.str.contains(_RULE).fill_null(True))
    comment = pl.nth(0).str.contains(r"^#(?:\s|#|$)").fill_null(False) & (pl.col("width") < width)
    repeated = pl.all_horizontal(
        pl.nth(index).eq_missing(pl.lit(title, pl.String)) for index, title in enumerate(titles)
    )
    return rows.select(~(blank_or_rule | comment | repeated)).to_series()


def _end_of_data(rows: pl.DataFrame, titles: Row, width: int) -> int:
    """How many rows come before the notes and the total under the table."""
    tail = rows.tail(HEAD_ROWS)
    last_rows = tail.select(_CELLS).rows()
    texts = [[cell for cell in row if cell] for row in last_rows]
    columns = sum(title is not None for title in titles)
    end = len(texts)
    for index in reversed(range(len(texts))):
        cells, is_short = texts[index], tail["width"][index] < width
        if not cells:
            continue
        after_gap = index > 0 and not texts[index - 1]
        is_marked = bool(_NOTE.match(cells[0])) and (len(cells) < columns or after_gap)
        title = titles[last_rows[index].index(cells[0])]
        is_text = len(cells) == 1 < columns and _is_remark(cells[0], title, is_short)
        # A row with all its cells may be data, so only its wording can make it a note.
        if is_marked or (is_text and after_gap and (is_short or _PROVENANCE.match(cells[0]))):
            end = index
        elif not is_text:
            if end - index == 1 + texts[index + 1 : end].count([]) and _is_total(cells):
                end = index
            break
    if end == 0 or not any(texts[:end]):  # With no rows above them, these are the rows.
        end = len(texts) if tail.height == rows.height else end
    return rows.height - len(texts) + end


def _is_remark(text: str, title: str | None, is_short: bool) -> bool:
    """Worded like a note, and not like a prompt or a file whose other cells are empty."""
    if " " not in text or re.search(r"\.[A-Za-z]{3,4}$", text) or _ARTICLE.match(text):
        return False
    if column_key(title or "") in NAMES["prompt"]:
        return False
    return is_short or bool(re.search(r": |\b(?:19|20)\d\d\b", text))


def _is_units(row: Row) -> bool:
    """The row under the header that says "(%)" or "[1000]" over the figures."""
    units = (re.fullmatch(r"\(.*\)|\[[^\"{]*\]|%|in .{1,12}|-", cell) for cell in row if cell)
    return row[0] is None and all(units)


def _is_total(cells: list[str]) -> bool:
    figures = all(re.fullmatch(r"[-+\d.,% ]+", cell) for cell in cells[1:])
    return len(cells) > 1 and figures and bool(TOTAL.fullmatch(cells[0]))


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
    extent = max(map(_extent, above))
    if _extent(row) <= extent:
        return False
    below = [row for row in rows[index + 1 :] if any(row)]
    if not any(rows[index - 1]):
        return not below or any(_extent(row) > extent for row in below)
    is_table = sum(_extent(row) > extent for row in below) * 2 >= max(1, len(below))
    return is_table and all(map(_is_title, above))


def _is_title(row: Row) -> bool:
    first = next(cell for cell in row if cell)
    return _count(row) == 1 or first.startswith("#") or ":" in first


def _count(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _extent(row: Row) -> int:
    return max(index for index, cell in enumerate(row, 1) if cell)
