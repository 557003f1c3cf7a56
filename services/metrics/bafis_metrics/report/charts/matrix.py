"""Win rates as a square of shaded cells: the row's model against the column's."""

from collections.abc import Mapping

from bafis_metrics.report.charts.lettering import width, wrap
from bafis_metrics.report.charts.sheet import (
    INK,
    LEADING,
    MARGIN,
    MUTED,
    RULE,
    SIZE,
    SMALL,
    WIDTH,
    Sheet,
)
from bafis_metrics.wording import WHOLE_PERCENT

# Purple to green, after ColorBrewer's colour-blind-safe PRGn. Each shade covers ten points.
SHADES = (
    *("#762A83", "#A987BA", "#CDB5D7", "#E9DCEC", "#F1F3F4"),
    *("#DCF0D7", "#B2DFAC", "#76BC7A", "#1B7837"),
)
WIDEST_LABEL = 150.0
WIDEST_CELL = 84.0
NARROWEST_NAMED = 52.0  # narrower columns are headed by their row's number
HEIGHT = 25.0
SWATCH = 11.0

Meetings = Mapping[tuple[str, str], tuple[float, int]]  # win rate and battles


def draw_matrix(sheet: Sheet, colours: Mapping[str, str], meetings: Meetings) -> None:
    """`colours` gives the models in order."""
    gutter = min(max(width(model, SIZE) for model in colours) + 1, WIDEST_LABEL)
    left = MARGIN + gutter + 32
    step = min((WIDTH - MARGIN - left) / len(colours), WIDEST_CELL)
    heads = [
        wrap(model, step - 4, SMALL, most=3) if step >= NARROWEST_NAMED else [str(number)]
        for number, model in enumerate(colours, 1)
    ]
    sheet.y += max(map(len, heads)) * SMALL * LEADING + 8
    for column, lines in enumerate(heads):
        for up, line in enumerate(reversed(lines)):
            at = (left + (column + 0.5) * step, sheet.y - 2 - (up + 0.5) * SMALL * LEADING)
            sheet.text(at, line, SMALL, align="center")
    for number, (model, colour) in enumerate(colours.items(), 1):
        y = sheet.y + HEIGHT / 2
        if step < NARROWEST_NAMED:
            sheet.text((left - 4, y), str(number), SMALL, align="right")
        sheet.dot((MARGIN + 3, y), colour, 4)
        lines = wrap(model, gutter, SIZE, most=2)
        for index, line in enumerate(lines):
            sheet.text((MARGIN + 11, y + (index - (len(lines) - 1) / 2) * SIZE * LEADING), line)
        for column, opponent in enumerate(colours):
            x = left + column * step
            if opponent == model:
                sheet.stroke((x + 1, sheet.y + 1), (x + step - 1, sheet.y + HEIGHT - 1), RULE)
            elif met := meetings.get((model, opponent)):
                _cell(sheet, x, step, *met)
        sheet.y += HEIGHT
    sheet.y += 10


def draw_shades(sheet: Sheet) -> None:
    sheet.y += 2
    x = sheet.key(MARGIN - 7, "row loses") - 12
    for shade in SHADES:
        sheet.stroke((x, sheet.y), (x + SWATCH, sheet.y), shade, 7)
        x += SWATCH
    x = sheet.key(x - 2, "row wins")
    sheet.key(x, "small figure: battles; empty: the two never met")
    sheet.y += 9


def _cell(sheet: Sheet, x: float, step: float, rate: float, battles: int) -> None:
    middle = len(SHADES) // 2
    steps = min(int(abs(rate - 0.5) * 10 + 0.5 + 1e-9), middle)
    y, centre = sheet.y + HEIGHT / 2, x + step / 2
    shade = SHADES[middle + (steps if rate > 0.5 else -steps)]
    sheet.stroke((x + 0.6, y), (x + step - 0.6, y), shade, HEIGHT - 1.2)
    ink = "white" if steps == middle else INK
    sheet.text((centre, y - 4), WHOLE_PERCENT.number(rate), SIZE, ink, align="center")
    digits = f"{battles:,}"
    size = min(6, (step - 3) / width(digits, 1))
    sheet.text((centre, y + 5.5), digits, size, ink if steps > 1 else MUTED, align="center")
