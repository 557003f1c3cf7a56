"""Shares of the Monk tones as one band for each model, in the scale's own colours."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bafis.core.attributes import MONK_SWATCHES
from bafis_metrics.report.charts.dots import WIDEST_LABEL
from bafis_metrics.report.charts.sheet import (
    INK,
    MARGIN,
    MUTED,
    ON_DARK,
    ON_LIGHT,
    SIZE,
    SMALL,
    Sheet,
    label,
    set_ticks,
)
from bafis_metrics.report.charts.text import width, wrap_names
from bafis_metrics.wording import WHOLE_PERCENT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROW = 24.0
BAND = 0.75  # of a row
EDGE = 0.6  # the lightest swatches differ little from each other and from paper
SWATCH = 20.0
FIRST_DARK = 6


def draw_swatches(
    sheet: Sheet,
    shares: Mapping[str, Mapping[str, float]],
    queries: Mapping[str, str] | None = None,
) -> None:
    """`shares` gives each model's, by tone, and `queries` where its band leads."""
    gutter = min(max(width(model, SIZE) for model in shares) + 1, WIDEST_LABEL, sheet.width / 3)
    left = MARGIN + gutter + 10
    length = sheet.width - MARGIN - left
    sheet.y += 5
    axes = sheet.axes(left, length, len(shares) * ROW)
    axes.set_ylim(len(shares) - 0.5, -0.5)
    axes.yaxis.set_tick_params(pad=left - MARGIN, labelcolor=INK)
    names = list(wrap_names(shares, gutter, SIZE, most=2).values())
    set_ticks(axes.yaxis, range(len(names)), names, SIZE, ha="left", va="center")
    for row, (model, tones) in enumerate(shares.items()):
        if queries:
            sheet.add_spot(left, sheet.y + row * ROW, length, ROW, model, queries[model])
        start = 0.0
        for tone, share in tones.items():
            texts = (f"{tone}: {WHOLE_PERCENT.number(share)}", tone)
            fitting = (text for text in texts if width(text, SMALL) + 3 < share * length)
            if share:
                _swatch(axes, start, row, share, tone, next(fitting, ""))
            start += share
    sheet.y += len(shares) * ROW + 4

    sheet.paragraph("Monk tones, lightest first", SMALL, MUTED)
    key = sheet.axes(MARGIN, len(MONK_SWATCHES) * SWATCH, 14)
    key.set(xlim=(0, len(MONK_SWATCHES)), ylim=(0.5, -0.5))
    for index, tone in enumerate(MONK_SWATCHES):
        _swatch(key, index, 0, 1, tone, tone)
    sheet.y += 19


def _swatch(axes: "Axes", start: float, row: int, share: float, tone: str, text: str) -> None:
    colour = f"#{bytes(MONK_SWATCHES[tone]).hex()}"
    axes.barh(row, share, BAND, start, color=colour, ec=MUTED, lw=EDGE, clip_on=False)
    if text:
        label(
            axes,
            start + share / 2,
            row,
            text,
            color=ON_DARK if int(tone) >= FIRST_DARK else ON_LIGHT,
        )
