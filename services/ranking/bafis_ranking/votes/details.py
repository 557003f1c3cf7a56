"""What a table tells of each battle besides who won."""

from collections.abc import Callable, Collection

import polars as pl

from bafis.core.errors import InputError
from bafis.core.suite import Suite, load_suite, parse_group, parse_language
from bafis.core.tables import Table, column_key, quoted
from bafis.core.vote_table import CRITERIA, UNNAMED_CRITERION, VOTE_SCHEMA
from bafis_ranking.votes.columns import Mapped, flag
from bafis_ranking.votes.subjects import SUBJECTS, from_prompts, with_categories

_ROLES = ("voter", "language", "prompt", *SUBJECTS)
_CARRIED = ("battle", "images_a", "images_b")


def detail_columns(table: Table, mapped: Mapped) -> dict[str, str]:
    columns = {role: mapped.find(table, role) for role in _ROLES}
    columns |= {name: table.find(name) for name in _CARRIED}
    return {name: column for name, column in columns.items() if column}


def read_criteria(table: Table, mapped: Mapped) -> pl.Series | str:
    """Each row's criterion, in one spelling."""
    column = mapped.find(table, "criterion")
    if column is None or table.frame[column].is_null().all():
        return UNNAMED_CRITERION
    criteria = table.frame[column]
    spellings = {name: name for name in (*CRITERIA, UNNAMED_CRITERION)}
    return _respelled(criteria, lambda name: spellings.setdefault(name.casefold(), name))


def add_details(
    battles: pl.DataFrame,
    table: Table,
    mapped: Mapped,
    suite: Callable[[], Suite] | None,
    keep: Collection[str],
) -> tuple[pl.DataFrame, list[str]]:
    """The battles with the columns that the ranking may use, and notes on what stays unknown."""
    for name, column in detail_columns(table, mapped).items():
        if not table.frame[column].is_null().all():
            battles = battles.with_columns(table.frame[column].alias(name))
    for name, parse in (("language", parse_language), ("group", parse_group)):
        if name in battles.columns:
            battles = battles.with_columns(_respelled(battles[name], parse))

    notes: list[str] = []
    if suite and "prompt" in battles.columns:
        battles, notes = from_prompts(battles, suite())
    elif suite and "occupation" not in battles.columns:
        notes.append(f"{table.name} has no prompts, so the suite was not used.")
    if "occupation" in battles.columns:
        battles = with_categories(battles, suite() if suite else load_suite())
    for name in keep:
        if name not in (*VOTE_SCHEMA, "count"):
            battles = battles.with_columns(_kept(battles, table, name, suite).alias(name))
    return battles, notes


def _respelled(names: pl.Series, spell: Callable[[str], str | None]) -> pl.Series:
    distinct = names.drop_nulls().unique(maintain_order=True)
    changes = {name: new for name in distinct if (new := spell(name)) and new != name}
    return names.replace(changes) if changes else names


def _kept(
    battles: pl.DataFrame, table: Table, name: str, suite: Callable[[], Suite] | None
) -> pl.Series:
    key = column_key(name)
    if key in battles.columns and not battles[key].is_null().all():
        return battles[key]
    if key in SUBJECTS:
        if "prompt" not in battles.columns:
            fix = f"Add that column, or pass --suite paper (or your own) and {flag('prompt')}."
        elif suite:
            fix = "The suite gives none for its prompts: pass the --suite that they come from."
        else:
            fix = "Pass --suite paper, or your own suite, to find it from each prompt."
        raise InputError(f"{table.name} does not say each vote's {key}.", fix)
    fix = f"Pass {flag(key)}." if key in _ROLES else "Choose one of them."
    column = table.frame[table.require(name, fix=fix)]
    if column.is_null().all():
        raise InputError(f"{table.name}: the column {quoted(name)} is empty.", "Choose another.")
    return column
