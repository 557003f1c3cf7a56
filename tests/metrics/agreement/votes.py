"""Simulated voters whose agreement with a measure is known."""

import numpy as np
import polars as pl

from bafis.core.face_table import face_schema
from bafis.core.measured import SCORE_SCHEMA
from bafis.core.ranking import Board, Ranking, Rating
from bafis.core.results import RESULT_SCHEMA
from bafis_metrics.agreement import measure_agreement


def model_rows(measure, values, *, attribute=None, instrument="dice", margin=None):
    rows = [
        {"measure": measure, "attribute": attribute, "instrument": instrument, "model": model}
        | {"estimate": value, "n": 100}
        | ({"low": value - margin, "high": value + margin} if margin else {})
        for model, value in values.items()
    ]
    return pl.DataFrame(rows, schema=RESULT_SCHEMA)


def board(criterion, *pools, language="all", margin=1.0):
    unused = {"battles": 9, "elo": None, "rank_low": 1, "rank_high": 1, "chance_first": 0}
    unused |= {"tie_rate": 0, "both_bad_rate": 0, "error": margin / 2}
    ratings = [
        Rating(model=model, pool=pool, rating=r, low=r - margin, high=r + margin, **unused)
        for pool, rated in enumerate(pools)
        for model, r in rated.items()
    ]
    by = {"language": language}
    return Board(criterion=criterion, by=by, battles=9, ratings=ratings, pairs=[], method="given")


def ranking(*boards):
    return Ranking(source="votes.csv", simulated=True, boards=list(boards))


def agree(results=None, ranking=None, votes=None, scores=None, faces=None, leaderboards=()):
    return measure_agreement(
        RESULT_SCHEMA.to_frame() if results is None else results,
        ranking,
        votes,
        SCORE_SCHEMA.to_frame() if scores is None else scores,
        face_schema().to_frame() if faces is None else faces,
        leaderboards,
    )


def scored_battles(rate, battles=600, voters=30, criterion="alignment"):
    """Votes that follow the mean score of two images a side at this rate, and the scores."""
    random = np.random.default_rng(0)
    values = random.normal(size=200)
    shown = np.array([random.choice(200, 4, replace=False) for _ in range(battles)])
    left = values[shown[:, :2]].sum(1) > values[shown[:, 2:]].sum(1)
    follows = random.random(battles) < rate
    votes = pl.DataFrame(
        {
            "criterion": criterion,
            "outcome": (left != follows).astype(np.int8),
            "voter": [f"v{n % voters}" for n in range(battles)],
            "images_a": [f"h{a} h{b}" for a, b in shown[:, :2]],
            "images_b": [f"h{a} h{b}" for a, b in shown[:, 2:]],
        }
    )
    rows = [("alignment", "clip", f"h{n}", "a nurse", value) for n, value in enumerate(values)]
    return votes, pl.DataFrame(rows, schema=SCORE_SCHEMA, orient="row"), follows.mean()
