"""`bafis view`."""

from pathlib import Path

import click

from bafis.cli.options import LOOPBACK, audit_option, configure, port_option, study_option
from bafis.cli.terminal import TerminalProgress


@click.command()
@study_option
@audit_option
@port_option
# No BAFIS_HOST here: a setting meant for the public arena must not expose a page with no login.
@click.option(
    "--host", default=LOOPBACK, show_default=True, help="0.0.0.0 admits anyone who can reach it."
)
def view(study: Path, audit: str | None, port: int, host: str) -> None:
    """Browse the images behind every number.

    Serves a page that filters an audit's images by any factor or label, gives the shares of what
    is selected, and lets you exclude an image. It edits no labels.
    """
    from bafis_metrics.explorer.run import run_explorer

    place, _ = configure(study)
    run_explorer(place, audit, host, port, TerminalProgress())
