"""Jobs in the terminal."""

from typing import Any

from bafis.cli.audit_view import show_audit
from bafis.cli.terminal import TerminalProgress, print_json, print_line, print_table
from bafis.core.jobs.status import job_document
from bafis.core.study import Study
from bafis.workflows.queued import fetch_audit, wait_for

MOST_PARKED_SHOWN = 20
COLUMNS = ("done", "pending", "failed")
UNITS = {"generate": "samples", "faces": "images", "metrics": "audits"}


def show_submitted(job: str, *, as_json: bool) -> None:
    """Standard output has only the id, for a script to keep."""
    TerminalProgress().note(f"Submitted. `bafis status {job} --wait` follows the job.")
    if as_json:
        print_json({"schema": 1, "job": job})
    else:
        print_line(job)


def follow_job(study: Study, job: str, *, as_json: bool) -> None:
    progress = TerminalProgress()
    status = wait_for(study, job, progress)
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
