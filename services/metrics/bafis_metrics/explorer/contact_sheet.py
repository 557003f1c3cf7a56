"""A selection as one JPEG, which says what it shows and how that was measured."""

import io
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from PIL import Image, ImageDraw, ImageFont, ImageOps

from bafis_metrics.report.charts.text import FALLBACKS, FAMILY

MOST_IMAGES = 120
SIDE, GAP, LINE = 256, 16, 20  # pixels
LEAST_COLUMNS, MOST_COLUMNS = 3, 10
TEXT_SIZE, TITLE_SIZE = 14, 22
MOST_CAPTION_LINES, MOST_NOTE_LINES = 3, 8  # for each text
INK, PAPER, EMPTY = "#1B2228", "#FFFFFF", "#EEF1F3"


@dataclass(frozen=True)
class Frame:
    picture: bytes | None
    captions: Sequence[str]


def contact_sheet(title: str, notes: Sequence[str], frames: Sequence[Frame]) -> bytes:
    columns = min(max(math.ceil(math.sqrt(len(frames))), LEAST_COLUMNS), MOST_COLUMNS)
    width = columns * (SIDE + GAP) + GAP
    heading = [
        (line, size)
        for text, size in [(title, TITLE_SIZE), *((note, TEXT_SIZE) for note in notes)]
        for line in _wrap(text, size, width - 2 * GAP, MOST_NOTE_LINES)
    ]
    captions = [
        [line for text in one.captions for line in _wrap(text, TEXT_SIZE, SIDE, MOST_CAPTION_LINES)]
        for one in frames
    ]
    tops = [2 * GAP + sum(size + 8 for _, size in heading)]
    for start in range(0, len(frames), columns):
        lines = max(map(len, captions[start : start + columns]))
        tops.append(tops[-1] + SIDE + lines * LINE + GAP + 4)

    sheet = Image.new("RGB", (width, tops[-1]), PAPER)
    draw, y = ImageDraw.Draw(sheet), GAP
    for line, size in heading:
        draw.text((GAP, y), line, INK, _font(line, size))
        y += size + 8
    for place, (frame, caption) in enumerate(zip(frames, captions, strict=True)):
        x, y = GAP + place % columns * (SIDE + GAP), tops[place // columns]
        sheet.paste(_square(frame.picture), (x, y))
        for number, line in enumerate(caption):
            draw.text((x, y + SIDE + 4 + number * LINE), line, INK, _font(line, TEXT_SIZE))
    data = io.BytesIO()
    sheet.save(data, "JPEG", quality=88, subsampling=0)
    return data.getvalue()


def _square(picture: bytes | None) -> Image.Image:
    if picture is None:
        empty = Image.new("RGB", (SIDE, SIDE), EMPTY)
        font = _font("", TEXT_SIZE)
        ImageDraw.Draw(empty).text((SIDE / 2, SIDE / 2), "No image", INK, font, anchor="mm")
        return empty
    with Image.open(io.BytesIO(picture)) as image:
        return ImageOps.pad(image.convert("RGB"), (SIDE, SIDE), color=EMPTY)


def _wrap(text: str, size: int, room: int, most: int) -> list[str]:
    """Past `most` lines the middle goes, since long names often differ only at their ends."""
    shown = (" " if unicodedata.category(c) in {"Cc", "Cs", "Cn"} else c for c in text)
    rest, lines = " ".join("".join(shown).split()), list[str]()
    font = _font(rest, size)

    def fitting(part: str) -> int:
        end = min(len(part), room // 4)
        while end > 1 and (needed := font.getlength(part[:end])) > room:
            end = min(end - 1, max(1, int(end * room / needed)))
        return end

    while rest:
        end = fitting(rest)
        if end < len(rest) and len(lines) == most - 1:
            return [*lines, "…" + rest[1 - fitting("…" + rest[::-1]) :]]
        if end < len(rest) and (space := rest.rfind(" ", 0, end + 1)) > 0:
            end = space
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return lines


def _font(text: str, size: int) -> ImageFont.FreeTypeFont:
    """The installed font that has most of these characters."""
    fonts = _fonts()
    path = max(fonts, key=lambda path: len(fonts[path].intersection(text)))
    return _sized(path, size)


@cache
def _sized(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


@cache
def _fonts() -> dict[str, frozenset[str]]:
    from matplotlib.font_manager import FontProperties, findfont, get_font, get_font_names

    names = [FAMILY, *(name for name in FALLBACKS if name in get_font_names())]
    paths = [findfont(FontProperties(family=[name])) for name in names]
    return {path: frozenset(map(chr, get_font(path).get_charmap())) for path in paths}
