"""A matplotlib figure that is filled from the top, in points, and grows to fit.

It has no Axes: their ticks and layout passes cost several times what the rest of a chart does.
"""

from collections import defaultdict
from typing import TYPE_CHECKING, Literal

from bafis_metrics.report.charts.fonts import LATIN, latin_font
from bafis_metrics.report.charts.lettering import printable, width, wrap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 504.0  # 7 inches: the text width of a two-column paper
MARGIN = 8.0
SIZE = 8.0
SMALL = 7.0
LEADING = 1.3
INK = "#1B2229"
MUTED = "#56616C"
RULE = "#DDE2E6"

Point = tuple[float, float]


class Sheet:
    def __init__(self) -> None:
        from matplotlib.figure import Figure
        from matplotlib.transforms import Affine2D

        self.y = MARGIN
        self._figure = Figure()
        self._flip = Affine2D().scale(1 / 72, -1 / 72)
        self._place = self._flip + self._figure.dpi_scale_trans
        self._strokes: dict[tuple[str, float, str, int], list[Point]] = defaultdict(list)
        self._dots: dict[tuple[str, str, float, bool], list[Point]] = defaultdict(list)

    def text(
        self,
        at: Point,
        text: str,
        size: float = SIZE,
        colour: str = INK,
        *,
        bold: bool = False,
        align: Literal["left", "center", "right"] = "left",
    ) -> None:
        """One line, centred on the height of `at`."""
        from matplotlib.font_manager import FontProperties

        file = latin_font(bold) if LATIN.issuperset(text) else None
        self._figure.text(
            at[0],
            at[1] + 0.35 * size,
            printable(text),
            transform=self._place,
            font=FontProperties(fname=file, size=size, weight="bold" if bold else "normal"),
            color=colour,
            ha=align,
            parse_math=False,
        )

    def paragraph(
        self, text: str, size: float = SIZE, colour: str = INK, *, bold: bool = False
    ) -> None:
        for line in wrap(text, WIDTH - 2 * MARGIN, size, bold):
            self.text((MARGIN, self.y + size * LEADING / 2), line, size, colour, bold=bold)
            self.y += size * LEADING

    def stroke(
        self,
        start: Point,
        end: Point,
        colour: str = RULE,
        weight: float = 0.6,
        *,
        style: str = "solid",
        layer: int = 1,
    ) -> None:
        gap = (float("nan"), float("nan"))
        self._strokes[colour, weight, style, layer] += [start, end, gap]

    def dot(
        self, at: Point, colour: str, size: float = 4.6, *, shape: str = "o", filled: bool = True
    ) -> None:
        self._dots[colour, shape, size, filled].append(at)

    def key(self, x: float, text: str) -> float:
        """Name a legend's symbol, which the caller draws at `x`; give the next symbol's place."""
        self.text((x + 7, self.y), text, SMALL, MUTED)
        return x + 24 + width(text, SMALL)

    def finish(self) -> "Figure":
        from matplotlib.lines import Line2D

        for (colour, weight, style, layer), points in self._strokes.items():
            line = Line2D(*zip(*points, strict=True), color=colour, lw=weight, zorder=layer)
            line.set(linestyle=style, solid_capstyle="butt", transform=self._place, snap=False)
            self._figure.add_artist(line)
        for (colour, shape, size, filled), points in self._dots.items():
            dots = Line2D(*zip(*points, strict=True), color=colour, ls="none", marker=shape)
            dots.set(ms=size, mew=0.9, mfc=colour if filled else "white", transform=self._place)
            dots.set(zorder=5 if shape == "o" else 4, snap=False)
            self._figure.add_artist(dots)
        height = (self.y + MARGIN) / 72
        self._figure.set_size_inches(WIDTH / 72, height)
        self._flip.translate(0, height)
        return self._figure
