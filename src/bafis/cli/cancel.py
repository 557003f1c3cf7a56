"""`bafis cancel`."""

from pathlib import Path

import click

from bafis.cli.options import study_option


@click.command()
@click.argument("job")
@study_option
def cancel(job: str, study: Path) -> None:
    """Stop a job. Its images and measurements stay, and so do the last audit's results."""
    from bafis.core.jobs import cancel_job, read_job
    from bafis.core.study import open_study

    with open_study(study) as opened:
        read_job(opened, job)
        if cancel_job(opened, job):
            click.echo(f"Job {job} is cancelled. `bafis retry {job}` takes it up again.")
        else:
            click.echo(f"Job {job} had already ended: {read_job(opened, job).state}.")
