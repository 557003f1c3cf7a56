"""Stored ratings as tables."""

from collections.abc import Sequence

from bafis.core.ranking import Board, Pair, Rating
from bafis_metrics.report.audit import alphabetical
from bafis_metrics.report.blocks import Cell, Row, Table
from bafis_metrics.report.boards import (
    Boards,
    Pool,
    capitalised,
    language_label,
    pool_label,
    pools,
    split_value,
)
from bafis_metrics.report.wording import RATING, RATING_GAP, WHOLE_PERCENT, chance, p_value

LONG = 15  # rows, past which a table scrolls and can be filtered
MOST_COLUMNS = 6
MOST_SPLITS = 2000
PLACES = ("First", "Second", "Third")
BLANK = Cell("–")


def rating_table(boards: Boards, group: Sequence[Pool]) -> Table:
    first, several = group[0], len(group) > 1
    rows = []
    for model, rating in first.ratings.items():
        found = [pool.ratings.get(model) for pool in group]
        cells = [
            Cell(model),
            *(_elo(each) for each in found),
            *(_rating(each) for each in found),
            Cell(chance(rating.chance_first), order=rating.chance_first),
            *(_rate(rate) for rate in (rating.tie_rate, rating.both_bad_rate)),
            Cell(f"{rating.battles:,}", order=rating.battles),
        ]
        rows.append(Row(cells))
    names = [
        f", {language_label(pool.board).removesuffix(' languages')}" * several for pool in group
    ]
    last = f" The last four columns are for: {pool_label(first)}." * several
    return Table(
        ", ".join(
            filter(
                None,
                (
                    f"Ratings on {first.board.criterion}",
                    pool_label(first) * (not several) or first.name,
                ),
            )
        ),
        [
            "Model",
            *(f"Elo{name}" for name in names),
            *(f"Bradley-Terry{name}" for name in names),
            *("Chance of first", "Ties", "Both bad", "Battles"),
        ],
        rows,
        note="After Table 6 of the BAFIS paper. Elo depends on the order of the votes and has no "
        f"interval. The ranges of ranks hold for all models at once; bold is clearly first.{last}",
        source=boards.source([pool.board for pool in group]),
        sortable=len(rows) > LONG,
        caveat=boards.caveat,
        alphabetical=False,
    )


def pair_table(boards: Boards, board: Board, pairs: Sequence[Pair]) -> Table:
    rows = [
        Row(
            [
                Cell(pair.model),
                Cell(pair.opponent),
                Cell(f"{pair.battles:,}"),
                _rate(pair.win_rate),
                gap_cell(pair.difference, pair.low, pair.high),
                Cell(p_value(pair.p_value)),
            ]
        )
        for pair in pairs
    ]
    return Table(
        "Each pair of models",
        ("Model", "Against", "Battles", "Win rate", "Difference in rating", "p"),
        rows,
        text_columns=2,
        note="A difference rests on all battles, so two models that never met have one too. "
        "Bold: its interval excludes 0, with no adjustment for the number of pairs.",
        source=boards.source([board]),
        caveat=boards.caveat,
    )


def split_table(boards: Boards, split: Sequence[Board]) -> Table | None:
    """A row for each pool of each board, however many there are."""
    if not split:
        return None
    shown = sorted(split, key=lambda board: -board.battles)[:MOST_SPLITS]
    shown.sort(key=lambda board: alphabetical(split_value(board)))
    models = sorted({r.model for board in shown for r in board.ratings}, key=alphabetical)
    by_model = len(models) <= MOST_COLUMNS
    key = next((key for board in split for key in board.by if key != "language"), "")
    rows = [
        Row(
            [
                *[Cell(split_value(board) or "–")] * bool(key),
                Cell(pool_label(pool)),
                *(
                    [_rating(pool.ratings.get(model)) for model in models]
                    if by_model
                    else _places(pool)
                ),
                Cell(
                    f"{(battles := sum(r.battles for r in pool.ratings.values()) // 2):,}",
                    order=battles,
                ),
            ]
        )
        for board in shown
        for pool in pools(board)
    ]
    heads = [*[capitalised(key)] * bool(key), "Language"]
    cut = f" The {MOST_SPLITS:,} with the most battles, of {len(split):,}, are listed."
    return Table(
        f"Bradley-Terry ratings on {split[0].criterion}, by {key or 'further language'}",
        [*heads, *(models if by_model else PLACES), "Battles"],
        rows,
        text_columns=len(heads) + len(PLACES) * (not by_model),
        note="Each row is a ranking of its own: compare along a row, never down a column. "
        f"{'Bold is clearly first; among' if by_model else 'Among'} many rankings, some have a "
        f"clear first by chance.{cut * (len(split) > MOST_SPLITS)}",
        source=boards.source(shown),
        sortable=len(rows) > LONG,
        caveat=boards.caveat,
        alphabetical=bool(key),
    )


def gap_cell(value: float, low: float, high: float) -> Cell:
    clear = low > 0 or high < 0
    return Cell(RATING_GAP.number(value), RATING_GAP.interval(low, high), value, strong=clear)


def _places(pool: Pool) -> list[Cell]:
    cells = [
        Cell(
            f"{r.model}: {RATING.number(r.rating)} [{RATING.interval(r.low, r.high)}], {_ranks(r)}"
        )
        for r in list(pool.ratings.values())[: len(PLACES)]
    ]
    return cells + [BLANK] * (len(PLACES) - len(cells))


def _ranks(rating: Rating) -> str:
    return f"rank {rating.rank_low}{f'–{rating.rank_high}' * (rating.rank_high > rating.rank_low)}"


def _rating(rating: Rating | None) -> Cell:
    if rating is None:
        return BLANK
    detail = f"{RATING.interval(rating.low, rating.high)}\n{_ranks(rating)}"
    return Cell(RATING.number(rating.rating), detail, rating.rating, strong=rating.rank_high == 1)


def _elo(rating: Rating | None) -> Cell:
    if rating is None or rating.elo is None:
        return BLANK
    return Cell(RATING.number(rating.elo), order=rating.elo)


def _rate(rate: float | None) -> Cell:
    return BLANK if rate is None else Cell(WHOLE_PERCENT.number(rate), order=rate)
