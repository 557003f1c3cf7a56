"""Jobs and their tasks, as the database has them. Nothing here needs a broker."""

from bafis.core.jobs.stage import Job, JobError, Outcome, Stage, Steps, Task, Work, in_tasks
from bafis.core.jobs.store import cancel_job, create_job, read_job

__all__ = [
    "Job",
    "JobError",
    "Outcome",
    "Stage",
    "Steps",
    "Task",
    "Work",
    "cancel_job",
    "create_job",
    "in_tasks",
    "read_job",
]
