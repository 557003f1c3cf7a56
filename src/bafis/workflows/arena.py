"""Serves a study's arena, with its leaderboard ranked here or by the ranking service."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bafis.core.operations import Operations
from bafis.core.progress import Progress
from bafis.core.ranking import Ranking
from bafis.core.study import Study, open_study
from bafis.workflows.rank import RankRequest, rank_study, ranking_url
from bafis_arena.app import create_app
from bafis_arena.monitoring import arena_checks
from bafis_arena.server import serve
from bafis_arena.settings import read_settings

SETTINGS_NAME = "arena.toml"


def study_ranking(study: Study) -> Ranking | None:
    ranked = rank_study(study, RankRequest(study.folder), Progress())
    return ranked.ranking if ranked else None


def run_arena(
    folder: Path,
    config: Path | None,
    host: str,
    port: int,
    progress: Progress,
    on_ready: Callable[[str], None],
    ops_port: int | None,
    ops_host: str,
) -> None:
    if config is None and (folder / SETTINGS_NAME).exists():
        config = folder / SETTINGS_NAME
    settings = read_settings(config)
    if url := ranking_url():
        progress.note(f"The leaderboard is rated by the ranking service at {url}.")
    with open_study(folder) as study:
        # A service is started before its study is filled, and nobody is there to start it again.
        patient = ops_port is not None or study.remote
        app = create_app(
            study, settings, partial(study_ranking, study), progress, allow_empty=patient
        )
        operations = Operations("arena", ops_port, ops_host, arena_checks(study))
        serve(app, host, port, on_ready, operations, settings.drain_seconds)
