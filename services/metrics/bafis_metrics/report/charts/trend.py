"""Estimates with intervals along a sequence, in a panel for each figure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bafis_metrics.report.charts.sheet import (
    MARGIN,
    MUTED,
    SIZE,
    SMALL,
    TARGET_LINE,
    Sheet,
    set_ticks,
    set_title,
)
from bafis_metrics.report.charts.text import width, wrap_names
from bafis_metrics.wording import Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HEIGHT = 80.0
GUTTER = 42.0  # for the upright scale
GAP = 10.0
WIDEST_LABEL = 70.0
MOST_LABELS = 10
CROWDED = 25  # steps, past which the marks are small
SLANT = 40  # degrees


@dataclass(frozen=True)
class Point:
    place: float  # in steps
    value: float
    low: float
    high: float
    colour: str


@dataclass(frozen=True)
class Panel:
    title: str
    unit: Unit
    runs: Sequence[Sequence[Point]]  # each is joined by a line
    target: float | None = None
    breaks: Sequence[float] = ()  # places across which figures are not comparable


def draw_trend(
    sheet: Sheet, steps: Sequence[str], panels: Sequence[Panel], colours: Mapping[str, str]
) -> None:
    from matplotlib.lines import Line2D

    across = 1 if sheet.is_narrow else 2
    step = (sheet.width - 2 * MARGIN) / across
    length = step - GUTTER - GAP
    # From the end, so that the newest always has its label.
    places = range(len(steps) - 1, -1, -math.ceil(len(steps) / MOST_LABELS))
    names = wrap_names(steps, WIDEST_LABEL, SMALL, most=1)
    labels = [names[steps[place]] for place in places]
    titles = wrap_names((panel.title for panel in panels), length, SIZE, bold=True, most=1)
    widest = max(width(text, SMALL) for text in labels)
    slanted = widest + 4 > length / len(labels)
    style = {"rotation": SLANT, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    for first in range(0, len(panels), across):
        sheet.y += 22
        for index, panel in enumerate(panels[first : first + across]):
            axes = sheet.axes(MARGIN + GUTTER + index * step, length, HEIGHT)
            set_title(axes, titles[panel.title])
            axes.set_xlim(-0.5, len(steps) - 0.5)
            set_ticks(axes.xaxis, places, labels, SMALL, **style)
            _plot(axes, panel, 1.6 if len(steps) > CROWDED else 3.6)
        sheet.y += HEIGHT + 14 + slanted * widest * math.sin(math.radians(SLANT))
    sheet.y += 8
    sheet.legend({name: Line2D([], [], color=c, marker="o", ms=3.6) for name, c in colours.items()})
    lines = {}
    if any(panel.target is not None for panel in panels):
        lines["target"] = Line2D([], [], **TARGET_LINE)
    if any(panel.breaks for panel in panels):
        lines["measured differently"] = Line2D([], [], color=MUTED, ls="dotted", lw=1)
    sheet.legend(lines)


def _plot(axes: "Axes", panel: Panel, size: float) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.ticker import MaxNLocator

    points = [point for run in panel.runs for point in run]
    shown = [v for p in points for v in (p.value, p.low, p.high) if math.isfinite(v)]
    if panel.target is not None:
        shown.append(panel.target)
        axes.axhline(panel.target, clip_on=False, **TARGET_LINE)
    least = min(shown)
    greatest = max(*shown, least + 20 / panel.unit.factor / 10**panel.unit.decimals)
    ticks = list(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(least, greatest))
    axes.set_ylim(ticks[0], ticks[-1])
    set_ticks(axes.yaxis, ticks, [panel.unit.tick(tick) for tick in ticks])
    axes.yaxis.grid(clip_on=False)
    for place in panel.breaks:
        axes.axvline(place, color=MUTED, ls="dotted", lw=1)
    lines = [[(point.place, point.value) for point in run] for run in panel.runs]
    inks = [run[0].colour if run[0].colour == run[-1].colour else MUTED for run in panel.runs]
    axes.add_collection(LineCollection(lines, colors=inks, linewidths=0.7, clip_on=False))
    places, values, lows, highs, colours = zip(
        *((p.place, p.value, p.low, p.high, p.colour) for p in points), strict=True
    )
    axes.vlines(places, lows, highs, colors=colours, lw=size / 3, alpha=0.7, clip_on=False)
    axes.scatter(places, values, size**2, colours, linewidths=0, zorder=5, clip_on=False)
