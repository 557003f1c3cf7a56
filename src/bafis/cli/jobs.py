"""`bafis status`, `bafis retry` and `bafis cancel`, and jobs in the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bafis.cli.options import configure, json_option, open_configured, study_option
from bafis.cli.terminal import TerminalProgress, print_json, print_line, print_table

if TYPE_CHECKING:
    from bafis.core.settings import Settings
    from bafis.core.study import Study

MOST_PARKED_SHOWN = 20
COLUMNS = ("done", "pending", "failed")
UNITS = {"generate": "samples", "faces": "images", "judge": "images", "metrics": "audits"}


@click.command(short_help="Show what is done, pending and failed.")
@click.argument("job", required=False)
@study_option
@click.option("--wait", is_flag=True, help="Follow JOB to its end, and fetch its report.")
@json_option
def status(job: str | None, study: Path, wait: bool, as_json: bool) -> None:
    """Show what is done, pending and failed, in the study or in one job."""
    if wait and job is None:
        raise click.UsageError("--wait follows one job. Name it: `bafis status JOB --wait`.")
    from bafis.core.jobs.status import job_document, study_document
    from bafis.core.study import open_study, read_study

    place, settings = configure(study)
    with open_study(place) if wait else read_study(place) as opened:
        if job is None:
            show_study(study_document(opened), as_json=as_json)
        elif wait:
            follow_job(opened, job, settings, as_json=as_json)
        else:
            show_job(job_document(opened, job), as_json=as_json)


@click.command(short_help="Take up a failed or cancelled job again.")
@click.argument("job")
@study_option
def retry(job: str, study: Path) -> None:
    """Take up a failed or cancelled job again, or the images that it parked."""
    from bafis.core.queue.sweep import requeue
    from bafis.core.study import open_study

    place, settings = configure(study)
    with open_study(place) as opened:
        reopened = requeue(opened, job, settings, TerminalProgress())
    if reopened:
        print_line(f"Job {job} is running again. `bafis status {job} --wait` follows it.")
    else:
        print_line(f"Job {job} has nothing to retry.")


@click.command()
@click.argument("job")
@study_option
def cancel(job: str, study: Path) -> None:
    """Stop a job. Its images and measurements stay, and so do the last audit's results."""
    from bafis.core.jobs import cancel_job, read_job

    with open_configured(study) as opened:
        read_job(opened, job)
        if cancel_job(opened, job):
            click.echo(f"Job {job} is cancelled. `bafis retry {job}` takes it up again.")
        else:
            click.echo(f"Job {job} had already ended: {read_job(opened, job).state}.")


def show_submitted(job: str, *, as_json: bool) -> None:
    """Standard output has only the id, for a script to keep."""
    TerminalProgress().note(f"Submitted. `bafis status {job} --wait` follows the job.")
    if as_json:
        print_json({"schema": 1, "job": job})
    else:
        print_line(job)


def follow_job(study: "Study", job: str, settings: "Settings", *, as_json: bool) -> None:
    from bafis.cli.audit_view import show_audit
    from bafis.core.jobs.status import job_document
    from bafis.core.queue.waiting import wait_for
    from bafis_metrics.audit.job_files import fetch_audit

    progress = TerminalProgress()
    status = wait_for(study, job, settings, progress)
    if "metrics" in status.stages:
        audit, report = fetch_audit(study, job, progress)
        show_audit(audit, report, as_json=as_json)
        unfinished = audit.results.is_empty()
    else:
        show_job(job_document(study, job), as_json=as_json)
        unfinished = any(parked.stage == "generate" for parked in status.parked)
    if unfinished:
        raise SystemExit(1)


def show_job(document: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(document)
        return
    _print_stages(f"Job {document['job']} ({document['kind']}): {document['state']}", document)
    if document["error"]:
        print_line(document["error"])
    for queue, reason in document["waiting"].items():
        print_line(f"The queue {queue} has to wait: {reason}")
    if parked := document["parked"]:
        rows = [
            [p["stage"], p["file"] or p["subject"], str(p["attempts"]), p["reason"]]
            for p in parked[:MOST_PARKED_SHOWN]
        ]
        print_line()
        print_table("Parked", ["stage", "image", "attempts", "reason"], rows)
        if len(parked) > MOST_PARKED_SHOWN:
            print_line(f"--json lists all {len(parked):,}.")


def show_study(document: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(document)
        return
    _print_stages("", document)
    if document["jobs"]:
        keys = ("job", "kind", "state", "submitted")
        rows = [
            [*(job[key] for key in keys), *_counts(*job["stages"].values())]
            for job in document["jobs"]
        ]
        print_line()
        print_table("Jobs", [*keys, *COLUMNS], rows)


def _print_stages(title: str, document: dict[str, Any]) -> None:
    rows = [[name, UNITS[name], *_counts(count)] for name, count in document["stages"].items()]
    print_table(title, ["stage", "counts", *COLUMNS], rows)


def _counts(*stages: dict[str, int]) -> list[str]:
    return [f"{sum(stage[column] for stage in stages):,}" for column in COLUMNS]
