"""Serves one of the gRPC services."""

import logging
from pathlib import Path

from bafis.core.operations import use_json_logs
from bafis.core.settings import Settings
from bafis.rpc.server import ServerOptions, Service, serve

_log = logging.getLogger(__name__)


def run_server(
    name: str, folder: Path, instruments: Path | None, suite: str | None, options: ServerOptions
) -> None:
    options.checked()  # before a study is made or weights are fetched
    use_json_logs(name)
    service = _service(name, folder, instruments, suite)
    serve(service, options, lambda url: _log.info("Serving %s at %s", name, url))


def _service(name: str, folder: Path, instruments: Path | None, suite: str | None) -> Service:
    """Each process loads only the service that it runs."""
    if name == "faces":
        from bafis_faces.server import faces_service

        return faces_service(instruments, Settings().triton_url)
    if name == "ranking":
        from bafis_ranking.server import ranking_service

        return ranking_service(folder)
    from bafis_metrics.server import metrics_service

    return metrics_service(folder, instruments, suite)
