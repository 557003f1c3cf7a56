"""Image quality (the paper's Table 5 and more), and the measures that have no section."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from bafis.core.phrases import listing
from bafis.core.results import split_by
from bafis_metrics.measures.measure import Measure
from bafis_metrics.measures.table import MEASURES
from bafis_metrics.report.blocks import Chart, Paragraph, Section, Table, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.evidence import NO_INTERVAL, bounded, by_seed, figure, gaps
from bafis_metrics.report.grid import Column, model_grid
from bafis_metrics.report.results import AuditResults, Estimate, alphabetical
from bafis_metrics.wording import SCORE, Unit, capitalised, file_stems

MOST_DECIMALS = 6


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
    def label(self) -> str:
        return capitalised(self.measure.title)

    @property
    def direction(self) -> str:
        return f"{self.measure.better or 'neither higher nor lower'} is better"


def _series(audit: AuditResults, measures: Iterable[Measure]) -> list[Series]:
    found = []
    for measure in measures:
        origins = audit.results.filter(measure=measure.name).select("instrument", "reference")
        for instrument, reference in sorted(
            origins.unique().rows(), key=lambda row: [alphabetical(name or "") for name in row]
        ):
            by_model = audit.by_model(measure.name, instrument=instrument, reference=reference)
            if by_model:
                found.append(Series(measure, instrument, reference, by_model))
    return found


def _shown_in(section: str) -> list[Measure]:
    return [measure for measure in MEASURES.values() if measure.section == section]


def quality_section(audit: AuditResults) -> Section | None:
    series = _series(audit, _shown_in("quality"))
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
    for reason in dict.fromkeys(filter(None, (one.measure.no_interval for one in series))):
        names = dict.fromkeys(one.label for one in series if one.measure.no_interval == reason)
        cautions.append(f"There is no interval for {' or '.join(names)}: {reason}")
    return Paragraph(" ".join(cautions)) if cautions else None


def _column(series: Series, label: str, note: str = "") -> Column:
    return Column(label, lambda model: series.by_model.get(model), unit=series.unit, note=note)


def _table(audit: AuditResults, series: Sequence[Series]) -> Table | None:
    columns = [_column(one, one.label, f"{one.direction}\n{one.origin}") for one in series]
    return model_grid(audit, columns, languages=False).table(
        "Image quality by model",
        SCORE,
        "After Table 5 of the BAFIS paper. Compare only within a column.",
    )


def _chart(audit: AuditResults, series: Series, stem: str) -> Chart | None:
    measure = series.measure
    label = f"{series.label} ({series.origin}); {series.direction}"
    # Zero means something only for a distance to real images.
    axis = Axis(label, series.unit, span=(0,) if series.reference else ())
    grid = model_grid(audit, [_column(series, WHOLE)], languages=False)
    return grid.chart(f"quality-{stem}", measure.question, axis, measure.meaning)


def quality_findings(audit: AuditResults) -> list[str]:
    series = _series(audit, _shown_in("quality"))
    found = [said for one in series if one.measure.lead and (said := _finding(audit, one))]
    return found or [NO_INTERVAL.format("image quality")] * bool(series)


def _finding(audit: AuditResults, series: Series) -> str | None:
    measure, scores = series.measure, bounded(series.by_model)
    subject = f"{series.label} ({series.origin})"
    tested = gaps(audit, "model", measure.name, instrument=series.instrument)
    # A distance to real images is of a model's whole set.
    shared = "" if series.reference else "on the prompts that they share, "
    if tested and (first := tested[0]).clear:
        pair = (first.higher, first.lower)
        better, worse = reversed(pair) if measure.better == "lower" else pair
        return (
            f"{subject}: {shared}the images of {better} {measure.lead} than those of {worse}, "
            f"by {figure(first.size, series.unit)}{by_seed(first)}."
        )
    if tested:
        return f"{subject}: {shared}no two models clearly differ{by_seed(*tested)}."
    if len(scores) > 1:
        return f"{subject}: no two models were tested as a pair, so no difference is claimed."
    for model, score in scores.items():
        return f"{subject}: {figure(score, series.unit)} for {model}; {series.direction}."
    return None


def plain_sections(audit: AuditResults) -> Iterator[Section | None]:
    """A section for each measure that has none written for it."""
    for measure in _shown_in(""):
        rows = split_by(audit.results, "model").filter(measure=measure.name)
        kinds = rows.select("attribute", "value", "instrument", "reference").unique()
        panels = {", ".join(filter(None, kind)): kind for kind in kinds.sort(kinds.columns).rows()}
        columns = [
            Column(name, partial(audit.get, measure.name, a, v, instrument=i, reference=r))
            for name, (a, v, i, r) in panels.items()
        ]
        title = capitalised(measure.title)
        label = f"{title}; {measure.better} is better" if measure.better else title
        (stem,) = file_stems([f"measure {measure.name}"], "")
        axis = Axis(label, measure.unit or SCORE, span=(0,) if measure.is_share else ())
        question = measure.question or f"What is each model's {measure.title}?"
        chart = model_grid(audit, columns).chart(stem, question, axis)
        yield section(stem, title, measure.meaning, chart)
