"""Win rates as a square of shaded cells: the row's model against the column's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bafis_metrics.report.charts.sheet import (
    INK,
    MARGIN,
    MUTED,
    ON_DARK,
    ON_LIGHT,
    RULE,
    SIZE,
    SMALL,
    Sheet,
    height_of,
    label,
    set_ticks,
)
from bafis_metrics.report.charts.text import width, wrap_names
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
TINY = 6.0  # the smallest type: 9 px on a phone
SWATCH = 11.0

Meetings = Mapping[tuple[str, str], tuple[float, int]]  # win rate and battles


def draw_matrix(sheet: Sheet, colours: Mapping[str, str], meetings: Meetings) -> None:
    """`colours` gives the models in order."""
    gutter = min(
        max(width(model, SIZE) for model in colours) + 1, 54 if sheet.is_narrow else WIDEST_LABEL
    )
    left = MARGIN + gutter + (24 if sheet.is_narrow else 32)
    step = min((sheet.width - MARGIN - left) / len(colours), WIDEST_CELL)
    size = SMALL if sheet.is_narrow else SIZE
    names = wrap_names(colours, gutter, size, most=2)
    heads = [str(number) for number in range(1, len(colours) + 1)]
    if step >= NARROWEST_NAMED:
        heads = list(wrap_names(colours, step - 4, SMALL, most=3).values())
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
        label(axes, edge + 11 / step, row, names[model], size, ha="left")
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
    sheet.y += 11
    sheet.paragraph("In %; small figure: battles; empty: the two never met", SMALL, MUTED)


def _cell(axes: "Axes", x: int, y: int, step: float, rate: float, battles: int) -> None:
    from matplotlib.patches import Rectangle

    middle = len(SHADES) // 2
    steps = min(int(abs(rate - 0.5) * 10 + 0.5 + 1e-9), middle)
    shade = SHADES[middle + (steps if rate > 0.5 else -steps)]
    axes.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=shade, ec="white", lw=1.2))
    ink = ON_DARK if steps == middle else ON_LIGHT
    percent, digits = WHOLE_PERCENT.number(rate), f"{battles:,}"
    if width("100%", SIZE) > step:
        label(axes, x, y - 0.14, percent.removesuffix("%"), TINY, color=ink)
    else:
        label(axes, x, y - 0.14, percent, SIZE, color=ink)
    if width(digits, TINY) + 1 <= step:  # The table has them all.
        label(axes, x, y + 0.24, digits, TINY, color=ink)
