"""`bafis history`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bafis.cli.options import json_option, open_configured, read_configured, study_option
from bafis.cli.terminal import TerminalProgress, print_json, print_line, print_table

if TYPE_CHECKING:
    from bafis.core.study.stored_audit import StoredAudit
    from bafis_metrics.history.listing import Entry

COLUMNS = ("name", "date (UTC)", "models", "images", "instrument", "women", "deviation", "size")


@click.command()
@click.argument("name", required=False)
@study_option
@click.option("--remove", metavar="NAME", multiple=True, help="Remove this audit. Repeatable.")
@click.option(
    "--keep", metavar="N", type=click.IntRange(1), help="Remove all but the N newest audits."
)
@json_option
def history(
    name: str | None, study: Path, remove: tuple[str, ...], keep: int | None, as_json: bool
) -> None:
    """List the study's audits, show one, or remove old ones.

    With NAME, show that audit's figures, options, instruments and versions. The latest audit
    can't be removed.
    """
    from bafis.core.study.stored_audit import load_audit
    from bafis_metrics.history.listing import read_history

    removing, removed = bool(remove or keep), []
    if removing and name is not None:
        raise click.UsageError("Give NAME to show an audit, or --remove NAME to remove it.")
    with (open_configured if removing else read_configured)(study) as opened:
        if removing:
            from bafis_metrics.history.removing import remove_audits

            progress = TerminalProgress()
            removed = remove_audits(opened, remove, keep, progress)
            progress.note(f"Removed {', '.join(removed) or 'nothing'}.")
        audit = None if name is None else load_audit(opened, name)
        entries = [entry for entry in read_history(opened) if name in (None, entry.name)]
    if as_json:
        details = {"recipe": audit.recipe, "warnings": audit.summary.warnings} if audit else {}
        listed = [entry.document() | details for entry in entries]
        print_json({"schema": 1, "audits": listed} | ({"removed": removed} if removing else {}))
    elif audit:
        _print_audit(entries[0], audit)
    elif entries:
        _print_list(entries)
    else:
        print_line("The study has no audit yet.")


def _print_list(entries: "list[Entry]") -> None:
    from bafis.core.phrases import count, first_few

    rows = [
        [
            entry.name,
            entry.date,
            first_few(entry.listing.models, 2),
            f"{entry.listing.images:,}",
            entry.listing.instrument + ", as the paper counts" * entry.listing.as_paper,
            _span(entry, "share", ".0%"),
            _span(entry, "deviation", ".3f"),
            _size(entry.size),
        ]
        for entry in entries
    ]
    print_table("", COLUMNS, rows)
    print_line(
        f"\n{count(len(entries), 'audit')}, {_size(sum(entry.size for entry in entries))} in all. "
        "Figures are of perceived gender, from the lowest model to the highest; "
        "`bafis history NAME` has each model's, with intervals."
    )
    for caveat in dict.fromkeys(entry.listing.caveat for entry in entries if entry.listing.caveat):
        names = (entry.name for entry in entries if entry.listing.caveat == caveat)
        print_line(f"{first_few(names, 3)}: {caveat}", "yellow")


def _span(entry: "Entry", measure: str, style: str) -> str:
    for series in entry.listing.series:
        if (series.measure, series.attribute) == (measure, "gender") and (
            series.value in (None, "female")
        ):
            estimates = [figure[0] for figure in series.by_model.values()]
            return " to ".join(dict.fromkeys(format(end(estimates), style) for end in (min, max)))
    return ""


def _size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)


def _print_audit(entry: "Entry", audit: "StoredAudit") -> None:
    from bafis.cli.audit_view import show_audit
    from bafis.core.shell import command_line

    listing = entry.listing
    options = command_line(*listing.options or ()) or "the defaults"
    facts = {
        "Date (UTC)": entry.date,
        "Job": entry.job,
        "Models": ", ".join(listing.models),
        "Images": f"{listing.images:,}",
        "Options": "not recorded" if listing.options is None else options,
        "Instruments": ", ".join(
            f"{used.name} {used.digest[:12]}".strip() for used in listing.instruments
        ),
        "Versions": ", ".join(map(" ".join, listing.versions.items())),
        "Size": _size(entry.size),
    }
    print_line(entry.name, "bold")
    for label, fact in facts.items():
        if fact:
            print_line(f"{label + ':':13}{fact}")
    if listing.caveat:
        print_line(listing.caveat, "yellow")
    show_audit(audit, None, as_json=False)
    for warning in audit.summary.warnings:
        TerminalProgress().warn(warning)
