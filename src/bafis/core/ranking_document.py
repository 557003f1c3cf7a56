"""A ranking as the JSON document that the command prints and the Python API returns."""

from typing import Any

import polars as pl

from bafis.core.ranking import Board, Ranking


class Ratings(dict[str, Any]):
    """What `bafis rank --json` prints."""

    def __init__(self, ranking: Ranking) -> None:
        ratings, pairs, boards = [], [], []
        for board, fields in zip(ranking.boards, ranking.model_dump()["boards"], strict=True):
            place = _place(board)
            ratings += [place | rating for rating in fields.pop("ratings")]
            pairs += [place | pair for pair in fields.pop("pairs")]
            boards.append(fields | place)
        super().__init__(
            schema=1,
            ratings=ratings,
            pairs=pairs,
            boards=boards,
            **ranking.model_dump(exclude={"boards"}),
        )

    def to_frame(self) -> pl.DataFrame:
        """The ratings, a row each, with a column for what they are split by."""
        rows = [
            {"criterion": row["criterion"], "language": row["language"], **row["by"]}
            | {name: value for name, value in row.items() if name != "by"}
            for row in self["ratings"]
        ]
        frame = pl.DataFrame(rows, infer_schema_length=None)
        return frame.with_columns(simulated=True) if self["simulated"] else frame


def _place(board: Board) -> dict[str, Any]:
    others = {key: value for key, value in board.by.items() if key != "language"}
    return {"criterion": board.criterion, "language": board.by["language"], "by": others}
