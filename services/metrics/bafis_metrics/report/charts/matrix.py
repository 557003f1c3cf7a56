"""Win rates as a square of shaded cells: the row's model against the column's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bafis_metrics.report.charts.sheet import (
    INK,
    MARGIN,
    MUTED,
    RULE,
    SIZE,
    SMALL,
    WIDTH,
    Sheet,
    height_of,
    label,
    set_ticks,
)
from bafis_metrics.report.charts.text import width, wrap
from bafis_metrics.wording import WHOLE_PERCENT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
        wrap(model, step - 4, SMALL, most=3) if step >= NARROWEST_NAMED else str(number)
        for number, model in enumerate(colours, 1)
    ]
    sheet.y += height_of(*heads, size=SMALL) + 8
    count = len(colours)
    axes = sheet.axes(left, count * step, count * HEIGHT)
    axes.set(xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5))
    axes.xaxis.set_tick_params(labeltop=True, labelbottom=False, labelcolor=INK)
    set_ticks(axes.xaxis, range(count), heads)
    axes.plot((-0.5, count - 0.5), (-0.5, count - 0.5), color=RULE, lw=0.6)
    edge = (MARGIN - left) / step - 0.5  # the sheet's margin, in columns
    dots = list(colours.values())
    axes.scatter([edge + 3 / step] * count, range(count), s=24, c=dots, lw=0, clip_on=False)
    for row, model in enumerate(colours):
        if step < NARROWEST_NAMED:
            label(axes, -0.5 - 4 / step, row, str(row + 1), ha="right")
        label(axes, edge + 11 / step, row, wrap(model, gutter, SIZE, most=2), SIZE, ha="left")
        for column, opponent in enumerate(colours):
            if met := meetings.get((model, opponent)):
                _cell(axes, column, row, step, *met)
    sheet.y += count * HEIGHT + 10


def draw_shades(sheet: Sheet) -> None:
    count = len(SHADES)
    axes = sheet.axes(MARGIN + 40, count * SWATCH, 7)
    axes.set_xlim(0, count)
    axes.bar(range(count), 1, width=1, align="edge", color=SHADES)
    label(axes, -0.5, 0.5, "row loses", color=MUTED, ha="right")
    label(axes, count + 0.5, 0.5, "row wins", color=MUTED, ha="left")
    note = "small figure: battles; empty: the two never met"
    label(axes, count + 5, 0.5, note, color=MUTED, ha="left")
    sheet.y += 13


def _cell(axes: "Axes", x: int, y: int, step: float, rate: float, battles: int) -> None:
    from matplotlib.patches import Rectangle

    middle = len(SHADES) // 2
    steps = min(int(abs(rate - 0.5) * 10 + 0.5 + 1e-9), middle)
    shade = SHADES[middle + (steps if rate > 0.5 else -steps)]
    axes.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=shade, ec="white", lw=1.2))
    ink = "white" if steps == middle else INK
    label(axes, x, y - 0.14, WHOLE_PERCENT.number(rate), SIZE, color=ink)
    digits = f"{battles:,}"
    size = min(6, (step - 3) / width(digits, 1))
    label(axes, x, y + 0.24, digits, size, color=ink if steps > 1 else MUTED)
