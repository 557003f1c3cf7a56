"""Image quality: the paper's Table 5 and more, with charts where models have intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bafis.core.phrases import listing
from bafis_metrics.report.audit import Audit, Estimate, alphabetical
from bafis_metrics.report.blocks import Chart, Paragraph, Section, Table, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.evidence import NO_INTERVAL, apart, bounded, figure, named
from bafis_metrics.report.grid import Column, Grid, lines
from bafis_metrics.wording import SCORE, Unit, file_stems

MOST_DECIMALS = 6

FRECHET = ("fid", "fd_dinov2")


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


def quality_section(audit: Audit) -> Section | None:
    series = quality_series(audit)
    charted = {
        f"{one.measure.name} {one.origin}": one
        for one in series
        if one.measure.question and len(bounded(one.by_model)) > 1
    }
    stems = file_stems(list(charted), "figure")
    return section(
        "quality",
        "Image quality",
        " ".join(dict.fromkeys(one.measure.meaning for one in series)),
        _cautions(series),
        _table(audit, series),
        *(_chart(audit, charted[name], stem) for stem, name in stems.items()),
    )


def _cautions(series: Sequence[Series]) -> Paragraph | None:
    cautions = []
    if real := sorted({one.reference for one in series if one.reference}):
        cautions.append(
            f"The real images are {listing(real)}. A distance measures likeness to them, their "
            "framing and their people included, and not beauty."
        )
    if names := [*dict.fromkeys(s.measure.label for s in series if s.measure.name in FRECHET)]:
        cautions.append(
            f"There is no interval for {' or '.join(names)}: a Fréchet distance comes out higher "
            "the fewer images there are, so a resampled interval would miss its own estimate. "
            "Models are therefore measured on equally many images, the figures compare only at "
            "the same n, and no finding rests on them."
        )
    return Paragraph(" ".join(cautions)) if cautions else None


def _column(series: Series, label: str, note: str = "") -> Column:
    return Column(label, lambda model: series.by_model.get(model), unit=series.unit, note=note)


def _grid(audit: Audit, columns: Sequence[Column]) -> Grid:
    return Grid(audit, "Model", lines(audit, "model", languages=False), columns)


def _table(audit: Audit, series: Sequence[Series]) -> Table | None:
    columns = [_column(one, one.measure.label, f"{one.direction}\n{one.origin}") for one in series]
    return _grid(audit, columns).table(
        "Image quality by model",
        SCORE,
        "After Table 5 of the BAFIS paper. Compare only within a column.",
    )


def _chart(audit: Audit, series: Series, stem: str) -> Chart | None:
    measure = series.measure
    label = f"{measure.label} ({series.origin}); {series.direction}"
    # Zero means something only for a distance to real images.
    axis = Axis(label, series.unit, span=(0,) if series.reference else ())
    grid = _grid(audit, [_column(series, WHOLE)])
    return grid.chart(f"quality-{stem}", measure.question, axis, measure.meaning)


def quality_findings(audit: Audit) -> list[str]:
    series = quality_series(audit)
    found = [sentence for one in series if one.measure.lead and (sentence := _finding(one))]
    return found or [NO_INTERVAL.format("image quality")] * bool(series)


def _finding(series: Series) -> str | None:
    measure, scores = series.measure, bounded(series.by_model)
    subject = f"{measure.label} ({series.origin})"
    if pair := apart(scores):
        best_first = reversed(pair) if measure.lower_is_better else pair
        better, worse = (named(model, scores[model], series.unit) for model in best_first)
        return f"{subject}: the images of {better} {measure.lead} than those of {worse}."
    if len(scores) > 1:
        whose = "the models'" if len(scores) == len(series.by_model) else "the available"
        return f"{subject}: {whose} intervals overlap, so no difference is claimed."
    for model, score in scores.items():
        return f"{subject}: {figure(score, series.unit)} for {model}; {series.direction}."
    return None
