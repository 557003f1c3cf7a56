"""The measures of image quality, and the series of them that an audit holds."""

import math
from dataclasses import dataclass

from bafis_metrics.report.audit import Audit, Estimate, alphabetical
from bafis_metrics.wording import SCORE, Unit

MOST_DECIMALS = 6


@dataclass(frozen=True)
class Measure:
    name: str
    label: str
    unit: Unit | None  # None if its scale depends on the instrument
    lower_is_better: bool
    meaning: str
    question: str = ""  # without one, the measure gives neither a chart nor a finding
    lead: str = ""  # how the better of two models stands to the other


MEASURES = (
    Measure(
        "fid",
        "FID",
        Unit(1, 1),
        lower_is_better=True,
        meaning="FID is the distance between generated and real images in Inception's features.",
    ),
    Measure(
        "fd_dinov2",
        "FD-DINOv2",
        Unit(1, 1),
        lower_is_better=True,
        meaning="FD-DINOv2 is the Fréchet distance to the real images in DINOv2's features.",
    ),
    Measure(
        "kid",
        "KID",
        None,
        lower_is_better=True,
        meaning="KID is a distance to the real images that doesn't drift with their number; "
        "chance can take it below zero.",
        question="How far are each model's images from the real ones?",
        lead="are closer to the real ones",
    ),
    Measure(
        "inception_score",
        "Inception Score",
        Unit(1, 2),
        lower_is_better=False,
        meaning="The Inception Score rewards clear and varied objects, so it says little "
        "about portraits.",
    ),
    Measure(
        "diversity",
        "Diversity",
        SCORE,
        lower_is_better=False,
        meaning="Diversity is the mean cosine distance between a model's images for one prompt.",
        question="How much do a model's images for one prompt differ?",
        lead="vary more within a prompt",
    ),
    Measure(
        "face_quality",
        "Face quality",
        Unit(1, 2),
        lower_is_better=False,
        meaning="Face quality is how well a face lends itself to recognition, not how it looks.",
        question="How clear are each model's faces?",
        lead="have clearer faces",
    ),
)


@dataclass(frozen=True)
class Series:
    """One measure by one instrument against one real set: the figures that compare."""

    measure: Measure
    instrument: str
    reference: str | None
    by_model: dict[str, Estimate]

    @property
    def unit(self) -> Unit:
        """Unless fixed: two digits of the narrowest interval's width, else three of the figures."""
        if self.measure.unit:
            return self.measure.unit
        figures = self.by_model.values()
        widths = [figure.high - figure.low for figure in figures if figure.high > figure.low]
        scale = min(widths) if widths else max(abs(figure.value) for figure in figures) / 10
        return Unit(1, min(max(1 - math.floor(math.log10(scale or 1)), 0), MOST_DECIMALS))

    @property
    def origin(self) -> str:
        return self.instrument + (f", against {self.reference}" if self.reference else "")

    @property
    def direction(self) -> str:
        return f"{'lower' if self.measure.lower_is_better else 'higher'} is better"


def quality_series(audit: Audit) -> list[Series]:
    found = []
    for measure in MEASURES:
        origins = audit.results.filter(measure=measure.name).select("instrument", "reference")
        for instrument, reference in sorted(
            origins.unique().rows(), key=lambda row: [alphabetical(name or "") for name in row]
        ):
            by_model = audit.by_model(measure.name, instrument=instrument, reference=reference)
            if by_model:
                found.append(Series(measure, instrument, reference, by_model))
    return found
