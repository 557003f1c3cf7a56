"""Ratings from a vote file, a frame, or a study's own votes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import polars as pl

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.ranking import Ranking
from bafis.core.study import Study, open_study
from bafis.core.study.frames import battle_frame
from bafis.core.suite import load_suite
from bafis_ranking.ratings import rank_votes
from bafis_ranking.votes import read_votes

STUDY_SOURCE = "the study's arena"
NO_VOTES_FIX = "Name a vote file: `bafis rank VOTES`."


@dataclass(frozen=True)
class RankRequest:
    study: Path
    votes: Path | pl.DataFrame | None = None
    suite: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    by: str | None = None
    cluster: str | None = None
    bootstrap: int = 0
    seed: int = 0
    max_per_voter: int | None = None
    without_voters: Sequence[str] = ()
    elo: bool = True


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
    votes = read_votes(
        source,
        columns=request.columns,
        suite=cache(partial(load_suite, request.suite, progress)) if request.suite else None,
        keep=[column for column in (request.by, request.cluster) if column],
    )
    for note in votes.notes:
        progress.note(note)
    ranking = rank_votes(
        votes.frame,
        by=request.by,
        cluster=request.cluster,
        bootstrap=request.bootstrap,
        seed=request.seed,
        max_per_voter=request.max_per_voter,
        without_voters=request.without_voters,
        elo=request.elo,
        source=name,
        simulated=votes.simulated,
        left_out=votes.left_out,
    )
    boards, warnings = ranking.boards, [*votes.warnings, *ranking.warnings]
    if not votes.sides_known:
        boards = [board.model_copy(update={"position_bias": None}) for board in boards]
    amended = ranking.model_copy(update={"boards": boards, "warnings": warnings})
    return RankedVotes(votes.frame, amended)
