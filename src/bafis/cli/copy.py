"""`bafis copy`."""

import click

from bafis.cli.options import json_option


@click.command()
@click.argument("source")
@click.argument("target")
@json_option
def copy(source: str, target: str, as_json: bool) -> None:
    """Copy a study to or from a cluster, or back it up.

    SOURCE and TARGET are each a folder, or the word `cluster` for the study in
    BAFIS_DATABASE_URL and BAFIS_IMAGES_URL. The source may be in use. The target must be
    empty. If a copy is interrupted, run it again.

    \b
      bafis copy bafis-study cluster
      bafis copy cluster backups/monday
    """
    from dataclasses import asdict

    from bafis.cli.terminal import TerminalProgress, print_json, print_line
    from bafis.core.study.copying import copy_study

    copied = copy_study(source, target, TerminalProgress())
    if as_json:
        print_json({"schema": 1, **asdict(copied)})
    else:
        print_line(
            f"Copied to {copied.target}. Images: {copied.images.total_kept:,}, "
            f"samples: {copied.rows['samples']:,}, votes: {copied.rows['votes']:,}."
        )
    copied.images.raise_if_incomplete()
