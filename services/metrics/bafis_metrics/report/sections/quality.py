"""Image quality: the paper's Table 5 and more, with charts where models have intervals."""

from collections.abc import Sequence

from bafis.core.phrases import listing
from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Chart, Paragraph, Section, Table, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.evidence import bounded
from bafis_metrics.report.grid import Column, Grid, lines
from bafis_metrics.report.quality_measures import Series, quality_series
from bafis_metrics.wording import SCORE, file_stems

FRECHET = ("fid", "fd_dinov2")


def build(audit: Audit) -> Section | None:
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
