"""Leaving rows out, or refusing them."""

from collections import Counter
from dataclasses import replace

import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables import Table


def only_rows(table: Table, kept: pl.Series, reason: str, left_out: Counter[str]) -> Table:
    if kept.all():
        return table
    left_out[reason] += int((~kept).sum())
    return replace(table, frame=table.frame.filter(kept), places=table.places.filter(kept))


def refuse_rows(table: Table, wrong: pl.Series, problem: str, fix: str) -> None:
    if wrong.any():
        raise InputError(f"{table.where(wrong.arg_true()[0])}: {problem}.", fix)
