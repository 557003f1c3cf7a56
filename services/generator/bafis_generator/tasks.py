"""The generator's stage: what `bafis worker generator` runs."""

import logging
import threading
from collections.abc import Sequence
from functools import lru_cache

from bafis.core.jobs import JobError, Outcome, Stage, Task
from bafis.core.progress import Progress
from bafis.core.queue.names import generator_queue
from bafis.core.settings import Settings
from bafis.core.study import Study
from bafis_generator.generating.run import free_name
from bafis_generator.generating.threads import FailureStreak
from bafis_generator.queued.job import STAGE, JobRequest, Planned
from bafis_generator.queued.resident import Resident
from bafis_generator.queued.steps import fill_slots, plan_tasks

JOBS_REMEMBERED = 256


def generating_stage(
    study: Study, models: Sequence[str], settings: Settings, progress: Progress
) -> Stage:
    """Raises for a model that can't work here, and begins to load the others."""
    lease = settings.lease_seconds
    residents = {generator_queue(model): Resident(model, progress) for model in models}
    streak_of = lru_cache(JOBS_REMEMBERED)(lambda job, queue: FailureStreak())
    for client in ("httpx", "httpx2"):  # they log every address, and an image's link is signed
        logging.getLogger(client).setLevel(logging.WARNING)
    for resident in residents.values():
        threading.Thread(target=resident.warm_up, daemon=True).start()

    def run(task: Task) -> Outcome:
        with residents[task.queue].lend(JobRequest.of(task.job).options) as backend:
            if not task.subjects:
                return plan_tasks(study, backend, task, lease, progress)
            try:
                return fill_slots(study, backend, task, lease, streak_of(task.job.id, task.queue))
            except JobError:
                free_name(study, Planned.of(task.job, task.queue).model)
                raise

    ready = {f"model {resident.model}": resident.check for resident in residents.values()}
    return Stage(STAGE, list(residents), run, ready, concurrency=len(residents))
