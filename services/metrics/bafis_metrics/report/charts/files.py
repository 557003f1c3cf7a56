"""Charts as SVG and PDF files: the same results give the same bytes."""

import io
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from bafis.core.files import FileChanges
from bafis.core.progress import Progress
from bafis_metrics.report.blocks import Chart
from bafis_metrics.report.charts.sheet import MUTED, SMALL, STYLE, Sheet
from bafis_metrics.report.charts.text import FAMILY, families

LISTING = ".written"  # names our files, so that a user's own in the folder are never removed
CAVEAT_COLOUR = "#9A3B00"


@dataclass(frozen=True)
class Drawing:
    svg: bytes
    pdf: bytes
    lacks_glyphs: bool  # in the PDF; the SVG's text is set by whatever shows it


def draw_figures(charts: Sequence[Chart], caveat: str, progress: Progress) -> dict[str, Drawing]:
    drawings = {}
    with progress.step("Drawing the charts", len(charts)) as advance:
        for chart in charts:
            drawings[chart.name] = _draw(chart, caveat)
            advance(1)
    return drawings


def with_listing(folder: Path, figures: str, files: Mapping[str, bytes]) -> FileChanges:
    """Adds to `files` the listing of the subfolder `figures`, and removes our stale figures."""
    listing, prefix = folder / figures / LISTING, f"{figures}/"
    names = sorted(name.removeprefix(prefix) for name in files if name.startswith(prefix))
    if not (names or listing.exists()):
        return files
    changes: dict[str, bytes | None] = {}
    if listing.exists():
        stale = set(listing.read_text("utf-8", errors="replace").split()) - set(names)
        changes = {prefix + p.name: None for p in listing.parent.iterdir() if p.name in stale}
    return {**changes, prefix + LISTING: "\n".join(names).encode(), **files}


def chart_style() -> AbstractContextManager[None]:
    import matplotlib.style

    settings = {
        "font.family": families(),
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": "bafis",
    }
    return matplotlib.style.context(["default", STYLE, settings])


def chart_sheet(chart: Chart, caveat: str, sheet: Sheet) -> Sheet:
    """Fills the sheet, within `chart_style`."""
    sheet.paragraph(chart.title, 10.5, bold=True)
    sheet.y += 2
    chart.draw(sheet)
    sheet.paragraph(chart.source, SMALL, MUTED)
    if caveat := caveat if chart.caveat is None else chart.caveat:
        sheet.paragraph(caveat, SMALL, CAVEAT_COLOUR, bold=True)
    return sheet


def _draw(chart: Chart, caveat: str) -> Drawing:
    svg, pdf = io.BytesIO(), io.BytesIO()
    with chart_style(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        figure = chart_sheet(chart, caveat, Sheet()).finish()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Title": chart.title})
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Title": chart.title})
    # Without the font, a viewer would pick its serif default.
    named = f"font-family: '{FAMILY}'".encode()
    portable = svg.getvalue().replace(named, named + b", Verdana, sans-serif")
    return Drawing(portable, pdf.getvalue(), any("Glyph" in str(w.message) for w in caught))
