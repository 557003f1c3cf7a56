"""The advantage of being shown on the left, fitted apart so that it never moves a rating."""

import numpy as np

from bafis.core.ranking import PositionBias
from bafis_ranking.ratings.battles import MISSING, Battles, Floats
from bafis_ranking.ratings.bradley_terry import (
    POINTS_PER_LOG_ODDS,
    PRIOR_PRECISION,
    information,
    maximise,
)
from bafis_ranking.ratings.uncertainty import (
    MAX_SHARE,
    MIN_FREEDOM,
    clusters_of,
    half_width,
    missing_scatter,
    residuals,
    scatter,
)


def position_bias(battles: Battles) -> PositionBias | None:
    """None for counts, whose sides are arbitrary, and where sides and strengths are confounded."""
    tally = battles.tally
    if battles.count is not None or not _sides_vary(tally.sum(axis=2)):
        return None
    fit = maximise(tally, PRIOR_PRECISION, with_side=True)
    bread = np.linalg.inv(fit.curvature).astype(float)
    row = bread[-1]
    pull = row[:-1, None] - row[None, :-1] + row[-1]
    widening = (pull**2 * missing_scatter(tally, fit, bread[:-1, :-1])).sum() + fit.precision * (
        row @ row
    )
    variance, freedom = (pull**2 * scatter(tally, fit)).sum(), np.inf
    if (cluster := clusters_of(battles)) is not None:
        influence = (pull[:, :, None] * residuals(fit)).ravel()[battles.cell]
        alone = influence[cluster == MISSING]
        sums = np.bincount(cluster - MISSING, influence)[1:]
        share = np.bincount(cluster - MISSING)[1:] / len(cluster)
        clustered = (sums**2 / (1 - share.clip(max=MAX_SHARE))).sum() + (alone**2).sum()
        variance = max(variance, clustered)
        freedom = max(1 / ((share**2).sum() + len(alone) / len(cluster) ** 2) - 1, MIN_FREEDOM)
    error = POINTS_PER_LOG_ODDS * np.sqrt([variance + widening])
    margin = half_width(error, np.array([freedom]))[0]
    estimate = POINTS_PER_LOG_ODDS * fit.side
    return PositionBias(estimate=estimate, low=estimate - margin, high=estimate + margin)


def _sides_vary(games: Floats) -> bool:
    """Whether no set of strengths could mimic an advantage of the left side."""
    matrix = information((games > 0).astype(float), with_side=True)
    lean = matrix[-1, :-1]
    mimicked = lean @ np.linalg.solve(matrix[:-1, :-1] + 1e-9 * np.eye(len(lean)), lean)
    return bool(matrix[-1, -1] - mimicked > 0.05)
