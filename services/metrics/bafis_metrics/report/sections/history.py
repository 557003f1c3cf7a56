"""The headline figures over a study's audits, and over a model's releases."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby, pairwise

from bafis.core.phrases import first_few
from bafis_metrics.history.listing import Entry, Figure, Listing, Series
from bafis_metrics.measures.table import find_measure
from bafis_metrics.report.blocks import LONG, MOST_LISTED, Cell, Chart, Row, Section, Table, section
from bafis_metrics.report.charts.trend import Panel, Point, draw_trend
from bafis_metrics.report.results import AuditResults, count_range
from bafis_metrics.wording import SCORE, Unit, capitalised

MOST_AUDITS = 100
MOST_MODELS = 6
MOST_PANELS = 6
SPREAD = 0.4  # of a step, over which an audit's models stand side by side
VERSION = re.compile(r"(\d{1,18})(k(?![a-z]))?", re.IGNORECASE)
NUMBERS = re.compile(r"#(?:[._-]#)*")
NO_TEST = "Overlapping intervals do not rule out a change. The command bafis compare tests one."


def history_section(audit: AuditResults, history: Sequence[Entry]) -> Section | None:
    """The last of the `history` is this audit."""
    if not history:
        return None
    charts = _over_releases(audit, history[-1].listing), _over_audits(audit, history)
    return section("history", "Over time", NO_TEST, *charts)


def releases(models: Sequence[str]) -> list[list[str]]:
    """Models whose names differ only in numbers, in the order of those: v1.9, v1.10, v2."""
    families = defaultdict(list)
    for model in models:
        families[NUMBERS.sub("#", VERSION.sub("#", model))].append(model)

    def version(model: str) -> list[int]:
        return [int(digits) * (1000 if k else 1) for digits, k in VERSION.findall(model)]

    return [sorted(family, key=version) for family in families.values() if len(family) > 1]


def _over_releases(audit: AuditResults, listing: Listing) -> Chart | None:
    measured = {model for one in listing.series for model in one.by_model}
    families = releases([model for model in listing.models if model in measured])
    models = [model for family in families for model in family]
    shown = [one for one in listing.series if one.by_model.keys() & {*models}][:MOST_PANELS]
    if not shown:
        return None
    panels = []
    for one in shown:
        runs = (
            [
                _point(models.index(model), one.by_model[model], audit.colour(model))
                for model in family
                if model in one.by_model
            ]
            for family in families
        )
        panels.append(_panel(audit, one, [run for run in runs if run]))
    source = _source(shown, models, listing)
    rows = [Row([Cell(model), *(_cell(one, model) for one in shown)]) for model in models]
    columns = ["Release", *(panel.title for panel in panels)]
    return Chart(
        "releases",
        "How do the figures change from release to release?",
        "Models whose names differ only in numbers are taken as releases, in the order of those "
        "numbers. All figures are from this audit.",
        source,
        partial(draw_trend, steps=models, panels=panels, colours={}),
        Table("Figures by release", columns, rows, source=source, caveat=listing.caveat),
        listing.caveat,
    )


def _over_audits(audit: AuditResults, history: Sequence[Entry]) -> Chart | None:
    entries = history[-MOST_AUDITS:]
    # By what they measure; then by the audit's place.
    every: dict[tuple[str | None, ...], dict[int, Series]] = defaultdict(dict)
    for place, entry in reversed(list(enumerate(entries))):
        for one in entry.listing.series:
            every[one.heading, one.measure, one.attribute][place] = one
    repeated = [dict(sorted(found.items())) for found in every.values() if len(found) > 1]
    changed = [
        any(a.by_model != b.by_model for a, b in pairwise(found.values())) for found in repeated
    ]
    if not any(changed):
        return None
    left = max(0, MOST_PANELS - sum(changed))  # for figures that stayed the same
    shown = [
        found
        for index, found in enumerate(repeated)
        if changed[index] or changed[:index].count(False) < left
    ][:MOST_PANELS]
    series = [one for found in shown for one in found.values()]
    measured = {model for one in series for model in one.by_model}
    came = dict.fromkeys(m for entry in entries for m in entry.listing.models if m in measured)
    models = list(came)[-MOST_MODELS:]
    panels = [panel for found in shown if (panel := _audit_panel(audit, found, models)).runs]
    notes = [
        "A line joins a model's figures only while the instrument and the way of counting stay "
        "the same. Audits of one study share images, so their figures are not independent.",
        *[f"The last {len(entries)} audits are shown."] * (len(history) > len(entries)),
        *[f"The chart has the {len(models)} newest models."] * (len(came) > len(models)),
    ]
    source = _source(series, list(came))
    caveat = " ".join(dict.fromkeys(filter(None, (entry.listing.caveat for entry in entries))))
    rows = _audit_rows(entries, shown)
    headings = [capitalised(next(iter(found.values())).heading) for found in shown]
    table = Table(
        "Figures by audit, the newest first",
        ["Audit", "Model", "Measured by", *headings],
        rows[:MOST_LISTED],
        text_columns=3,
        note="A model is listed where it is new or its figures changed."
        + f" The first {MOST_LISTED} of {len(rows):,} rows are listed." * (len(rows) > MOST_LISTED),
        source=source,
        sortable=len(rows) > LONG,
        caveat=caveat,
        alphabetical=False,
    )
    steps, colours = [entry.name for entry in entries], {m: audit.colour(m) for m in models}
    draw = partial(draw_trend, steps=steps, panels=panels, colours=colours)
    title = "How have the figures changed from audit to audit?"
    return Chart("history", title, " ".join(notes), source, draw, table, caveat)


def _audit_panel(audit: AuditResults, found: dict[int, Series], models: Sequence[str]) -> Panel:
    runs = []
    for _, places in groupby(found, lambda place: found[place].method):
        alike = {place: found[place].by_model for place in places}
        for index, model in enumerate(models):
            shift = SPREAD * ((index + 0.5) / len(models) - 0.5)
            run = [
                _point(place + shift, figures[model], audit.colour(model))
                for place, figures in alike.items()
                if model in figures
            ]
            runs += [run] * bool(run)
    breaks = [b - 0.5 for a, b in pairwise(found) if found[a].method != found[b].method]
    return _panel(audit, found[max(found)], runs, breaks)


def _audit_rows(entries: Sequence[Entry], shown: Sequence[dict[int, Series]]) -> list[Row]:
    rows: list[Row] = []
    before: dict[str, list[Cell]] = {}
    for place, entry in enumerate(entries):
        listing, own = entry.listing, []
        series = [found.get(place) for found in shown]
        instruments = ", ".join(dict.fromkeys(one.instrument for one in series if one))
        counting = ["counted as in the paper"] * listing.as_paper
        counting += ["for occupations like these"] * listing.generalise
        for model in listing.models:
            figures = [_cell(one, model) for one in series]
            cells = [Cell(model), Cell(instruments, ", ".join(counting)), *figures]
            if cells != before.get(model) and any(cell.order is not None for cell in figures):
                # This audit's own date would make each report differ from the last.
                date = entry.created[:10] if entry.created and entry is not entries[-1] else ""
                own.append(Row([Cell(entry.name, date), *cells]))
                before[model] = cells
        rows = own + rows
    return rows


def _panel(
    audit: AuditResults,
    series: Series,
    runs: Sequence[Sequence[Point]],
    breaks: Sequence[float] = (),
) -> Panel:
    target, own = None, audit.attributes.keys() - {"ethnicity"}
    # Ethnicity's even share depends on the number of classes, which audits need not share.
    if series.attribute and series.value and series.attribute in own:
        target = audit.target(series.attribute, series.value)
    return Panel(capitalised(series.heading), _unit(series), runs, target, breaks)


def _unit(series: Series) -> Unit:
    return find_measure(series.measure).unit or SCORE


def _point(place: float, figure: Figure, colour: str) -> Point:
    value, low, high, _ = figure
    return Point(place, value, *_bounds(low, high), colour)


def _bounds(low: float | None, high: float | None) -> tuple[float, float]:
    return (math.nan, math.nan) if low is None or high is None else (low, high)


def _cell(series: Series | None, model: str) -> Cell:
    if series is None or model not in series.by_model:
        return Cell("–")
    unit, (value, low, high, n) = _unit(series), series.by_model[model]
    return Cell(unit.number(value), f"{unit.interval(*_bounds(low, high))}\nn = {n:,}", value)


def _source(series: Sequence[Series], models: Sequence[str], only: Listing | None = None) -> str:
    instruments = first_few(dict.fromkeys(one.instrument for one in series), 4)
    sizes = [one.by_model[m][3] for one in series for m in models if m in one.by_model]
    said = f"Instrument: {instruments}. n = {count_range(sizes, 'image')} per estimate."
    if only is None:
        return f"{said} 95% intervals."
    question = "occupations like these" if only.generalise else "these prompts"
    counting = " Counted as in the BAFIS paper." * only.as_paper
    return f"{said} 95% intervals, for {question}.{counting}"
