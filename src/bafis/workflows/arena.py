"""Serves a study's arena, with its leaderboard ranked in this process."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bafis.core.progress import Progress
from bafis.core.ranking import Ranking
from bafis.core.study import Study, open_study
from bafis.workflows.rank import RankRequest, rank_study
from bafis_arena.app import create_app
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
) -> None:
    if config is None and (folder / SETTINGS_NAME).exists():
        config = folder / SETTINGS_NAME
    settings = read_settings(config)
    with open_study(folder) as study:
        app = create_app(study, settings, partial(study_ranking, study), progress)
        serve(app, host, port, on_ready)
