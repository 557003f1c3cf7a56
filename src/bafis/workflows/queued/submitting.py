"""Hands work to the workers."""

from collections.abc import Mapping, Sequence
from typing import Any

from bafis.core.errors import InputError, UnavailableError
from bafis.core.instruments.encoders import find_encoder
from bafis.core.jobs import Work, create_job, read_job, retry_job
from bafis.core.jobs.status import faces_count
from bafis.core.progress import Progress
from bafis.core.queue.names import FACES, METRICS
from bafis.core.study import Study
from bafis.workflows.queued.parcels import pack_order
from bafis.workflows.queued.reach import WORK_HERE, check_reachable, open_broker
from bafis_metrics.audit.bias_stage import labels_in_use
from bafis_metrics.audit.inputs import AuditInputs, read_inputs, study_with_inputs
from bafis_metrics.audit.request import AuditRequest


def import_and_submit(request: AuditRequest, progress: Progress) -> str:
    inputs = read_inputs(request, progress)
    refuse_local_options(request)
    _instruments_asked(request)
    check_reachable(request.study)
    with study_with_inputs(request, inputs, progress) as study:
        return submit_audit(study, request, inputs, progress)


def refuse_local_options(request: AuditRequest) -> None:
    fix = f"Leave it out, or {WORK_HERE}, on the same study."
    if request.real:
        raise InputError("Workers can't read the folder that --real names.", fix)
    for name in (*request.alignment_encoders, *request.quality_encoders):
        if ":" in name and find_encoder(name).path:
            raise InputError(f"Workers can't read the weights of the encoder {name}.", fix)


def submit_audit(
    study: Study, request: AuditRequest, inputs: AuditInputs, progress: Progress
) -> str:
    """The images and labels are in the study already."""
    return submit(study, "audit", {}, audit=(request, inputs), progress=progress)


def submit(
    study: Study,
    kind: str,
    request: Mapping[str, Any],
    work: Sequence[Work] = (),
    *,
    audit: tuple[AuditRequest, AuditInputs] | None = None,
    progress: Progress,
) -> str:
    """Returns the id of the new job. With `audit`, faces and metrics follow the work."""
    steps, files = [], {}
    if audit:
        options, inputs = audit
        refuse_local_options(options)
        labels = labels_in_use(study, options, progress) if "bias" in options.measures else None
        if "bias" in options.measures and not labels:
            steps.append(Work(FACES, FACES, expected=0 if work else faces_count(study).pending))
            request = {**request, "instruments": _instruments_asked(options)}
        steps.append(Work(METRICS, METRICS, ["audit"]))
        files = pack_order(options, inputs, labels)
    job = create_job(study, kind, request, work, then=steps, files=files)
    _send(study, job, progress)
    return job


def retry(study: Study, job: str, progress: Progress) -> bool:
    """False if nothing of the job was parked or stopped."""
    read_job(study, job)
    with open_broker() as broker:
        broker.check()
    reopened = retry_job(study, job)
    _send(study, job, progress)
    return reopened


def _send(study: Study, job: str, progress: Progress) -> None:
    with open_broker() as broker:
        from bafis.core.queue.sweep import sweep

        try:
            sweep(study, broker, job)
        except UnavailableError as error:
            progress.warn(f"{error.reason} The job is stored, and the next sweep queues it.")


def _instruments_asked(request: AuditRequest) -> dict[str, str] | None:
    """Without a folder, the workers' own instruments serve."""
    if request.instruments and "bias" in request.measures and not request.labels:
        from bafis_faces.tasks import instruments_identity

        return instruments_identity(request.instruments)
    return None
