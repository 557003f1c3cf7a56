"""`bafis demo`."""

from pathlib import Path

import click

from bafis.cli.arena import serve_arena
from bafis.cli.options import LOOPBACK, configure, json_option, port_option
from bafis.cli.terminal import TerminalProgress, print_line


@click.command()
@click.option(
    "--study",
    type=click.Path(file_okay=False, path_type=Path),
    default="bafis-demo",
    show_default=True,
    help="The folder for the simulated study, which is kept apart from real ones.",
)
@click.option("--serve", is_flag=True, help="Then open its arena, to try voting.")
@port_option
@json_option
def demo(study: Path, serve: bool, port: int, as_json: bool) -> None:
    """Audit a simulated study with known bias.

    Needs no network and no weights.
    """
    from bafis import wiring
    from bafis.cli.audit_view import show_audit
    from bafis.demo.run import run_demo

    place, settings = configure(study)
    show_audit(*run_demo(place, wiring.ports(settings), TerminalProgress()), as_json=as_json)
    if not as_json:
        if not serve:
            print_line("To vote in its arena: bafis demo --serve")
        print_line("\nAll of this was simulated. For your own images:\n  bafis audit IMAGES")
    if serve:
        serve_arena(place, settings, None, LOOPBACK, port)
