"""Ratings from a vote file, a frame, or a study's own votes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import polars as pl

from bafis.core.errors import InputError
from bafis.core.extras import require_extra
from bafis.core.progress import Progress
from bafis.core.ranking import Ranking
from bafis.core.settings import Settings
from bafis.core.study import Study, open_study
from bafis.core.study.frames import battle_frame
from bafis.core.suite import load_suite
from bafis.core.tables import Naming
from bafis_ranking.rating import RatingOptions, rate
from bafis_ranking.votes import read_votes

STUDY_SOURCE = "the study's arena"
NO_VOTES_FIX = "Name a vote file: `bafis rank VOTES`."


@dataclass(frozen=True)
class RankRequest(RatingOptions):
    study: Path
    votes: Path | pl.DataFrame | None = None
    suite: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    # True in an audit: `columns` also serves other tables, so the votes may lack what it names.
    other_tables: bool = False


@dataclass(frozen=True)
class RankedVotes:
    votes: pl.DataFrame
    ranking: Ranking


def run_rank(request: RankRequest, progress: Progress) -> RankedVotes:
    if isinstance(request.votes, Path):
        ranked = _rank(request.votes, request.votes.name, request, progress)
    elif request.votes is not None:
        ranked = _rank(request.votes, "a data frame", request, progress)
    else:
        with open_study(request.study, fix=NO_VOTES_FIX) as study:
            own = rank_study(study, request, progress)
        if own is None:
            raise InputError(f"The study in {request.study} has no votes.", NO_VOTES_FIX)
        ranked = own
    for warning in ranked.ranking.warnings:
        progress.warn(warning)
    return ranked


def rank_study(study: Study, request: RankRequest, progress: Progress) -> RankedVotes | None:
    """None if the study has no votes. Logs no warning, since one can name a voter."""
    battles = battle_frame(study)
    return None if battles.is_empty() else _rank(battles, STUDY_SOURCE, request, progress)


def _rank(
    source: Path | pl.DataFrame, name: str, request: RankRequest, progress: Progress
) -> RankedVotes:
    naming = Naming(request.columns, request.values)
    votes = read_votes(
        source,
        columns=request.columns,
        values=request.values,
        other_tables=request.other_tables,
        suite=cache(partial(load_suite, request.suite, progress, naming))
        if request.suite
        else None,
        keep=request.kept_columns,
    )
    for note in votes.notes:
        progress.note(note)
    if url := ranking_url():
        from bafis_ranking.client import rate_remotely

        ranking = rate_remotely(url, votes, request)
    else:
        ranking = rate(votes, request)
    return RankedVotes(votes.frame, ranking.model_copy(update={"source": name}))


def ranking_url() -> str | None:
    """The ranking service's address, if one is set. Raises if it could never be reached so."""
    if url := Settings().ranking_url:
        require_extra("grpc", "BAFIS_RANKING_URL")
        from bafis.rpc.client import check_url

        check_url(url, "ranking")
    return url
