"""What a long-running process shows to those who run it: logs, metrics and probes."""

from bafis.core.operations import metrics
from bafis.core.operations.logs import LogProgress, job_context, use_json_logs
from bafis.core.operations.server import Checks, Operations, study_checks

__all__ = [
    "Checks",
    "LogProgress",
    "Operations",
    "job_context",
    "metrics",
    "study_checks",
    "use_json_logs",
]
