"""`bafis status`."""

from pathlib import Path

import click

from bafis.cli.options import json_option, study_option


@click.command(short_help="Show what is done, pending and failed.")
@click.argument("job", required=False)
@study_option
@click.option("--wait", is_flag=True, help="Follow JOB to its end, and fetch its report.")
@json_option
def status(job: str | None, study: Path, wait: bool, as_json: bool) -> None:
    """Show what is done, pending and failed, in the study or in one job."""
    if wait and job is None:
        raise click.UsageError("--wait follows one job. Name it: `bafis status JOB --wait`.")
    from bafis.cli.status_view import follow_job, show_job, show_study
    from bafis.core.jobs.status import job_document, study_document
    from bafis.core.study import open_study

    with open_study(study) as opened:
        if job is None:
            show_study(study_document(opened), as_json=as_json)
        elif wait:
            follow_job(opened, job, as_json=as_json)
        else:
            show_job(job_document(opened, job), as_json=as_json)
