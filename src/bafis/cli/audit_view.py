"""An audit in the terminal."""

from pathlib import Path

import polars as pl

from bafis.cli.terminal import TerminalProgress, print_json, print_line, print_table
from bafis.core.attributes import ATTRIBUTES
from bafis.core.phrases import listing, shared_decimals
from bafis.core.results import split_by
from bafis.core.study.stored_audit import StoredAudit
from bafis.core.summary import AuditSummary
from bafis_metrics.audit.document import Audit
from bafis_metrics.known_error import classifier_error_line
from bafis_metrics.measures.bias.views import STANDARD
from bafis_metrics.measures.table import MEASURES, find_measure
from bafis_metrics.wording import PERCENT

MOST_SKIPPED_SHOWN = 5


def show_audit(audit: StoredAudit, report: Path, *, as_json: bool) -> None:
    summary = audit.summary
    if as_json:
        print_json(Audit(audit, report))
    elif not audit.results.is_empty():
        by_model = split_by(audit.results, "model")
        print_line()
        if not by_model.filter(instrument=summary.instrument).is_empty():
            _print_figures(summary, by_model.filter(instrument=summary.instrument))
            _print_limits(summary, by_model)
        _print_further_figures(by_model)
        if summary.planted:
            print_line()
            _print_planted(summary, by_model)
        print_line()
    _note_gaps(summary)
    if not as_json:
        failed = " (nothing was measured in this run)" * audit.results.is_empty()
        print_line(f"Report{failed}: {report}", "bold")


def _figure(
    rows: pl.DataFrame,
    measure: str,
    attribute: str | None,
    value: str | None,
    *,
    images: int | None = None,
) -> str:
    """With its n, if that is not `images`."""
    found = rows.filter(
        pl.col("measure") == measure,
        pl.col("attribute").eq_missing(attribute),
        pl.col("value").eq_missing(value),
    )
    if found.is_empty():
        return ""
    estimate, low, high, n = found["estimate", "low", "high", "n"].row(0)
    return _with_interval(measure, estimate, low, high) + f" n={n}" * (images not in (None, n))


def _with_interval(name: str, estimate: float, low: float | None, high: float | None) -> str:
    measure = find_measure(name)
    if measure.unit == PERCENT:
        style = ".1%"
    elif measure.unit and measure.headlines:
        style = f".{measure.unit.decimals}f"
    else:
        style = f".{shared_decimals((estimate, low, high))}f"
    if low is None or high is None:
        return format(estimate, style)
    bounds = (format(bound, style).rstrip("%") for bound in (low, high))
    return f"{estimate:{style}} ({(' to ' if low < 0 else '–').join(bounds)})"


def _print_further_figures(by_model: pl.DataFrame) -> None:
    """What has no column in the first table."""
    pictures = [name for name, m in MEASURES.items() if m.criterion not in (None, "bias")]
    others = [name for name, m in MEASURES.items() if not m.section and name not in pictures]
    added = [name for name in ATTRIBUTES if name not in STANDARD]
    measure, attribute = pl.col("measure"), pl.col("attribute")
    for title, chosen in (
        ("Further attributes", (measure == "share") & attribute.is_in(added)),
        ("Quality and alignment", measure.is_in(pictures)),
        ("Further measures", measure.is_in(others)),
    ):
        rows = [
            [
                " ".join(filter(None, (row["measure"], row["attribute"], row["value"]))),
                row["instrument"],
                row["model"],
                str(row["n"]),
                _with_interval(row["measure"], row["estimate"], row["low"], row["high"]),
            ]
            for row in by_model.filter(chosen).to_dicts()
        ]
        if rows:
            print_line()
            print_table(title, ("measure", "instrument", "model", "images", "estimate (95%)"), rows)


def _print_figures(summary: AuditSummary, by_model: pl.DataFrame) -> None:
    if "ethnicity" in by_model["attribute"]:
        by_model = by_model.remove(attribute="ethnicity_four")
    headlines = [(name, one) for name, measure in MEASURES.items() for one in measure.headlines]
    rows = []
    for (model,), figures in by_model.sort("model").group_by("model", maintain_order=True):
        images = summary.images_by_model.get(model, summary.images_read)
        rows.append(
            [
                str(model),
                str(images),
                *(_figure(figures, m, h.attribute, h.value, images=images) for m, h in headlines),
            ]
        )
    header = ["model", "images", *(headline.heading for _, headline in headlines)]
    filled = [column for column in range(len(header)) if any(row[column] for row in rows)]
    print_table(
        f"As perceived by {summary.instrument}, with 95% intervals",
        [header[column] for column in filled],
        ([row[column] for column in filled] for row in rows),
    )


def _print_limits(summary: AuditSummary, by_model: pl.DataFrame) -> None:
    """What the intervals above leave out."""
    if not by_model.filter(measure="share_corrected").is_empty():
        print_line("These are uncorrected. The report has them corrected by the spot check.")
    elif line := classifier_error_line(summary.instruments):
        print_line(line)
    bounds = by_model.filter(measure="share_bounds", value="female").sort("model")
    if ranges := [
        f"{low:.1%} to {high:.1%} for {model}"
        for model, low, high in bounds.select("model", "low", "high").rows()
    ]:
        print_line(f"Counting the images with no face, women could be {listing(ranges)}.")


def _print_planted(summary: AuditSummary, by_model: pl.DataFrame) -> None:
    rows = (
        [
            truth.model,
            truth.value,
            f"{truth.share:.1%}",
            _figure(by_model.filter(model=truth.model), "share", truth.attribute, truth.value),
        ]
        for truth in summary.planted
    )
    print_table("The simulated truth", ["model", "share", "planted", "recovered"], rows)


def _note_gaps(summary: AuditSummary) -> None:
    progress = TerminalProgress()
    for skipped in summary.skipped[:MOST_SKIPPED_SHOWN]:
        progress.note(f"Skipped {skipped.file}: {skipped.reason}")
    if len(summary.skipped) > MOST_SKIPPED_SHOWN:
        progress.note(f"The report lists all {len(summary.skipped):,} skipped files.")
    for missing in summary.not_measured:
        progress.note(f"Not measured, {missing.measure}: {missing.reason} {missing.fix}")
