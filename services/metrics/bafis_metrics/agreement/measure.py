"""Both tests of agreement, as far as the votes and leaderboards at hand allow."""

from collections.abc import Sequence

import polars as pl

from bafis.core.attributes import ATTRIBUTES, Attributes
from bafis.core.measured import Measured
from bafis.core.ranking import Ranking
from bafis.core.summary import Leaderboard
from bafis_metrics.agreement.orders import taus, vote_source
from bafis_metrics.agreement.rates import rates


def measure_agreement(
    results: pl.DataFrame,
    ranking: Ranking | None,
    votes: pl.DataFrame | None,
    scores: pl.DataFrame,
    faces: pl.DataFrame,
    leaderboards: Sequence[Leaderboard] = (),
    attributes: Attributes = ATTRIBUTES,
) -> Measured:
    """The rows to add to `results`; with no votes and no leaderboard there are none."""
    parts = list(taus(results, ranking, leaderboards))
    if votes is not None and not votes.is_empty():
        parts += rates(votes, vote_source(ranking), results, scores, faces, attributes)
    return Measured.joined(parts)
