"""Estimates as points with intervals: a named row for each, in panels on one scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bafis_metrics.report.charts.lettering import width, wrap
from bafis_metrics.report.charts.sheet import (
    INK,
    LEADING,
    MARGIN,
    MUTED,
    SIZE,
    SMALL,
    WIDTH,
    Sheet,
)
from bafis_metrics.wording import Unit

WHOLE = "All prompts"  # a panel that needs no heading when it stands alone
MOST_PANELS = 4
WIDEST_LABEL = 140.0
INDENT = 8.0
FIGURES = 33.0  # room beside a panel for the estimate in digits
GAP = 17.0


@dataclass(frozen=True)
class Axis:
    label: str
    unit: Unit
    span: tuple[float, ...] = (0,)  # values shown even if the estimates need less
    target: tuple[float, str] | None = None  # a line through every row, and its name
    mark: str = ""  # the name of the rows' own marks


@dataclass(frozen=True)
class Dot:
    value: float
    low: float
    high: float
    mark: float | None


@dataclass(frozen=True)
class DotRow:
    label: str
    nested: bool
    colour: str
    dots: Sequence[Dot | None]


@dataclass(frozen=True)
class Scale:
    least: float
    greatest: float
    ticks: Sequence[float]


@dataclass(frozen=True)
class Panel:
    left: float
    right: float
    scale: Scale

    def x(self, value: float) -> float:
        share = (value - self.scale.least) / (self.scale.greatest - self.scale.least)
        return self.left + share * (self.right - self.left)


def draw_dots(
    sheet: Sheet, panels: Sequence[str], rows: Sequence[DotRow], axis: Axis, *, legend: bool = True
) -> None:
    if axis.label:
        sheet.paragraph(axis.label, colour=MUTED)
    sheet.y += 8
    needed = max(width(row.label, SIZE) + INDENT * row.nested for row in rows) + 1
    gutter = min(needed, WIDEST_LABEL)
    across = math.ceil(len(panels) / math.ceil(len(panels) / MOST_PANELS))
    if gutter > 100 and across == MOST_PANELS:
        across = 2 if len(panels) == MOST_PANELS else 3
    start = MARGIN + gutter
    step = (WIDTH - MARGIN - start) / across
    scale = _fit_scale(rows, axis, min(max(2, int((step - FIGURES - GAP) / 26)), 4))
    for first in range(0, len(panels), across):
        band = {
            first + i: Panel(start + i * step + GAP, start + (i + 1) * step - FIGURES, scale)
            for i in range(min(across, len(panels) - first))
        }
        if len(panels) > 1 or panels[0] != WHOLE:
            _headings(sheet, panels, band)
        top = sheet.y
        for index, row in enumerate(rows):
            if index and not row.nested and rows[index - 1].nested:
                sheet.y += 5
            _row(sheet, row, band, gutter, axis.unit)
        for panel in band.values():
            _rules(sheet, panel, top, axis)
        sheet.y += 22
    if legend:
        draw_legend(sheet, rows, axis)


def _fit_scale(rows: Sequence[DotRow], axis: Axis, most_steps: int) -> Scale:
    from matplotlib.ticker import MaxNLocator

    dots = [dot for row in rows for dot in row.dots if dot]
    shown = [v for dot in dots for v in (dot.value, dot.low, dot.high, dot.mark) if v is not None]
    shown = [v for v in (*shown, *axis.span, *(axis.target or ())[:1]) if math.isfinite(v)]
    least, greatest = min(shown), max(*shown, min(shown) + 0.02)
    ticks = MaxNLocator(most_steps, steps=[1, 2, 2.5, 5, 10]).tick_values(least, greatest)
    return Scale(least, greatest, [t for t in ticks if least - 1e-9 <= t <= greatest + 1e-9])


def _headings(sheet: Sheet, names: Sequence[str], band: dict[int, Panel]) -> None:
    wrapped = {
        index: wrap(names[index], panel.right - panel.left + FIGURES, SIZE, bold=True)
        for index, panel in band.items()
    }
    sheet.y += max(map(len, wrapped.values())) * SIZE * LEADING
    for index, lines in wrapped.items():
        for up, line in enumerate(reversed(lines)):
            sheet.text((band[index].left, sheet.y - (up + 0.5) * SIZE * LEADING), line, bold=True)
    sheet.y += 3


def _row(sheet: Sheet, row: DotRow, band: dict[int, Panel], gutter: float, unit: Unit) -> None:
    indent = INDENT * row.nested
    lines = wrap(row.label, gutter - indent, SIZE, most=3)
    height = len(lines) * SIZE * LEADING + (1 if row.nested else 4)
    y = sheet.y + height / 2
    ink = MUTED if row.nested else INK
    for index, line in enumerate(lines):
        offset = (index - (len(lines) - 1) / 2) * SIZE * LEADING
        sheet.text((MARGIN + indent, y + offset), line, SIZE, ink)
    for index, panel in band.items():
        if (dot := row.dots[index]) is None:
            continue
        sheet.stroke((panel.left, y), (panel.right, y), "#EEF1F3", layer=0)
        sheet.stroke((panel.x(dot.low), y), (panel.x(dot.high), y), row.colour, 1.4, layer=3)
        sheet.dot(
            (panel.x(dot.value), y), row.colour, 3.4 if row.nested else 4, filled=not row.nested
        )
        if dot.mark is not None:
            sheet.dot((panel.x(dot.mark), y), INK, 10, shape="|")
        sheet.text(
            (panel.right + FIGURES - 2, y), unit.number(dot.value), SMALL, ink, align="right"
        )
    sheet.y += height


def _rules(sheet: Sheet, panel: Panel, top: float, axis: Axis) -> None:
    for tick in panel.scale.ticks:
        x = panel.x(tick)
        sheet.stroke((x, top), (x, sheet.y + 2))
        sheet.text((x, sheet.y + 8), axis.unit.tick(tick), SMALL, MUTED, align="center")
    if axis.target:
        x = panel.x(axis.target[0])
        sheet.stroke((x, top), (x, sheet.y + 2), MUTED, 0.8, style="dashed", layer=2)


def draw_legend(sheet: Sheet, rows: Sequence[DotRow], axis: Axis) -> None:
    sheet.y += 2
    x, y = MARGIN + 7, sheet.y
    sheet.stroke((x - 7, y), (x + 7, y), MUTED, 1.4)
    sheet.dot((x, y), MUTED, 4)
    x = sheet.key(x + 4, "estimate and interval")
    if any(dot and dot.mark is not None for row in rows for dot in row.dots):
        sheet.dot((x, y), INK, 10, shape="|")
        x = sheet.key(x, axis.mark)
    if axis.target:
        sheet.stroke((x, y - 5), (x, y + 5), MUTED, 0.8, style="dashed")
        sheet.key(x, axis.target[1])
    sheet.y += 9
