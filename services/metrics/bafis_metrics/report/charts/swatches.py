"""Shares of the Monk tones as one band for each model, in the scale's own colours."""

from collections.abc import Mapping

from bafis.core.attributes import MONK_SWATCHES
from bafis_metrics.report.charts.dots import WIDEST_LABEL
from bafis_metrics.report.charts.lettering import width, wrap
from bafis_metrics.report.charts.sheet import INK, LEADING, MARGIN, MUTED, SIZE, SMALL, WIDTH, Sheet
from bafis_metrics.wording import WHOLE_PERCENT

HEIGHT = 18.0
GAP = 6.0
EDGE = 0.3  # the lightest swatches differ little from each other and from paper
SWATCH = 20.0
FIRST_DARK = 6


def draw_swatches(sheet: Sheet, shares: Mapping[str, Mapping[str, float]]) -> None:
    """`shares` gives each model's, by tone."""
    gutter = min(max(width(model, SIZE) for model in shares) + 1, WIDEST_LABEL)
    left = MARGIN + gutter + 10
    sheet.y += 8
    for model, tones in shares.items():
        y, x = sheet.y + HEIGHT / 2, left
        lines = wrap(model, gutter, SIZE, most=2)
        for index, line in enumerate(lines):
            sheet.text((MARGIN, y + (index - (len(lines) - 1) / 2) * SIZE * LEADING), line)
        for tone, share in tones.items():
            length = share * (WIDTH - MARGIN - left)
            labels = (f"{tone}: {WHOLE_PERCENT.number(share)}", tone)
            label = next((text for text in labels if width(text, SMALL) + 3 < length), "")
            if share:
                _swatch(sheet, (x, y), (length, HEIGHT), tone, label)
            x += length
        sheet.y += HEIGHT + GAP
    sheet.y += 8
    x = sheet.key(MARGIN - 7, "Monk tones, lightest first") - 10
    for index, tone in enumerate(MONK_SWATCHES):
        _swatch(sheet, (x + index * SWATCH, sheet.y), (SWATCH, 11), tone, tone)
    sheet.y += 12


def _swatch(
    sheet: Sheet, at: tuple[float, float], size: tuple[float, float], tone: str, label: str
) -> None:
    (x, y), (length, height) = at, size
    sheet.stroke((x - EDGE, y), (x + length + EDGE, y), MUTED, height + 2 * EDGE, layer=0)
    if length > 2 * EDGE:
        colour = f"#{bytes(MONK_SWATCHES[tone]).hex()}"
        sheet.stroke((x + EDGE, y), (x + length - EDGE, y), colour, height - 2 * EDGE)
    if label:
        ink = "white" if int(tone) >= FIRST_DARK else INK
        sheet.text((x + length / 2, y), label, SMALL, ink, align="center")
