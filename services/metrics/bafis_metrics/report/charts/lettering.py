"""Measuring and wrapping text, so that a chart is laid out without being drawn twice."""

import unicodedata
from functools import cache

from bafis_metrics.report.charts.fonts import whole_font


def printable(text: str) -> str:
    """Control characters would make an SVG file unreadable."""
    return "".join(" " if unicodedata.category(c) in {"Cc", "Cs", "Cn"} else c for c in text)


@cache
def _advance(character: str, bold: bool) -> float:
    from matplotlib.font_manager import get_font

    font = get_font(whole_font(bold))
    if not font.get_char_index(ord(character)):
        return 1.15
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100


def width(text: str, size: float, bold: bool = False) -> float:
    return size * sum(_advance(character, bold) for character in printable(text))


def _fitting(text: str, room: float, size: float, bold: bool) -> int:
    used = 0.0
    for index, character in enumerate(text):
        used += width(character, size, bold)
        if used > room:
            return max(index, 1)
    return len(text)


def wrap(text: str, room: float, size: float, bold: bool = False, most: int = 4) -> list[str]:
    """Past `most` lines the middle goes, since long names often differ only at their ends."""
    rest = " ".join(printable(text).split())
    lines: list[str] = []
    while (fits := _fitting(rest, room, size, bold)) < len(rest):
        if len(lines) == most - 1:
            return [*lines, "…" + rest[-_fitting(rest[::-1], room - size, size, bold) :]]
        gap = max(rest.rfind(" ", 0, fits + 1), *(rest.rfind(mark, 0, fits) for mark in "-_/"))
        cut = gap + 1 if gap >= fits // 3 else fits
        lines.append(rest[:cut].rstrip())
        rest = rest[cut:].lstrip()
    return [*lines, rest]
