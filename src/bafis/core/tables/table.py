"""A user's table, which remembers where each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables.names import column_key, loose_key, quoted
from bafis.core.tables.values import Notation, parse_booleans, parse_numbers

_COLUMNS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Table:
    """Every column of `frame` is text, under its `column_key`; an empty cell is null."""

    name: str
    frame: pl.DataFrame
    places: pl.Series  # each row's number in the file
    unit: str  # what those numbers count: "line", "entry", "row"
    notation: Notation
    left_out: Sequence[tuple[int, str]] = ()  # titles, notes and totals: place and first cell

    def find(self, *aliases: str) -> str | None:
        """The column that goes by the first of these names that is there."""
        loose = {loose_key(column): column for column in self.frame.columns}
        for alias in aliases:
            if column_key(alias) in self.frame.columns:
                return column_key(alias)
            if loose_key(alias) in loose:
                return loose[loose_key(alias)]
        return None

    def require(self, *aliases: str, fix: str = "") -> str:
        if (column := self.find(*aliases)) is not None:
            return column
        rename = f"Add it, or rename a column to {' or '.join(map(quoted, aliases[:3]))}."
        raise self.missing(aliases[0], fix or rename)

    def missing(self, column: str, fix: str) -> InputError:
        """The error for a column that is not there, which lists those that are."""
        present = ", ".join(map(quoted, self.frame.columns[:_COLUMNS_SHOWN])) or "none"
        if self.frame.width > _COLUMNS_SHOWN:
            present += ", ..."
        return InputError(
            f"{self.name} has no column {quoted(column)}; its columns are: {present}.", fix
        )

    def where(self, row: int) -> str:
        """The place in the file of a row of `frame`, counted from 0."""
        return f"{self.name}, {self.unit} {self.places[row]}"

    def only(self, rows: pl.Series) -> "Table":
        return replace(self, frame=self.frame.filter(rows), places=self.places.filter(rows))

    def numbers(self, column: str) -> pl.Series:
        """The column as Float64. "45%" is 0.45; marks for a missing figure ("NA", "-") are null."""
        return parse_numbers(self.frame[self.require(column)], self.notation, self.where)

    def booleans(self, column: str) -> pl.Series:
        return parse_booleans(self.frame[self.require(column)], self.where)
