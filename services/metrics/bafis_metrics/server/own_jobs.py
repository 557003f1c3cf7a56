"""Runs submitted audits within the server, one after another, where there is no broker.

Each job is one task, whose lease the server renews. Whichever server finds a lease run out fails
the job, so that none stays running after its server has died.
"""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from threading import Event, Thread

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from bafis.core.errors import BafisError
from bafis.core.jobs import Count, Outcome, Work, create_job, fail_job, read_job
from bafis.core.jobs.attempts import Attempt, Attempts
from bafis.core.jobs.store import change_job
from bafis.core.operations import job_context
from bafis.core.progress import Advance, Progress
from bafis.core.settings import Settings
from bafis.core.study import Study
from bafis.core.study.schema import tasks
from bafis_metrics.audit.publishing import publishing
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.run import draft_audit
from bafis_metrics.server.equipment import Equipment

KIND = "served audit"
QUEUE = "server"  # no worker reads it
MOST_JOBS = 16
TICK_SECONDS = 0.3
FACES_STEP = "Measuring faces"
FACES_COUNT = "faces so far"  # its key in the job's result
SERVER_GONE = "Its server stopped. Call SubmitAudit again: finished measurements are kept."
FAULT = "The server failed on this job. Its log has the details."

_log = logging.getLogger(__name__)


class Stopped(Exception):
    """The job was cancelled, or its server is stopping."""


@dataclass
class Run(Progress):
    attempt: Attempt
    stop: Event = field(default_factory=Event)
    faces: Count | None = None

    @contextmanager
    def step(self, title: str, total: int | None = None, unit: str = "") -> Iterator[Advance]:
        count = Count(pending=total or 0)
        if title.startswith(FACES_STEP):
            self.faces = count

        def advance(done: int) -> None:
            count.done, count.pending = count.done + done, count.pending - done
            self.check()

        self.check()
        yield advance

    def check(self) -> None:
        if self.stop.is_set():
            raise Stopped

    @property
    def result(self) -> dict[str, object]:
        return {FACES_COUNT: asdict(self.faces)} if self.faces else {}


class OwnJobs:
    def __init__(self, study: Study, equipment: Equipment) -> None:
        self._study = study
        self._equipment = equipment
        self._attempts = Attempts(study, Settings())
        self._runs: dict[str, Run] = {}
        self._runner = ThreadPoolExecutor(1, "job")
        self._closed = Event()
        self._keeper = Thread(target=self._keep, name="leases", daemon=True)
        self._keeper.start()

    @property
    def full(self) -> bool:
        return len(self._runs) >= MOST_JOBS

    def start(self, request: AuditRequest) -> str:
        job = create_job(self._study, KIND, {}, [Work("metrics", QUEUE, ["audit"])])
        with self._study.engine.connect() as connection:
            task = connection.execute(select(tasks.c.id).filter_by(job_id=job)).scalar_one()
        if attempt := self._attempts.begin(task):
            self._runs[job] = Run(attempt)
            self._runner.submit(self._run, job, request)
        return job

    def close(self) -> None:
        self._closed.set()
        self._keeper.join()
        for job, run in self._runs.copy().items():
            run.stop.set()
            self._fail(job, SERVER_GONE)
        self._runner.shutdown()

    def _run(self, job: str, request: AuditRequest) -> None:
        run = self._runs[job]
        with job_context(job), self._equipment.networks.in_use():
            try:
                run.check()
                self._audit(job, request, run)
            except Stopped:
                _log.info("The audit was stopped.")
            except BaseException as error:  # a panic in polars is no Exception
                known = isinstance(error, BafisError)
                _log.error("The audit failed: %s", error, exc_info=not known)
                self._fail(job, str(error) if known else FAULT)
            finally:
                del self._runs[job]

    def _audit(self, job: str, request: AuditRequest, run: Run) -> None:
        draft = draft_audit(self._study, request, self._equipment.inputs, run)
        for warning in draft.audit.summary.warnings:
            run.warn(warning)
        publish = partial(publishing, self._study, draft)
        outcome = Outcome(result=run.result, error=draft.failure, publishing=publish)
        self._attempts.end(run.attempt, outcome)
        if draft.failure:
            _log.error("The audit failed: %s", draft.failure)
        elif read_job(self._study, job).state == "done":
            _log.info("The audit is done.")
        else:
            raise Stopped

    def _fail(self, job: str, error: str) -> None:
        with suppress(SQLAlchemyError, BafisError):  # then its lease runs out, to the same effect
            fail_job(self._study, job, error)

    def _keep(self) -> None:
        while not self._closed.wait(TICK_SECONDS):
            with suppress(SQLAlchemyError, BafisError):  # readiness reports the outage
                for job, run in self._runs.copy().items():
                    self._renew(job, run)
                self._fail_abandoned()

    def _renew(self, job: str, run: Run) -> None:
        if not self._attempts.renew(run.attempt):
            run.stop.set()
        elif run.faces:
            with self._study.engine.begin() as connection:
                change_job(connection, job, result=run.result)

    def _fail_abandoned(self) -> None:
        now, state, due = time.time(), tasks.c.state, tasks.c.due
        expired = (state == "running") & (due < now)
        never_begun = (state == "waiting") & (
            due < now - self._attempts.patience.visibility_seconds
        )
        query = select(tasks.c.job_id).where(tasks.c.queue == QUEUE, expired | never_begun)
        with self._study.engine.connect() as connection:
            abandoned = set(connection.scalars(query))
        for job in abandoned - set(self._runs.copy()):
            fail_job(self._study, job, SERVER_GONE)
