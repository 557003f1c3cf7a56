"""The last stage of an audit job: the same figures and report as in a single process."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

from bafis.core.jobs import JobError, Outcome, Stage, Task
from bafis.core.operations import LogProgress
from bafis.core.ports import Ports
from bafis.core.progress import Advance
from bafis.core.queue.names import FACES, METRICS
from bafis.core.study import Study
from bafis_metrics.audit.job_files import pack_audit, unpack_inputs
from bafis_metrics.audit.publishing import publishing
from bafis_metrics.audit.run import draft_audit


class RevocableProgress(LogProgress):
    """Saves the rest of the work on an audit that is no longer wanted."""

    def __init__(self, revoked: Event) -> None:
        self._revoked = revoked

    @contextmanager
    def step(self, title: str, total: int | None = None, unit: str = "") -> Iterator[Advance]:
        self._check(0)
        with super().step(title, total, unit):
            yield self._check
        self._check(0)

    def _check(self, _done: int) -> None:
        if self._revoked.is_set():
            raise JobError("The job was stopped, or another worker has taken it over.")


def metrics_stage(
    study: Study,
    instruments: Path | None,
    ports: Ports,
    real: Path | None = None,
    *,
    served: bool = False,
) -> Stage:
    """A job that a server runs itself is `served`, and may have `real`. A job holds no path."""

    def run(task: Task) -> Outcome:
        job = task.job
        request, inputs, options = unpack_inputs(study, job.id, instruments)
        request = replace(request, real=real)
        label = ports.label_after(job) if FACES in job.result else ports.label
        study.images.check()
        progress = RevocableProgress(task.revoked)
        draft = draft_audit(study, request, inputs, replace(ports, label=label), progress, options)
        # An audit lists what is unavailable as not measured, but an outage is waited out.
        study.images.check()
        for warning in draft.audit.summary.warnings:
            progress.warn(warning)
        return Outcome(
            # The folder has a served job's report, unless the study is remote.
            files=pack_audit(draft, with_report=study.remote or not served),
            error=draft.failure,
            # Nobody looks into the folder of a remote study's worker.
            publishing=partial(publishing, study, draft, with_files=not study.remote),
        )

    return Stage(METRICS, [METRICS], run)
