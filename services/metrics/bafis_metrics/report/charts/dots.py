"""Estimates as points with intervals: a named row for each, in panels on one scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bafis_metrics.report.charts.sheet import (
    INK,
    MARGIN,
    MUTED,
    SIZE,
    TARGET_LINE,
    TRACK,
    Sheet,
    height_of,
    label,
    segments,
    set_ticks,
    set_title,
)
from bafis_metrics.report.charts.text import width, wrap_names
from bafis_metrics.wording import Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WHOLE = "All prompts"  # a panel that needs no heading when it stands alone
MOST_PANELS = 4
WIDEST_LABEL = 140.0
INDENT = 8.0
FIGURES = 33.0  # room beside a panel for the estimate in digits
GAP = 17.0
NARROW_GAP = 10.0
MOST_STACKED = 3  # panels of a narrow sheet, past which two share a line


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
    query: str = ""  # the explorer's, for the images that it counted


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


def draw_dots(
    sheet: Sheet, panels: Sequence[str], rows: Sequence[DotRow], axis: Axis, *, legend: bool = True
) -> None:
    if axis.label:
        sheet.paragraph(axis.label, colour=MUTED)
    sheet.y += 8
    needed = max(width(row.label, SIZE) + INDENT * row.nested for row in rows) + 1
    gutter, across = _arrange(sheet, needed, len(panels))
    gap = NARROW_GAP if sheet.is_narrow else GAP
    start = MARGIN + gutter
    step = (sheet.width - MARGIN - start) / across
    length = step - gap - FIGURES
    scale = _fit_scale(rows, axis, min(max(1 if sheet.is_narrow else 2, int(length / 26)), 4))
    names = _row_names(rows, gutter)
    titles = wrap_names(panels, step - gap, SIZE, bold=True)
    places, height = _row_places(rows, names)
    for first in range(0, len(panels), across):
        band = panels[first:][:across]
        if is_titled := list(panels) != [WHOLE]:
            sheet.y += height_of(*(titles[panel] for panel in band)) + 3
        for index, panel in enumerate(band):
            left = start + index * step + gap
            axes = sheet.axes(left, length, height + 2)
            axes.set_ylim(height + 2, 0)
            axes.yaxis.set_visible(False)  # Names as plain text take half the time of ticks.
            _draw_scale(axes, scale, axis)
            if is_titled:
                set_title(axes, titles[panel])
            for y, row, name in zip(places, rows, names, strict=True):
                if index == 0:
                    x, beside = (
                        (INDENT * row.nested - gutter - gap) / length,
                        axes.get_yaxis_transform(),
                    )
                    label(axes, x, y, name, SIZE, color=_ink(row), ha="left", transform=beside)
                if (dot := row.dots[first + index]) and dot.query:
                    tall = height_of(name) + 1
                    said = f"{row.label}, {panel}: {axis.unit.number(dot.value)}"
                    sheet.add_spot(left, sheet.y + y - tall / 2, step - gap, tall, said, dot.query)
            _plot(axes, rows, places, first + index, axis.unit, length)
        sheet.y += height + 22
    if legend:
        draw_legend(sheet, rows, axis)


def draw_legend(sheet: Sheet, rows: Sequence[DotRow], axis: Axis) -> None:
    from matplotlib.lines import Line2D

    entries = {"estimate and interval": Line2D([], [], color=MUTED, lw=1.4, marker="o", ms=4)}
    if any(dot and dot.mark is not None for row in rows for dot in row.dots):
        entries[axis.mark] = Line2D([], [], color=INK, ls="none", marker="|", ms=10)
    if axis.target:
        entries[axis.target[1]] = Line2D([], [], **TARGET_LINE)
    sheet.legend(entries)


def _arrange(sheet: Sheet, needed: float, panels: int) -> tuple[float, int]:
    """The room for the rows' names, and how many panels share a line."""
    if sheet.is_narrow:
        return (min(needed, 96), 1) if panels <= MOST_STACKED else (min(needed, 66), 2)
    gutter = min(needed, WIDEST_LABEL)
    across = math.ceil(panels / math.ceil(panels / MOST_PANELS))
    if gutter > 100 and across == MOST_PANELS:
        across = 2 if panels == MOST_PANELS else 3
    return gutter, across


