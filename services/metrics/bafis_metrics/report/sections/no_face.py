"""Images in which no face was found."""

from functools import partial

from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.grid import Column, Grid, lines
from bafis_metrics.wording import PERCENT


def build(audit: Audit) -> Section | None:
    column = Column(WHOLE, partial(audit.get, "no_face"))
    shares = [
        Column("Images with a face", audit.female_share),
        Column("Bounds on all images", partial(audit.get, "share_bounds", "gender", "female")),
    ]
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
        Grid(audit, "Model", lines(audit, "model"), shares).table(
            "Share of women, with and without the images that show no face",
            PERCENT,
            "A detector may miss one gender more often. The bounds on all images count those "
            "without a face as all men, then as all women.",
        )
        if audit.by_model("share_bounds", "gender", "female")
        else None,
    )
