"""Work that goes through queues to workers. Celery is imported only once a broker is used."""

from bafis.core.jobs import cancel_job as cancel
from bafis.core.jobs.status import JobStatus, job_status
from bafis.workflows.queued.parcels import fetch_audit, job_audit
from bafis.workflows.queued.reach import check_reachable, is_queued
from bafis.workflows.queued.submitting import submit, submit_audit
from bafis.workflows.queued.waiting import wait_for

__all__ = [
    "JobStatus",
    "cancel",
    "check_reachable",
    "fetch_audit",
    "is_queued",
    "job_audit",
    "job_status",
    "submit",
    "submit_audit",
    "wait_for",
]
