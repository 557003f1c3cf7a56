"""Ratings from arenas elsewhere, as a table."""

from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.summary import Leaderboard
from bafis.core.tables import NAMES, NO_NAMING, Naming, Table, quoted, read_table, unused_note
from bafis.core.tables.odd_cells import without_nameless, without_odd_numbers

MODEL = (*NAMES["model"], "name", "_key")
BOARD = ("leaderboard", "arena", "benchmark")
RATING_WORDS = ("rating", "elo", "score")
ROLES = {"model": MODEL, "leaderboard": BOARD, "rating": ()}
# Numbers that leaderboards print beside their ratings.
OTHER_WORDS = frozenset(
    {"#", "rank", "ranking", "place", "position", "index", "unnamed", "id", "date", "year"}
    | {"votes", "battles", "appearances", "samples", "n", "price"}
    | {"ci", "low", "lower", "high", "upper", "error", "se", "sd", "std"}
)
NUMBER_LIKE = r"^[-+−~]?[\d.,'\s]*\d([eE][-+]?\d+)?\s*([%*±(].*)?$"
FORM = (
    "Give a column `model` and a column of ratings for each leaderboard (higher is better), "
    "or pass --column model=NAME --column rating=NAME."
)


def read_leaderboards(
    path: Path, progress: Progress | None = None, naming: Naming = NO_NAMING
) -> list[Leaderboard]:
    """A leaderboard for each rating column, or for each name in a `leaderboard` column."""
    progress = progress or Progress()
    table = read_table(path, expect=(*MODEL, *BOARD, *RATING_WORDS, *naming.columns.values()))
    found = naming.find(table, ROLES)
    if "model" not in found:
        raise table.missing("model", FORM)
    model, board = found["model"], found.get("leaderboard")
    if board and not naming.named("leaderboard") and _holds_numbers(table, board):
        board = None
    columns = [found["rating"]] if "rating" in found else _rating_columns(table, {model, board})
    names = [model, board] if board else [model]
    table = without_odd_numbers(naming.applied(table, names), columns, naming, progress)
    if note := unused_note(table, [*names, *columns]):
        progress.note(note)
    table = without_nameless(table, names, columns, progress)
    boards: dict[str, dict[str, float]] = {}
    for column in columns:
        title = column.replace("_", " ").strip()
        plain = len(columns) == 1 and (board or column in RATING_WORDS)
        for index, rating in enumerate(table.numbers(column)):
            if rating is None:
                continue
            if board:
                name = table.frame[board][index] + ("" if plain else f", {title}")
            else:
                name = path.stem if plain else title
            rated = table.frame[model][index]
            if boards.setdefault(name, {}).setdefault(rated, rating) != rating:
                raise InputError(
                    f"{table.where(index)}: {quoted(rated)} has a second rating in {quoted(name)}.",
                    "Keep one, or tell them apart in a column `leaderboard`.",
                )
    if not boards:
        raise InputError(f"{table.name} has no ratings.", FORM)
    return [Leaderboard(name=name, ratings=ratings) for name, ratings in boards.items()]


def _rating_columns(table: Table, taken: set[str | None]) -> list[str]:
    free = [
        column
        for column in table.frame.columns
        if column not in taken and OTHER_WORDS.isdisjoint(column.split("_"))
    ]
    named = [column for column in free if set(column.split("_")).intersection(RATING_WORDS)]
    if columns := named or [column for column in free if _holds_numbers(table, column)]:
        return columns
    raise table.missing("rating", FORM)


def _holds_numbers(table: Table, column: str) -> bool:
    """One number is enough, so that a mistyped rating is reported and its column not dropped."""
    return bool(table.frame[column].str.contains(NUMBER_LIKE).any())
