"""`bafis migrate`."""

from pathlib import Path

import click

from bafis.cli.options import json_option, study_option


@click.command()
@study_option
@click.option(
    "--wait",
    type=click.IntRange(min=0),
    default=0,
    metavar="SECONDS",
    help="Keep trying for this long while PostgreSQL does not let bafis in.",
)
@json_option
def migrate(study: Path, wait: int, as_json: bool) -> None:
    """Upgrade a study's tables, or make them in a new database.

    Works on BAFIS_DATABASE_URL if that is set. Several may run at once.
    """
    from bafis.cli.terminal import TerminalProgress, print_json, print_line
    from bafis.core.study.place import Place
    from bafis.core.study.study import migrate_study
    from bafis.core.study.upgrade import REVISIONS

    before, now = migrate_study(Place.configured(study), wait, TerminalProgress()), REVISIONS[-1]
    if as_json:
        print_json({"schema": 1, "format": now, "previous_format": before})
    elif before is None:
        print_line(f"Made the tables of a new study, in format {now}.")
    elif before == now:
        print_line(f"The study has format {now} already.")
    else:
        print_line(f"Upgraded the study from format {before} to {now}.")
