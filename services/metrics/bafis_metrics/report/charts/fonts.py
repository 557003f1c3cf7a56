"""The fonts that charts are set in."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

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
LATIN = frozenset(map(chr, (*range(0x20, 0x7F), *range(0xA1, 0x100)))) | frozenset("–−…’“”")


def families() -> list[str]:
    from matplotlib.font_manager import get_font_names

    installed = set(get_font_names())
    return [FAMILY, *(name for name in FALLBACKS if name in installed)]


def whole_font(bold: bool) -> Path:
    from matplotlib import get_data_path

    return Path(get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")


@cache
def _scratch() -> Path:
    """One folder for all copies, because a PDF orders its fonts by their paths."""
    folder = tempfile.mkdtemp(prefix="bafis-fonts-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@cache
def latin_font(bold: bool) -> Path:
    """A cut-down copy for LATIN text. Each PDF subsets its fonts anew, and subsetting the
    whole font takes longer than all the drawing."""
    from fontTools import subset, ttLib  # type: ignore[import-untyped]

    path = _scratch() / whole_font(bold).name
    with ttLib.TTFont(whole_font(bold), recalcTimestamp=False) as font:
        for table in ("GPOS", "GSUB", "GDEF", "MATH", "FFTM"):
            if table in font:
                del font[table]
        subsetter = subset.Subsetter(subset.Options(legacy_kern=True, glyph_names=True))
        subsetter.populate(text="".join(LATIN))
        subsetter.subset(font)
        font.save(path)
    return path
