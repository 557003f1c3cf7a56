"""Serves the explorer until it is interrupted."""

from bafis.core.progress import Progress
from bafis.core.study import Place, read_study
from bafis.core.web.server import serve
from bafis_metrics.explorer.app import create_explorer


def run_explorer(place: Place, audit: str | None, host: str, port: int, progress: Progress) -> None:
    def announce(url: str) -> None:
        progress.note(f"The explorer is at {url} until you press Ctrl-C.")
        if host not in ("localhost", "::1") and not host.startswith("127."):
            progress.warn("It has no login: whoever can reach it can see and exclude images.")

    with read_study(place) as study:
        serve(create_explorer(study, place, audit, host), host, port, announce)
