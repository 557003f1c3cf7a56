"""The `bafis` command. Commands import their work when they run, so `--help` stays quick."""

from typing import Any

import click

from bafis.core.errors import BafisError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BafisError as error:
            failure = click.ClickException(str(error))
            failure.exit_code = error.exit_status  # type: ignore[misc]
            raise failure from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bafis")
def main() -> None:
    """Measure how text-to-image models depict occupations.

    \b
    Start here:
      bafis demo            see a report on a simulated study
      bafis audit IMAGES    measure a folder of your own images
    """
