"""Votes as arrays of codes, and their counts for each pair of models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bafis.core.vote_table import OUTCOMES

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]

LEFT_WON, RIGHT_WON, TIE, BOTH_BAD = range(len(OUTCOMES))
LEFT_POINTS = np.array([1.0, 0.0, 0.5, 0.5])
MISSING = -1
_FIRST_ROWS = 5_000


def encode(frame: pl.DataFrame, *columns: str) -> tuple[list[str], list[Codes]]:
    """The sorted values that the columns share, and each column as positions in that list."""
    text = frame.select(pl.col(columns).cast(pl.String))

    def coded_by(rows: pl.DataFrame) -> tuple[list[str], pl.DataFrame]:
        values = pl.concat(rows.get_columns()).drop_nulls().unique().sort()
        codes = pl.all().cast(pl.Enum(values), strict=False).to_physical()
        return values.to_list(), text.select(codes)

    # The first rows usually hold every value, which saves hashing each row twice.
    names, coded = coded_by(text.head(_FIRST_ROWS))
    if coded.null_count().row(0) != text.null_count().row(0):
        names, coded = coded_by(text)
    return names, [column.cast(pl.Int32).fill_null(MISSING).to_numpy() for column in coded]


@dataclass(frozen=True)
class Battles:
    """One entry per row of votes, in the order cast. Every model named has a battle."""

    models: list[str]
    left: Codes
    right: Codes
    outcome: Codes
    count: Floats | None  # None: each row is one vote
    cluster: Codes | None  # MISSING: each vote of the row stands alone

    def take(self, rows: Codes) -> "Battles":
        if len(rows) == len(self.left):
            return self
        left, right = self.left[rows], self.right[rows]
        present = np.zeros(len(self.models), dtype=bool)
        present[left] = present[right] = True
        renumbered = np.cumsum(present) - 1
        return Battles(
            [self.models[model] for model in np.flatnonzero(present)],
            renumbered[left],
            renumbered[right],
            self.outcome[rows],
            None if self.count is None else self.count[rows],
            None if self.cluster is None else self.cluster[rows],
        )

    @cached_property
    def cell(self) -> Codes:
        """Each row's place in the flattened tally."""
        # In place: on millions of rows, fresh arrays cost more than the arithmetic.
        cell = self.left.astype(np.intp)
        cell *= len(self.models)
        cell += self.right
        cell *= len(OUTCOMES)
        cell += self.outcome
        return cell

    @cached_property
    def tally(self) -> Floats:
        """Votes by left model, right model and outcome."""
        return self.tally_with(self.count)

    def tally_with(self, weights: Floats | None) -> Floats:
        size = len(self.models)
        counts = np.bincount(self.cell, weights, minlength=size * size * len(OUTCOMES))
        return counts.astype(float).reshape(size, size, len(OUTCOMES))


def per_model(cells: Floats) -> Floats:
    """Sum a left-by-right table over each model's battles on either side."""
    return np.asarray(cells.sum(axis=0) + cells.sum(axis=1))


def points_against(tally: Floats) -> Floats:
    """What each model took from each other, on either side."""
    return np.asarray(tally @ LEFT_POINTS + (tally @ (1 - LEFT_POINTS)).T)
