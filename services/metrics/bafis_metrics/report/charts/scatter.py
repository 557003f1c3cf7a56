"""Estimated shares against known ones, in a square panel for each model."""

from collections.abc import Sequence
from dataclasses import dataclass

from bafis_metrics.report.charts.lettering import wrap
from bafis_metrics.report.charts.sheet import LEADING, MARGIN, MUTED, SIZE, SMALL, WIDTH, Sheet
from bafis_metrics.wording import PERCENT

GUTTER = 26.0  # for the upright scale
GAP = 14.0


@dataclass(frozen=True)
class Cloud:
    label: str
    colour: str
    points: Sequence[tuple[float, float, float, float]]  # known share, estimate, low, high


def draw_scatter(
    sheet: Sheet, clouds: Sequence[Cloud], label: str, dot: str, diagonal: str
) -> None:
    sheet.paragraph(label, colour=MUTED)
    sheet.y += 8
    across = {1: 2, 2: 2, 3: 3, 5: 3, 6: 3, 9: 3}.get(len(clouds), 4)
    step = (WIDTH - 2 * MARGIN) / across
    side = step - GUTTER - GAP
    for first in range(0, len(clouds), across):
        band = clouds[first : first + across]
        names = [wrap(cloud.label, side + GAP, SIZE, bold=True, most=3) for cloud in band]
        sheet.y += max(map(len, names)) * SIZE * LEADING + 5
        for index, (cloud, name) in enumerate(zip(band, names, strict=True)):
            left = MARGIN + GUTTER + index * step
            for up, line in enumerate(reversed(name)):
                sheet.text((left, sheet.y - 5 - (up + 0.5) * SIZE * LEADING), line, bold=True)
            _panel(sheet, cloud, left, side)
        sheet.y += side + 24
    x, y = MARGIN + 3, sheet.y
    sheet.stroke((x, y - 5), (x, y + 5), "#B9C0C7")
    sheet.dot((x, y), MUTED, 1.8)
    x = sheet.key(x, dot)
    sheet.stroke((x - 5, y + 4), (x + 3, y - 4), MUTED, 0.8, style="dashed")
    sheet.key(x, diagonal)
    sheet.y += 9


def _panel(sheet: Sheet, cloud: Cloud, left: float, side: float) -> None:
    def at(across: float, up: float) -> tuple[float, float]:
        return left + across * side, sheet.y + (1 - up) * side

    for tick in (0, 0.5, 1):
        sheet.stroke(at(tick, 0), at(tick, 1))
        sheet.stroke(at(0, tick), at(1, tick))
        sheet.text(at(tick, -8 / side), PERCENT.tick(tick), SMALL, MUTED, align="center")
        sheet.text(at(-4 / side, tick), PERCENT.tick(tick), SMALL, MUTED, align="right")
    sheet.stroke(at(0, 0), at(1, 1), MUTED, 0.8, style="dashed", layer=3)
    for known, value, low, high in cloud.points:
        sheet.stroke(at(known, low), at(known, high), f"{cloud.colour}30", 0.5, layer=2)
        sheet.dot(at(known, value), cloud.colour, 1.8)
