"""The forms in which a table says who won."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from bafis.core.tables import Table, quoted
from bafis.core.vote_table import CRITERIA, UNNAMED_CRITERION
from bafis_ranking.votes.columns import COUNT_ROLES, ONE_HOT, PAPER_COLUMNS, Mapped, flag
from bafis_ranking.votes.rows import refuse_rows
from bafis_ranking.votes.winners import A_WINS, B_WINS, BOTH_BAD, TIE, read_winners

MAX_COUNT = 1_000_000_000
_CRITERION_COLUMN = re.compile(r"(.+)_(?:vote|winner)|(?:vote|winner)_(.+)")
_NO_CRITERION = re.compile(r"(?:.*_)?(?:id|time|timestamp|date|at|count|reason|comment|has|is)")


@dataclass(frozen=True)
class Answers:
    """An outcome (null: no vote) for each row of the table. A row may have several answers."""

    outcome: pl.Series
    criterion: str | None = None  # None: the row's own
    count: pl.Series | None = None


def read_answers(table: Table, sides: tuple[str, str], mapped: Mapped) -> list[Answers]:
    if "winner" not in mapped.columns:
        counted = [mapped.find(table, role) for role in COUNT_ROLES]
        if counted[0] and counted[1]:
            return _counts_per_pair(table, counted)
        marked = [table.find(name) for name in ONE_HOT]
        if marked[0] and marked[1]:
            return [Answers(_one_hot(table, marked))]
    return [
        Answers(read_winners(table, column, sides, mapped.values), criterion)
        for column, criterion in _winner_columns(table, mapped).items()
    ]


def without_sides(table: Table, mapped: Mapped, winner: str, loser: str) -> tuple[Table, Answers]:
    """Winner and loser columns. Names go in their own order, or the left side would always win."""
    won, lost = table.frame[winner], table.frame[loser]
    in_order = (won <= lost).fill_null(True)
    outcome = pl.select(pl.when(in_order).then(A_WINS).otherwise(B_WINS)).to_series()
    for role, code in (("votes_tie", TIE), ("votes_both_bad", BOTH_BAD)):
        if column := mapped.find(table, role):
            outcome = outcome.set(table.booleans(column).fill_null(False), code)
    frame = table.frame.with_columns(
        model_a=won.zip_with(in_order, lost), model_b=lost.zip_with(in_order, won)
    )
    return replace(table, frame=frame), Answers(outcome.cast(pl.Int8))


def read_counts(table: Table, column: str) -> pl.Series:
    cells = table.frame[column]
    for mark in "" if column == "weight" else ",.":
        # Votes are whole, so 1,200 has a thousands mark; 1,000 alone could still be one vote.
        grouped = cells.str.contains(rf"^[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
        if (grouped & ~cells.str.ends_with("000")).any():
            cells = cells.str.replace(mark, " ", literal=True).zip_with(grouped, cells)
    counts = replace(table, frame=cells.to_frame()).numbers(column)
    wrong = (counts < 0) | (counts > MAX_COUNT) | (counts != counts.floor())
    if wrong.any():
        value = table.frame[column][wrong.arg_true()[0]]
        problem = f"{quoted(value)} in column {quoted(column)} is not a number of votes"
        fix = f"Intervals need whole numbers from 0 to {MAX_COUNT:,}: mend or remove the column."
        refuse_rows(table, wrong, problem, fix)
    return counts.cast(pl.Int64)


def _counts_per_pair(table: Table, columns: Sequence[str | None]) -> list[Answers]:
    return [
        Answers(
            pl.repeat(outcome, table.frame.height, dtype=pl.Int8, eager=True),
            count=read_counts(table, column).fill_null(0),
        )
        for outcome, column in enumerate(columns)
        if column
    ]


def _one_hot(table: Table, columns: Sequence[str | None]) -> pl.Series:
    outcomes = pl.Series(dtype=pl.Int8).clear(table.frame.height)
    for outcome, column in enumerate(columns):
        if column:
            marked = table.booleans(column).fill_null(False)
            twice = marked & outcomes.is_not_null()
            refuse_rows(table, twice, "more than one winner is marked", "Mark only one.")
            outcomes = outcomes.set(marked, outcome)
    return outcomes


def _winner_columns(table: Table, mapped: Mapped) -> dict[str, str | None]:
    """Each column of winners, and its criterion if the name tells it."""
    single = mapped.find(table, "winner")
    if single and "winner" in mapped.columns:
        return {single: PAPER_COLUMNS.get(single)}
    wide: dict[str, str | None] = {
        column: criterion
        for name, criterion in PAPER_COLUMNS.items()
        if (column := table.find(name))
    }
    if single and not wide:
        return {single: None}
    if single == "winner":
        return {**wide, single: UNNAMED_CRITERION}
    for column in table.frame.columns:
        match = _CRITERION_COLUMN.fullmatch(column)
        if match and not _NO_CRITERION.fullmatch(criterion := match[1] or match[2]):
            wide.setdefault(column, criterion)
    wide = wide or {name: name for name in CRITERIA if name in table.frame.columns}
    if wide:
        return wide
    fix = f"Pass {flag('winner')}, or for counts per pair {flag(*COUNT_ROLES[:2])}."
    return {table.require("winner", "type", fix=fix): None}
