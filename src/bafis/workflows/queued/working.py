"""`bafis worker`: serves the queues of one stage until it is told to stop."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.jobs import Stage
from bafis.core.operations import LogProgress, Operations, study_checks, use_json_logs
from bafis.core.queue.names import FACES, GENERATOR, METRICS
from bafis.core.settings import Settings
from bafis.core.study import Study, open_study
from bafis.workflows.queued.reach import open_broker, study_identity


@dataclass(frozen=True)
class WorkerRequest:
    service: str
    study: Path
    instruments: Path | None
    models: Sequence[str]
    concurrency: int | None
    ops_port: int | None
    ops_host: str


def run_worker(request: WorkerRequest) -> None:
    service = request.service
    _check(request)
    with open_broker():  # A wrong setting is refused before a study is made.
        use_json_logs(service)
    from bafis.core.queue.broker import Listener
    from bafis.core.queue.worker import serve_stage

    with open_study(request.study, create=True) as study:
        stage = _stage(study, request)
        with open_broker(stage.queues) as broker:
            ready = {**study_checks(study), "broker": broker.check, **stage.ready}
            with Operations(service, request.ops_port, request.ops_host, ready) as operations:
                serve_stage(
                    service,
                    study,
                    broker,
                    stage,
                    listener=Listener(list(stage.queues), study_identity(study)),
                    concurrency=request.concurrency or stage.concurrency,
                    on_drain=operations.drain,
                )


def _check(request: WorkerRequest) -> None:
    if request.service == GENERATOR and not request.models:
        raise InputError("A generator serves the models that it is given.", "Add --model MODEL.")
    if request.service != GENERATOR and request.models:
        raise InputError(f"A {request.service} worker has no --model.", "Leave it out.")
    if request.service == METRICS and (request.concurrency or 1) > 1:
        raise InputError("A metrics worker makes one audit at a time.", "Start more workers.")


def _stage(study: Study, request: WorkerRequest) -> Stage:
    if request.service == FACES:
        from bafis_faces.tasks import faces_stage

        return faces_stage(study, request.instruments, LogProgress(), Settings().triton_url)
    if request.service == METRICS:
        from bafis.workflows.queued.metrics_stage import metrics_stage

        return metrics_stage(study, request.instruments)
    from bafis.workflows.queued.generating import generator_stage

    return generator_stage(study, request.models)
