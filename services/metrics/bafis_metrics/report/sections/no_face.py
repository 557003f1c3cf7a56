"""Images in which no face was found."""

from functools import partial

from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.grid import Column, Grid, lines
from bafis_metrics.report.wording import PERCENT


def build(audit: Audit) -> Section | None:
    column = Column(WHOLE, partial(audit.get, "no_face"))
    return section(
        "no-face",
        "Images without a face",
        "An image with no usable face gets no label and counts towards no share. Where there "
        "are many, the shares describe only the rest.",
        Grid(audit, "Model", lines(audit, "model"), [column]).chart(
            "no-face",
            "How often was no face found?",
            Axis("Share of images with no usable face", PERCENT, (0, 0.1)),
        ),
    )
