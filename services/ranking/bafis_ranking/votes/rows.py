"""Leaving rows out, or refusing them."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from bafis.core.errors import InputError
from bafis.core.phrases import count
from bafis.core.tables import Table
from bafis.core.tables.odd_cells import listed_rows

# Odd cells may all be one outcome in another spelling, so only a few can be left out safely.
MOST_ODD = 0.1


@dataclass
class Omissions:
    """What was left out, counted by reason, and the warnings that say where."""

    counts: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def only(self, table: Table, kept: pl.Series, reason: str) -> Table:
        if kept.all():
            return table
        self.counts[reason] += int((~kept).sum())
        return table.only(kept)

    def without_odd(self, table: Table, odd: pl.Series, problem: str, fix: str) -> Table:
        self.allow_few(table, odd, problem, fix)
        return self.only(table, ~odd, problem)

    def allow_few(self, table: Table, odd: pl.Series, problem: str, fix: str) -> None:
        """Warns that a few odd rows are left out, and refuses more."""
        if odd.sum() > MOST_ODD * len(odd):
            refuse_rows(table, odd, problem, fix)
        if odd.any():
            self.warnings.append(
                f"{table.name}, {listed_rows(table, odd)}: {problem}; "
                f"left out {count(int(odd.sum()), 'row')}."
            )


def refuse_rows(table: Table, wrong: pl.Series, problem: str, fix: str) -> None:
    if wrong.any():
        raise InputError(f"{table.name}, {listed_rows(table, wrong)}: {problem}.", fix)
