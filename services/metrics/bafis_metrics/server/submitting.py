"""Adds a call's images to the served study, and follows the jobs that audit it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import grpc
from sqlalchemy import select

from bafis.core.errors import BafisError, InputError
from bafis.core.extras import require_extra
from bafis.core.jobs import cancel_job, read_job, stage_counts
from bafis.core.study import Study
from bafis.core.study.schema import samples
from bafis.rpc.calls import CallProgress, Refusal, stop_if_ended
from bafis.rpc.limits import BUSY_TRAILER
from bafis.rpc.v1 import metrics_pb2 as pb
from bafis.workflows.queued import is_queued, submit_audit
from bafis.workflows.queued.submitting import refuse_local_options
from bafis_generator.importing import ImportSummary
from bafis_generator.importing.uploads import LABEL, Upload, import_uploads
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.server.equipment import Equipment, servers_fault
from bafis_metrics.server.limits import short
from bafis_metrics.server.own_jobs import FACES_COUNT, MOST_JOBS, OwnJobs

BUSY_MILLISECONDS = 10_000


class Submissions:
    def __init__(self, study: Study, equipment: Equipment) -> None:
        self._queued = is_queued()
        if self._queued:
            require_extra("queue", "BAFIS_BROKER_URL")
        self._study = study
        self._equipment = equipment
        self._own = OwnJobs(study, equipment)

    def close(self) -> None:
        self._own.close()

    def admit(self, request: AuditRequest, context: grpc.ServicerContext) -> None:
        """Comes before the upload, which would be in vain."""
        if self._queued:
            with servers_fault():
                refuse_local_options(request)
        elif self._own.full:
            context.set_trailing_metadata(((BUSY_TRAILER, str(BUSY_MILLISECONDS)),))
            raise Refusal(
                grpc.StatusCode.RESOURCE_EXHAUSTED,
                f"The server is busy: it has {MOST_JOBS} unfinished jobs.",
                "Try again when one has ended.",
            )

    def submit(
        self, uploads: Sequence[Upload], request: AuditRequest, context: grpc.ServicerContext
    ) -> pb.SubmitAuditResponse:
        study, inputs, progress = self._study, self._equipment.inputs, CallProgress(context)
        added = ImportSummary(0, 0, [])
        if uploads:
            with servers_fault():
                study.refuse_if_simulated()
            added, _ = import_uploads(study, uploads, suite=inputs.suite, progress=progress)
            # An audit that brings images reads faces anew, where the last one took labels.
            request = replace(request, images=[Path(LABEL)])
        elif self._is_empty():
            raise BafisError("The study is empty, and the call has no image.", "Send some.")
        stop_if_ended(context)
        if self._queued:
            with servers_fault():
                job = submit_audit(study, request, inputs, progress)
        else:
            job = self._own.start(request)
        return pb.SubmitAuditResponse(
            job=self.job(job),
            images_added=added.added,
            images_already_there=added.already_there,
            images_skipped=len(added.skipped),
        )

    def job(self, job_id: str) -> pb.Job:
        if not short(job_id, "job_id"):
            raise InputError("The request has no job_id.", "Give the one from SubmitAudit.")
        try:
            job = read_job(self._study, job_id)
        except InputError as error:
            raise Refusal(grpc.StatusCode.NOT_FOUND, error.reason, error.fix) from error
        counts = {"faces": job.result[FACES_COUNT]} if FACES_COUNT in job.result else {}
        counts |= {name: asdict(count) for name, count in stage_counts(self._study, job_id).items()}
        return pb.Job(
            id=job.id,
            state=pb.JobState.Value(f"JOB_STATE_{job.state.upper()}"),
            error=job.error or "",
            stages=[pb.StageProgress(stage=name, **count) for name, count in counts.items()],
        )

    def cancel(self, job_id: str) -> pb.Job:
        cancel_job(self._study, self.job(job_id).id)
        return self.job(job_id)

    def _is_empty(self) -> bool:
        with self._study.engine.connect() as connection:
            return connection.scalar(select(samples.c.id).limit(1)) is None
