"""From a file or a frame to the vote frame."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from bafis.core.errors import InputError
from bafis.core.suite import Suite
from bafis.core.tables import Naming, Table, quoted, read_table, table_from_frame
from bafis.core.vote_table import VOTE_SCHEMA
from bafis_ranking.votes.arena_log import battles_from_log
from bafis_ranking.votes.columns import EXPECTED, Mapped, flag
from bafis_ranking.votes.details import add_details, read_criteria, read_models
from bafis_ranking.votes.forms import Answers, read_answers, read_counts, without_sides
from bafis_ranking.votes.rows import only_rows, refuse_rows

_SIDES = ("model_a", "model_b")


@dataclass(frozen=True, eq=False)
class Votes:
    frame: pl.DataFrame
    left_out: dict[str, int]
    notes: list[str]
    warnings: list[str]
    simulated: bool
    sides_known: bool  # False: model_a need not have been on the left.


def read_votes(
    source: Path | pl.DataFrame,
    *,
    columns: Mapping[str, str] = {},
    values: Mapping[str, str] = {},
    other_tables: bool = False,
    suite: Callable[[], Suite] | None = None,
    keep: Collection[str] = (),
) -> Votes:
    """`columns` maps roles to columns or winner values; `keep` names further columns to carry.

    With `other_tables`, `columns` also serves those, and what can only be theirs is passed over.
    """
    mapped = Mapped.parse(columns, other_tables)
    if isinstance(source, pl.DataFrame):
        table = table_from_frame(source, "The frame")
    else:
        table = read_table(source, expect=(*EXPECTED, *mapped.columns.values()))
    if other_tables:
        mapped = mapped.within(table)
    table = Naming(values=values).applied(table, table.frame.columns)
    left_out: Counter[str] = Counter()
    table = _blind_battles(table, mapped, left_out)

    sides = mapped.sides(table)
    if sides:
        battles = read_models(table, sides)
        answers = read_answers(table, sides, mapped)
    else:
        table, answer = without_sides(table, mapped, *_winner_and_loser(table, mapped))
        battles, answers = read_models(table, _SIDES), [answer]
    answers, count_notes = _weighted(answers, table, mapped)
    battles, notes = add_details(battles, table, mapped, suite, keep)

    votes = _stacked(answers, table, mapped, left_out)
    _check_any_left(votes.height, table, left_out)
    frame = battles[votes["row"]].hstack(votes.drop("row"))
    return Votes(
        frame.select(*VOTE_SCHEMA, pl.exclude(*VOTE_SCHEMA)),
        dict(left_out),
        count_notes + notes,
        _repeated_battles(battles, table, mapped),
        simulated=bool(table.find("simulated") and table.booleans("simulated").any()),
        sides_known=sides is not None,
    )


def _blind_battles(table: Table, mapped: Mapped, left_out: Counter[str]) -> Table:
    _check_any_left(table.frame.height, table, left_out)
    if "models" in table.frame.columns and not mapped.sides(table):
        table = battles_from_log(table, left_out)
    if column := table.find("anony"):
        is_blind = table.booleans(column).fill_null(True)
        table = only_rows(table, is_blind, "not anonymous", left_out)
    _check_any_left(table.frame.height, table, left_out)
    return table


def _check_any_left(votes: int, table: Table, left_out: Counter[str]) -> None:
    if not votes:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        rest = f" beyond those left out ({reasons})" if reasons else ""
        raise InputError(f"{table.name} holds no votes{rest}.", "Give at least one vote.")


def _winner_and_loser(table: Table, mapped: Mapped) -> tuple[str, str]:
    winner, loser = mapped.find(table, "winner"), mapped.find(table, "loser")
    if winner and loser:
        return winner, loser
    has_left = "model_a" in mapped.columns or table.find("model_a")
    fix = f"Name the columns of the two models: {flag(*_SIDES)}."
    raise table.missing("model_b" if has_left else "model_a", fix)


def _weighted(
    answers: list[Answers], table: Table, mapped: Mapped
) -> tuple[list[Answers], list[str]]:
    column = mapped.find(table, "count")
    if answers[0].count is not None or column is None or table.frame[column].is_null().all():
        return answers, []
    counts = read_counts(table, column)
    refuse_rows(table, counts.is_null(), f"{quoted(column)} is empty", "Write 1 for a single vote.")
    if (counts == 1).all():
        return answers, []
    note = f"Each row counts as many times as its column {quoted(column)} says."
    return [replace(answer, count=counts) for answer in answers], [note]


def _stacked(
    answers: Sequence[Answers], table: Table, mapped: Mapped, left_out: Counter[str]
) -> pl.DataFrame:
    """The votes that were cast, in file order, each with its row of the table."""
    parts = []
    for answer in answers:
        criterion = answer.criterion or read_criteria(table, mapped)
        part = pl.DataFrame({"outcome": answer.outcome}).with_columns(criterion=pl.lit(criterion))
        part = part.with_row_index("row")
        if answer.count is not None:
            part = part.with_columns(count=answer.count).filter(pl.col("count") > 0)
        parts.append(part)
    votes = pl.concat(parts).sort("row", maintain_order=True)
    empty = votes.filter(pl.col("outcome").is_null())
    if empty.height:
        left_out["no winner"] = int(empty["count"].sum()) if "count" in empty else empty.height
    return votes.drop_nulls("outcome")


def _repeated_battles(battles: pl.DataFrame, table: Table, mapped: Mapped) -> list[str]:
    """Two exports of one arena, joined, hold their older battles twice."""
    if not ({"battle", "voter"} <= set(battles.columns) or table.find("tstamp")):
        return []
    repeats = table.frame.height - table.frame.hash_rows().n_unique()
    if not repeats or mapped.find(table, "count"):
        return []
    return [
        f"{repeats:,} of the rows of {table.name} repeat an earlier row exactly, and count again. "
        "If overlapping exports were joined, remove the repeats."
    ]