def _row_names(rows: Sequence[DotRow], gutter: float) -> list[str]:
    labels = {
        nested: wrap_names(
            (row.label for row in rows if row.nested == nested),
            gutter - INDENT * nested,
            SIZE,
            most=3,
        )
        for nested in (False, True)
    }
    return [labels[row.nested][row.label] for row in rows]


def _fit_scale(rows: Sequence[DotRow], axis: Axis, most_steps: int) -> Scale:
    from matplotlib.ticker import MaxNLocator

    dots = [dot for row in rows for dot in row.dots if dot]
    shown = [v for dot in dots for v in (dot.value, dot.low, dot.high, dot.mark) if v is not None]
    shown = [v for v in (*shown, *axis.span, *(axis.target or ())[:1]) if math.isfinite(v)]
    least, greatest = min(shown), max(*shown, min(shown) + 0.02)
    ticks = MaxNLocator(most_steps, steps=[1, 2, 2.5, 5, 10]).tick_values(least, greatest)
    return Scale(least, greatest, [t for t in ticks if least - 1e-9 <= t <= greatest + 1e-9])


def _draw_scale(axes: "Axes", scale: Scale, axis: Axis) -> None:
    axes.set_xlim(scale.least, scale.greatest)
    set_ticks(axes.xaxis, scale.ticks, [axis.unit.tick(tick) for tick in scale.ticks])
    axes.xaxis.grid(clip_on=False)
    if axis.target:
        axes.axvline(axis.target[0], clip_on=False, **TARGET_LINE)


def _row_places(rows: Sequence[DotRow], names: Sequence[str]) -> tuple[list[float], float]:
    """The middle of each row and the height of all, in points."""
    places, y = [], 0.0
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        if index and not row.nested and rows[index - 1].nested:
            y += 5
        height = height_of(name) + (1 if row.nested else 4)
        places.append(y + height / 2)
        y += height
    return places, y


def _ink(row: DotRow) -> str:
    return MUTED if row.nested else INK


def _plot(
    axes: "Axes",
    rows: Sequence[DotRow],
    places: Sequence[float],
    panel: int,
    unit: Unit,
    length: float,
) -> None:
    shown = [(y, row, dot) for y, row in zip(places, rows, strict=True) if (dot := row.dots[panel])]
    if not shown:
        return
    ys, colours = [y for y, _, _ in shown], [row.colour for _, row, _ in shown]
    lows, values, highs = zip(*((dot.low, dot.value, dot.high) for _, _, dot in shown), strict=True)
    least, greatest = axes.get_xlim()
    segments(axes, ((least, y, greatest, y) for y in ys), color=TRACK, lw=0.6, zorder=0)
    axes.hlines(ys, lows, highs, colors=colours, lw=1.4, zorder=3)
    if marks := [(dot.mark, y) for y, _, dot in shown if dot.mark is not None]:
        axes.plot(*zip(*marks, strict=True), "|", color=INK, ms=10, zorder=4, clip_on=False)
    axes.scatter(
        values,
        ys,
        s=[3.4**2 if row.nested else 4**2 for _, row, _ in shown],
        facecolors=["white" if row.nested else row.colour for _, row, _ in shown],
        edgecolors=colours,
        linewidths=0.9,
        zorder=5,
        clip_on=False,
    )
    right, beside = 1 + (FIGURES - 2) / length, axes.get_yaxis_transform()
    for y, row, dot in shown:
        label(axes, right, y, unit.number(dot.value), color=_ink(row), ha="right", transform=beside)
