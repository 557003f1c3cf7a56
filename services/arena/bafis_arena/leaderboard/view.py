"""From a ranking to what the page shows."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from bafis.core.ranking import ALL_LANGUAGES, Board, Pair, Rating
from bafis.core.vote_table import CRITERIA
from bafis_arena.leaderboard.snapshot import Snapshot
from bafis_arena.leaderboard.words import Words

AVERAGE_RATING = 1000
MATRIX_MODELS = 20
CLEAR_MARGIN, WIDE_MARGIN = 0.05, 0.15  # of a win rate from one half, for a cell's shade


@dataclass(frozen=True)
class Cell:
    battles: int
    win_rate: float

    @property
    def shade(self) -> str:
        margin = round(abs(self.win_rate - 0.5), 2)
        if margin < CLEAR_MARGIN:
            return "even"
        side = "ahead" if self.win_rate > 0.5 else "behind"
        return f"far-{side}" if margin >= WIDE_MARGIN else side


class Pool:
    """Models whose ratings can be compared, on one axis."""

    def __init__(self, ratings: list[Rating], pairs: list[Pair]) -> None:
        self.ratings = ratings
        self.matrix_models = [rating.model for rating in ratings[:MATRIX_MODELS]]
        self.cells: dict[tuple[str, str], Cell] = {}
        shown = set(self.matrix_models)
        for pair in pairs:
            if pair.win_rate is not None and {pair.model, pair.opponent} <= shown:
                self.cells[pair.model, pair.opponent] = Cell(pair.battles, pair.win_rate)
                self.cells[pair.opponent, pair.model] = Cell(pair.battles, 1 - pair.win_rate)
        self._start = min(rating.low for rating in ratings) - 1
        self._span = max(rating.high for rating in ratings) + 1 - self._start

    def place(self, rating: float = AVERAGE_RATING) -> str:
        """Along the axis, with room at both ends for a dot."""
        return f"{3 + 94 * (rating - self._start) / self._span:.1f}%"

    def verdict(self, words: Words) -> str:
        """Read from the rank ranges, so that it never claims more than the table."""
        contenders = [rating.model for rating in self.ratings if rating.rank_low == 1]
        if len(contenders) == 1:
            return words("leads", model=contenders[0])
        if len(contenders) == len(self.ratings):
            return words("too_early")
        return words("open", models=words.listed(contenders))


def page_context(
    snapshot: Snapshot | None, stale: bool, criterion: str, language: str, words: Words
) -> dict[str, Any]:
    """An unknown criterion or language gives the default, which the page marks as chosen."""
    boards = snapshot.ranking.boards if snapshot else []
    known = {board.by["language"] for board in boards} - {ALL_LANGUAGES}
    criterion, language = criterion.lower(), language.lower()
    criterion = criterion if criterion in CRITERIA else CRITERIA[0]
    # A language of the interface is a fair question even before its first vote.
    if words.language_name(language) != language:
        known |= {language} - {ALL_LANGUAGES}
    language = next((code for code in known if code.lower() == language), ALL_LANGUAGES)
    chosen = (b for b in boards if (b.criterion, b.by) == (criterion, {"language": language}))
    board = next(chosen, None)
    return {
        "words": words,
        "snapshot": snapshot,
        "age": words.age(datetime.now(UTC) - snapshot.updated) if snapshot else None,
        "stale": stale,
        "criteria": CRITERIA,
        "criterion": criterion,
        "prompt_languages": [ALL_LANGUAGES, *sorted(known, key=words.language_name)],
        "prompt_language": language,
        "board": board,
        "pools": _pools(board) if board else [],
        "cautions": _cautions(board, words) if board else [],
    }


def _pools(board: Board) -> list[Pool]:
    grouped = groupby(board.ratings, key=lambda rating: rating.pool)
    return [Pool(list(ratings), board.pairs) for _, ratings in grouped]


def _cautions(board: Board, words: Words) -> list[str]:
    cautions = []
    if "clustered" not in board.method:
        cautions.append(words("few_voters"))
    if "prior" in board.method:
        cautions.append(words("one_sided"))
    if (position := board.position_bias) and (position.low > 0 or position.high < 0):
        key = "left_favoured" if position.estimate > 0 else "right_favoured"
        cautions.append(words(key, points=round(abs(position.estimate))))
    return cautions
