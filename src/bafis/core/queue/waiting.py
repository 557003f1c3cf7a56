"""Follows a job until it ends."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING

from sqlalchemy.exc import InterfaceError, OperationalError

from bafis.core.errors import BafisError, UnavailableError
from bafis.core.jobs import read_job
from bafis.core.jobs.counts import Count, backlogs, stage_counts
from bafis.core.jobs.status import NOTHING_MEASURED, JobStatus, job_status
from bafis.core.progress import Advance, Progress
from bafis.core.queue.connection import open_broker, study_identity
from bafis.core.queue.names import GENERATOR, JUDGE, METRICS
from bafis.core.queue.sweep import sweep
from bafis.core.settings import Settings
from bafis.core.study import Study

if TYPE_CHECKING:
    from bafis.core.queue.broker import Broker

POLL_SECONDS = 0.1
INSPECTION_SECONDS = 4.0  # longer than a worker takes to announce itself again to a wiped Redis
IDLE_SHARE = 10  # a look at a large job is followed by a pause this many times as long
TITLES = {
    "generate": "Generating",
    "faces": "Measuring faces",
    "judge": "Asking the judge",
    "metrics": "Making the report",
}


class InterruptedWait(BafisError):
    exit_status = 130


def wait_for(
    study: Study, job: str, settings: Settings, progress: Progress, *, stage: str | None = None
) -> JobStatus:
    """Until the job is done, or `stage` has nothing pending. Raises if it ends otherwise.

    A job that failed only because its audit measured nothing is returned: that audit says why.
    """
    connection = open_broker(settings) if settings.broker_url else nullcontext()
    try:
        with connection as broker, ExitStack() as shown:
            _follow(study, job, Watch(study, job, broker, progress, shown), stage)
    except KeyboardInterrupt:
        raise InterruptedWait(
            f"Stopped waiting; job {job} goes on.",
            f"`bafis status {job} --wait` follows it, and `bafis cancel {job}` stops it.",
        ) from None
    status = job_status(study, job)
    again = f"`bafis retry {job}` takes it up again."
    if status.state == "failed" and not (status.error or "").startswith(NOTHING_MEASURED):
        raise BafisError(f"Job {job} failed. {status.error}", again)
    if status.state == "cancelled":
        raise BafisError(f"Job {job} was cancelled.", again)
    if parked := [one for one in status.parked if one.stage != METRICS]:
        progress.warn(
            f"Job {job} gave up on {len(parked):,} of its images. `bafis status {job}` "
            f"says why, and `bafis retry {job}` tries them again."
        )
    return status


class Watch:
    """Shows a bar for the first stage with work left, and says once what holds the job up."""

    def __init__(
        self, study: Study, job: str, broker: "Broker | None", progress: Progress, shown: ExitStack
    ) -> None:
        self._study, self._job, self._broker = study, job, broker
        self._progress, self._shown = progress, shown
        self._bar: tuple[str, int] | None = None
        self._advance: Advance = lambda _done: None
        self._position = 0
        self._said: set[str] = set()

    def show(self, stages: Mapping[str, Count]) -> None:
        if self._bar:
            self._move_to(stages.get(self._bar[0], Count()))
        name = next((name for name, count in stages.items() if count.pending), None)
        if name is None:
            return
        count = stages[name]
        total = count.done + count.pending + count.failed
        if self._bar != (name, total):
            self._shown.close()
            size = (None, "") if name == "metrics" else (total, "images")
            self._advance = self._shown.enter_context(self._progress.step(TITLES[name], *size))
            self._bar, self._position = (name, total), 0
            self._move_to(count)

    def inspect(self) -> None:
        queues = backlogs(self._study, self._job)
        for queue, backlog in queues.items():
            if backlog.reason:
                self.warn(f"The queue {queue} has to wait: {backlog.reason}")
        if self._broker is None:
            return
        sweep(self._study, self._broker, self._job)
        own = study_identity(self._study)
        served = {q for one in self._broker.listeners() if one.study == own for q in one.queues}
        for queue in queues.keys() - served:
            service = queue.partition(".")[0]
            service += {GENERATOR: " --model MODEL", JUDGE: " --judge JUDGE"}.get(service, "")
            self.warn(f"No worker serves the queue {queue}. Start one: `bafis worker {service}`.")

    def warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._progress.warn(message)

    def _move_to(self, count: Count) -> None:
        ended = count.done + count.failed
        self._advance(ended - self._position)
        self._position = ended


def _follow(study: Study, job: str, watch: Watch, stage: str | None) -> None:
    inspection = time.monotonic() + INSPECTION_SECONDS
    while True:
        began = time.monotonic()
        try:
            state, stages = read_job(study, job).state, stage_counts(study, job)
            if state in ("failed", "cancelled"):
                return
            watch.show(stages)
            if state == "done" or (stage and not stages.get(stage, Count()).pending):
                return
            pause = max(POLL_SECONDS, IDLE_SHARE * (time.monotonic() - began))
            if began >= inspection:
                inspection = began + INSPECTION_SECONDS
                watch.inspect()
                inspection += IDLE_SHARE * (time.monotonic() - began)
        except (OperationalError, InterfaceError):
            pause = 1
            watch.warn("The database does not answer. The job goes on when it is back.")
        except UnavailableError as error:
            pause = POLL_SECONDS
            watch.warn(f"{error.reason} The job goes on when it is back.")
        time.sleep(min(pause, INSPECTION_SECONDS))
