"""Puts the metrics service together."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bafis.core.operations import study_checks
from bafis.core.study import open_study
from bafis.rpc.server import Service
from bafis.rpc.v1.metrics_pb2 import DESCRIPTOR
from bafis.rpc.v1.metrics_pb2_grpc import add_MetricsServiceServicer_to_server
from bafis_metrics.server.equipment import equip
from bafis_metrics.server.scratch import remove_abandoned
from bafis_metrics.server.servicer import MetricsServicer
from bafis_metrics.server.submitting import Submissions


def metrics_service(folder: Path, instruments: Path | None, suite: str | None) -> Service:
    """Makes the study if there is none. No network is loaded before a call needs it."""
    equipment = equip(folder, instruments, suite)
    remove_abandoned()
    with ExitStack() as stack:
        study = stack.enter_context(open_study(folder, create=True))
        submissions = Submissions(study, equipment)
        stack.callback(submissions.close)
        servicer = MetricsServicer(study, equipment, submissions)
        return Service(
            "metrics",
            partial(add_MetricsServiceServicer_to_server, servicer),
            [service.full_name for service in DESCRIPTOR.services_by_name.values()],
            study_checks(study),
            stack.pop_all().close,
        )
