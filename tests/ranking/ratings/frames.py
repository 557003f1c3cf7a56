import numpy as np
import polars as pl

from bafis.core.vote_table import OUTCOMES, VOTE_SCHEMA
from bafis_ranking.ratings import rank_votes


def votes(*rows, **columns):
    """Rows of (left, right, outcome, times)."""
    cast = [(a, b, "overall", OUTCOMES.index(won)) for a, b, won, n in rows for _ in range(n)]
    frame = pl.DataFrame(cast, schema=VOTE_SCHEMA, orient="row")
    return frame.with_columns(pl.Series(name, values) for name, values in columns.items())


def tournament(seed=0, size=2000, models=4, voters=0, opinion=0.0, left_advantage=0.0):
    """Simulated votes in which m0 is the weakest model; opinions are in log-odds."""
    random = np.random.default_rng(seed)
    left = random.integers(models, size=size)
    right = (left + random.integers(1, models, size=size)) % models
    voter = random.integers(max(voters, 1), size=size)
    taste = np.linspace(0, 1, models) + opinion * random.normal(size=(max(voters, 1), models))
    odds = taste[voter, left] - taste[voter, right] + left_advantage
    lost = random.random(size) > 1 / (1 + np.exp(-odds))
    frame = pl.DataFrame(
        {
            "model_a": [f"m{model}" for model in left],
            "model_b": [f"m{model}" for model in right],
            "criterion": ["overall"] * size,
            "outcome": lost.astype(np.int8),
        }
    )
    return frame.with_columns(voter=pl.Series([f"v{v}" for v in voter])) if voters else frame


def board(frame, **options):
    return rank_votes(frame, **options).boards[0]


def figures(found, field):
    return {rating.model: getattr(rating, field) for rating in found.ratings}
