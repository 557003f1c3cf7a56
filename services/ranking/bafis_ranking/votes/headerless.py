"""Vote files whose first row is a vote, such as a list of [winner, loser] pairs."""

import re
from itertools import permutations
from pathlib import Path

import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables import column_flags, column_key, read_headerless
from bafis_ranking.votes.columns import ALIASES, PAPER_COLUMNS, Mapped

_BY_PLACE = re.compile(r"column_\d+")
_COLUMNS_TRIED = 10


def names_by_place(mapped: Mapped) -> bool:
    """Whether both models' columns were named as column_1, column_2 and so on."""
    return any(
        all(_BY_PLACE.fullmatch(mapped.columns.get(role, "")) for role in roles)
        for roles in (("model_a", "model_b"), ("winner", "loser"))
    )


def no_header_error(path: Path, mapped: Mapped) -> InputError | None:
    """A better refusal for a file that could not be read, if it has no header."""
    try:
        frame = read_headerless(path).frame
    except InputError:
        return None
    if "column_2" not in frame.columns or frame.height < 2:
        return None
    headings = {*ALIASES["winner"], *PAPER_COLUMNS, *map(column_key, mapped.columns.values())}
    if any(column_key(cell) in headings for cell in frame.row(0) if cell) or not _recurs(frame):
        return None
    roles = ("winner", "loser") if frame.width == 2 else ("model_a", "model_b", "winner")
    flags = column_flags(**dict(zip(roles, frame.columns, strict=False)))
    return InputError(
        f"{path.name} has no header: its first row looks like a vote.",
        f"Add one, or name the columns by their place, as in {flags}.",
    )


def _recurs(frame: pl.DataFrame) -> bool:
    """Whether the first row's cells come again further down, as models' names do."""
    first = dict(zip(frame.columns[:_COLUMNS_TRIED], frame.row(0), strict=False))
    cells = {column: cell for column, cell in first.items() if cell}
    # A row just like the first may be the header again, where two files were joined.
    others = frame.join(frame.head(1), on=list(first), how="anti", nulls_equal=True)
    return others.is_empty() or any(
        cells[one] in others[one] or (cells[one] in others[two] and cells[two] in others[one])
        for one, two in permutations(cells, 2)
    )
