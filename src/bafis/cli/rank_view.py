"""A ranking in the terminal."""

from bafis.cli.terminal import print_line, print_table
from bafis.core.ranking import Board, Ranking, Rating, decimals

HEADER = ("rank", "model", "rating", "95% interval", "Elo", "battles", "first", "ties", "both bad")


def show_ranking(ranking: Ranking) -> None:
    told: set[str] = set()
    for board in ranking.boards:
        split = "".join(f", {key} {value}" for key, value in board.by.items() if value != "all")
        kind = "simulated battles" if ranking.simulated else "battles"
        title = f"{board.criterion}{split}: {board.battles:,} {kind}"
        _print_board(title, board)
        for sentence in board.findings:
            print_line(sentence)
        if bias := board.position_bias:
            digits = decimals(bias.high - bias.estimate)
            print_line(
                f"The left side is worth {bias.estimate:+.{digits}f} points"
                f" ({bias.low:+.{digits}f} to {bias.high:+.{digits}f}).",
                "dim",
            )
        for note in (f"{board.method}.", *board.notes):
            if note not in told:
                print_line(note, "dim")
        told = {f"{board.method}.", *board.notes}
        print_line()
    for reason, count in ranking.left_out.items():
        print_line(f"Left out, {reason}: {count:,}")


def _print_board(title: str, board: Board) -> None:
    digits = decimals(min(rating.high - rating.rating for rating in board.ratings))
    if any(rating.pool for rating in board.ratings):
        rows = ([str(rating.pool + 1), *_cells(rating, digits)] for rating in board.ratings)
        print_table(title, ("group", *HEADER), rows)
    else:
        print_table(title, HEADER, (_cells(rating, digits) for rating in board.ratings))


def _cells(rating: Rating, digits: int) -> list[str]:
    return [
        "–".join(map(str, sorted({rating.rank_low, rating.rank_high}))),
        rating.model,
        f"{rating.rating:.{digits}f}",
        f"{rating.low:.{digits}f}–{rating.high:.{digits}f}",
        "" if rating.elo is None else f"{rating.elo:.0f}",
        f"{rating.battles:,}",
        *(f"{share:.0%}" for share in (rating.chance_first, rating.tie_rate, rating.both_bad_rate)),
    ]
