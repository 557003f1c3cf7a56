"""How far the votes can be trusted: position bias, notes, warnings, and what was left out."""

from collections import defaultdict

from bafis_metrics.report.blocks import Cell, Row, Section, Table, section, text_table
from bafis_metrics.report.boards import Boards, board_label, language_label
from bafis_metrics.report.rating_tables import BLANK, gap_cell
from bafis_metrics.wording import p_value

MOST_SPLIT_NOTES = 4
MOST_NAMED = 3


def votes_section(boards: Boards) -> Section | None:
    ranking = boards.ranking
    return section(
        "vote-notes",
        "About the votes",
        "",
        text_table("Warnings", (), ((warning,) for warning in ranking.warnings)),
        text_table(
            "Left out",
            ("Why", "Votes"),
            ((reason, f"{number:,}") for reason, number in ranking.left_out.items()),
        ),
        _notes(boards),
        _checks(boards),
    )


def _notes(boards: Boards) -> Table | None:
    labels = defaultdict(list)
    for kind in (boards.main, boards.split):
        for board in (board for found in kind.values() for board in found):
            for note in board.notes:
                labels[note].append(board_label(board))
    whole = {note for main in boards.main.values() for board in main for note in board.notes}
    notes = sorted(labels, key=lambda note: (note not in whole, -len(labels[note])))
    most = len(whole) + MOST_SPLIT_NOTES
    return text_table(
        "Notes",
        ("Ranking", "Note"),
        ((_where(labels[note]), note) for note in notes[:most]),
        f"The first {most} of {len(notes):,} are listed; “bafis rank --json” gives all."
        * (len(notes) > most),
    )


def _where(labels: list[str]) -> str:
    named, more = "; ".join(labels[:MOST_NAMED]), len(labels) - MOST_NAMED
    return f"{named}; {more:,} more" if more > 0 else named


def _checks(boards: Boards) -> Table | None:
    main = [board for found in boards.main.values() for board in found]
    rows = [
        Row(
            [
                Cell(language_label(board) if nested else board_label(board)),
                Cell(f"{board.battles:,}"),
                gap_cell(left.estimate, left.low, left.high)
                if (left := board.position_bias)
                else BLANK,
                Cell(p_value(board.p_any_difference)),
            ],
            nested,
        )
        for found in boards.main.values()
        for board, nested in ((board, board is not found[0]) for board in found)
    ]
    if not rows:
        return None
    return Table(
        "Position bias, and whether the models differ at all",
        ("Ranking", "Battles", "Advantage of the left side", "p for no difference"),
        rows,
        note="The advantage is in rating points; bold where its interval excludes 0, and a dash "
        "where the votes can't tell. A small p speaks against all models being equally good.",
        source=boards.source(main),
        caveat=boards.caveat,
    )
