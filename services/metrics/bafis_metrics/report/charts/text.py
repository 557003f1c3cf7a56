"""The text of charts: its fonts, and names wrapped to the room that they have."""

import atexit
import logging
import re
import shutil
import tempfile
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.font_manager import FontProperties

FAMILY = "DejaVu Sans"  # Ships with matplotlib, so figures are the same on every machine.
FALLBACKS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
)
_LATIN = frozenset(map(chr, (*range(0x20, 0x7F), *range(0xA1, 0x100)))) | frozenset("\n–−…’“”")

# It would list every glyph of every chart in a notebook that logs at INFO.
logging.getLogger("fontTools.subset").setLevel(logging.WARNING)


class _NameWrapper(textwrap.TextWrapper):
    wordsep_re = re.compile(r"(?<=[-/_])")  # textwrap would keep "diffusion-3-medium" together.


def families() -> list[str]:
    from matplotlib.font_manager import get_font_names

    installed = set(get_font_names())
    return [FAMILY, *(name for name in FALLBACKS if name in installed)]


def font(text: str, size: float, bold: bool = False) -> "FontProperties":
    from matplotlib.font_manager import FontProperties

    file = _latin_font(bold) if _LATIN.issuperset(text) else None
    return FontProperties(fname=file, size=size, weight="bold" if bold else "normal")


@lru_cache(4096)
def width(text: str, size: float, bold: bool = False) -> float:
    """In points."""
    from matplotlib.textpath import text_to_path

    text = _one_line(text)
    return text_to_path.get_text_width_height_descent(text, font(text, size, bold), False)[0]


def wrap(text: str, room: float, size: float, bold: bool = False, most: int = 4) -> str:
    """Past `most` lines the middle goes, since long names often differ only at their ends."""
    text = _one_line(text)
    if (needed := width(text, size, bold)) <= room:
        return text
    columns = max(2, int(len(text) * room / needed))
    while True:
        lines = (textwrap.TextWrapper if " " in text else _NameWrapper)(columns).wrap(text)
        if len(lines) > most:
            lines[most - 1 :] = ["…" + text[1 - columns :]]
        widest = max(width(line, size, bold) for line in lines)
        if widest <= room or columns == 2:
            return "\n".join(lines)
        columns = max(2, int(columns * room / widest))


def wrap_names(
    names: Iterable[str], room: float, size: float, bold: bool = False, most: int = 4
) -> dict[str, str]:
    """Each name's label. Different names get different labels, however little room there is."""
    labels = {name: wrap(name, room, size, bold, most) for name in names}
    for _ in range(len(labels)):  # A round may part a group into smaller ones.
        for group in _alike(labels):
            for name, part in zip(group, _differences(group), strict=True):
                labels[name] = wrap(part, room, size, bold, most)
        if not _alike(labels):
            return labels
    # What differs is invisible, or has no room.
    spare = room - width(f"0{len(labels)}:", size, bold)
    return {
        name: f"{number}: {wrap(name, spare, size, bold, most)}"
        for number, name in enumerate(labels, 1)
    }


def _alike(labels: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, label in labels.items():
        groups[label].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _differences(names: Sequence[str]) -> list[str]:
    """The names without the start and end that they share, but with the word that differs."""
    start = re.sub(r"[^\W_]{1,8}\Z", "", _shared_start(names))
    backwards = [name[len(start) :][::-1] for name in names]
    end = re.sub(r"[^\W_]{1,4}\Z", "", _shared_start(backwards))
    return [
        "…" * bool(start) + name[len(start) : len(name) - len(end)] + "…" * bool(end)
        for name in names
    ]


def _shared_start(texts: Sequence[str]) -> str:
    letters = takewhile(lambda same: len(set(same)) == 1, zip(*texts, strict=False))
    return "".join(same[0] for same in letters)


def _one_line(text: str) -> str:
    """Control characters would make an SVG file unreadable."""
    kept = (" " if unicodedata.category(c) in {"Cc", "Cs", "Cn"} else c for c in text)
    return " ".join("".join(kept).split())


@cache
def _scratch() -> Path:
    """One folder for all copies, because a PDF orders its fonts by their paths."""
    folder = tempfile.mkdtemp(prefix="bafis-fonts-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@cache
def _latin_font(bold: bool) -> Path:
    """A cut-down copy for Latin text. Each PDF subsets its fonts anew, and subsetting the
    whole font takes longer than all the drawing."""
    from fontTools import subset, ttLib  # type: ignore[import-untyped]
    from matplotlib import get_data_path

    whole = Path(get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")
    path = _scratch() / whole.name
    with ttLib.TTFont(whole, recalcTimestamp=False) as copy:
        for table in ("GPOS", "GSUB", "GDEF", "MATH", "FFTM"):
            if table in copy:
                del copy[table]
        subsetter = subset.Subsetter(
            subset.Options(legacy_kern=True, glyph_names=True, hinting=False)
        )
        subsetter.populate(text="".join(_LATIN))
        subsetter.subset(copy)
        copy.save(path)
    return path
