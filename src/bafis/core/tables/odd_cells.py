"""Cells that can't be read: found, left out and listed all at once."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from bafis.core.errors import InputError
from bafis.core.phrases import count, first_few
from bafis.core.progress import Progress
from bafis.core.tables.names import quoted
from bafis.core.tables.table import Table
from bafis.core.tables.values import LISTED, not_numbers
from bafis.core.tables.vocabulary import Naming


def listed_rows(table: Table, rows: pl.Series) -> str:
    """As in "line 3, 8, 21"."""
    return f"{table.unit} {first_few(map(str, table.places.filter(rows)), LISTED)}"


def listed_cells(table: Table, column: str, rows: pl.Series) -> str:
    """As in "'mixed' (line 3 and 4 more), '?' (line 8)"."""
    cells = pl.DataFrame({"text": table.frame[column], "place": table.places}).filter(rows)
    kinds = cells.group_by("text", maintain_order=True).agg(pl.first("place"), pl.len())
    return first_few(
        (
            f"{quoted(text)} ({table.unit} {place}{f' and {n - 1:,} more' if n > 1 else ''})"
            for text, place, n in kinds.iter_rows()
        ),
        LISTED,
    )


def without_odd_numbers(
    table: Table, columns: Iterable[str], naming: Naming, progress: Progress
) -> Table:
    """Empty the cells that hold no number, in columns where most do. Each row must stand alone.

    `--value` changes no number here, since it may be meant for another table's codes.
    """
    for column in columns:
        cells = table.frame[column]
        cells = naming.renamed(cells).replace("", None).zip_with(not_numbers(cells), cells)
        table = replace(table, frame=table.frame.with_columns(cells.alias(column)))
        odd = not_numbers(cells)
        if 0 < 2 * odd.sum() < cells.count():
            progress.warn(
                f"{table.name}: left out {count(int(odd.sum()), 'cell')} of {quoted(column)} with "
                f"no number: {listed_cells(table, column, odd)}. To read one, pass --value OLD=NEW."
            )
            cells = cells.set(odd, None).alias(column)
            table = replace(table, frame=table.frame.with_columns(cells))
    return table


def without_nameless(
    table: Table, names: Iterable[str], figures: Iterable[str], progress: Progress
) -> Table:
    """Leave out the rows that have a figure and lack a name, unless half of them do."""
    filled = pl.any_horizontal(table.frame[column].is_not_null() for column in figures)
    has_figure = pl.select(filled).to_series()
    for column in names:
        empty = has_figure & table.frame[column].is_null()
        if not empty.any():
            continue
        problem = f"{table.name}, {listed_rows(table, empty)}: {quoted(column)} is empty"
        if 2 * empty.sum() >= has_figure.sum():
            raise InputError(f"{problem}.", "Fill it in, or remove the row.")
        progress.warn(f"{problem}; left out {count(int(empty.sum()), 'row')}.")
        table, has_figure = table.only(~empty), has_figure.filter(~empty)
    return table
