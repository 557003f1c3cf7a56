"""Most of a chart is short labels, which matplotlib would measure again for each file."""

from typing import cast

from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text

from bafis_metrics.report.charts.text import width

SHIFTS = {"left": 0.0, "center": 0.5, "right": 1.0}
MIDDLE = 0.27  # from the baseline to the middle of a line, in font sizes


class QuickText(Text):
    """Centred on its height. One line in our own font is placed by its cached width."""

    def draw(self, renderer: RendererBase) -> None:
        text, font = self.get_text(), self.get_fontproperties()
        if font.get_file() is None or "\n" in text:
            super().draw(renderer)
            return
        size, scale = font.get_size_in_points(), cast("float", renderer.points_to_pixels(1))
        x, y = self.get_transform().transform(self.get_position())
        x -= scale * width(text, size) * SHIFTS[self.get_horizontalalignment()]
        y -= scale * size * MIDDLE
        if renderer.flipy():
            y = renderer.get_canvas_width_height()[1] - y
        pen = renderer.new_gc()
        pen.set_foreground(self.get_color())
        renderer.draw_text(pen, x, y, text, font, 0, mtext=self)
        pen.restore()
