"""Jobs and their tasks, as the database has them. Nothing here needs a broker."""

from bafis.core.jobs.counts import Count, Parked, parked_subjects, stage_counts
from bafis.core.jobs.stage import Job, JobError, Outcome, Stage, Steps, Task, Work, in_tasks
from bafis.core.jobs.store import (
    cancel_job,
    create_job,
    fail_job,
    read_file,
    read_job,
    recent_jobs,
    retry_job,
    write_files,
)

__all__ = [
    "Count",
    "Job",
    "JobError",
    "Outcome",
    "Parked",
    "Stage",
    "Steps",
    "Task",
    "Work",
    "cancel_job",
    "create_job",
    "fail_job",
    "in_tasks",
    "parked_subjects",
    "read_file",
    "read_job",
    "recent_jobs",
    "retry_job",
    "stage_counts",
    "write_files",
]
