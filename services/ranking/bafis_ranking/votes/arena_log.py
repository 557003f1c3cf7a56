"""The raw logs of Chatbot Arena and GenAI-Arena, as a plain table of battles."""

import ast
import json
import re
from dataclasses import replace

import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables import Table, quoted
from bafis_ranking.votes.rows import Omissions

_OTHER_EVENTS = ["chat", "upvote", "downvote", "flag", "share"]
_LABEL = re.compile(r"^(?:#+ *)?Model [AB](?::|$)")


def battles_from_log(table: Table, left_out: Omissions) -> Table:
    """Add model_a and model_b from the `models` pair, and take `type` for the winner."""
    if "type" in table.frame.columns and "winner" not in table.frame.columns:
        is_vote = ~table.frame["type"].is_in(_OTHER_EVENTS).fill_null(False)
        table = left_out.only(table, is_vote, "not a vote between two models")
    shown = table.frame["models"]
    pairs = {text: _pair(table, text) for text in shown.drop_nulls().unique(maintain_order=True)}
    left, right = (
        shown.replace_strict(
            {text: pair[side] for text, pair in pairs.items()}, default=None, return_dtype=pl.String
        )
        for side in (0, 1)
    )
    frame = table.frame
    if "states" in frame.columns:
        # The log holds the names that the voter saw: none, in a blind battle.
        blind = left.is_null() & right.is_null()
        if "anony" not in frame.columns and blind.any():
            frame = frame.with_columns(anony=blind.cast(pl.String))
        left = left.fill_null(frame["states"].str.json_path_match("$[0].model_name"))
        right = right.fill_null(frame["states"].str.json_path_match("$[1].model_name"))
    return replace(table, frame=frame.with_columns(model_a=left, model_b=right))


def _pair(table: Table, text: str) -> list[str | None]:
    for parse in (json.loads, ast.literal_eval):  # pandas saves a list as Python writes it.
        try:
            names = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        match names:
            case [str() | None, str() | None]:
                return [_LABEL.sub("", name or "").strip() or None for name in names]
    row = (table.frame["models"] == text).arg_true()[0]
    raise InputError(
        f"{table.where(row)}: {quoted(text)} in column 'models' is not a pair of names.",
        'Write it like ["left model", "right model"].',
    )
