"""`bafis arena`."""

from pathlib import Path

import click

from bafis.cli.options import LOOPBACK, port_option, setting, study_option


@click.group(invoke_without_command=True)
@study_option
@port_option
@setting("--host", default=LOOPBACK, show_default=True, help="0.0.0.0 admits other machines.")
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="BAFIS_ARENA_CONFIG",
    show_envvar=True,
    help="Title, terms and other settings, in TOML.  [default: arena.toml in the study]",
)
@click.pass_context
def arena(context: click.Context, study: Path, port: int, host: str, config: Path | None) -> None:
    """Serve the site on which people vote, blind, between models."""
    if context.invoked_subcommand is None:
        serve_arena(study, config, host, port)
    else:
        context.default_map = {context.invoked_subcommand: {"study": study}}


def serve_arena(study: Path, config: Path | None, host: str, port: int) -> None:
    from bafis.cli.terminal import TerminalProgress
    from bafis.workflows.arena import run_arena

    progress = TerminalProgress()

    def announce(url: str) -> None:
        progress.note(f"The arena is at {url} until you press Ctrl-C.")

    run_arena(study, config, host, port, progress, announce)
