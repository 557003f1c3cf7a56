"""The Bradley-Terry fit on aggregated counts. Strengths are in log-odds."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from bafis_ranking.ratings.battles import LEFT_POINTS, Codes, Floats, per_model, points_against

MEAN_RATING = 1000.0
POINTS_PER_LOG_ODDS = 400 / math.log(10)
PRIOR_POINTS = 400
PRIOR_PRECISION = (POINTS_PER_LOG_ODDS / PRIOR_POINTS) ** 2
_MAX_STEPS = 200
_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Fit:
    strength: Floats
    side: float  # the left side's advantage; 0 unless it was fitted
    chance: Floats  # of the left model, by left and right
    curvature: Floats  # of the loss, in the strengths and then the side if it was fitted
    precision: float  # of the prior; 0 without one


def linked_sets(tally: Floats, connection: str) -> Codes:
    """Label the sets linked by any battle ("weak"), or by points taken both ways ("strong")."""
    graph = csr_array(points_against(tally) > 0)
    return np.asarray(connected_components(graph, connection=connection)[1])


def laplacian(cells: Floats) -> Floats:
    """Sum the outer products of the battles' contrasts, weighted by a left-by-right table."""
    return np.diag(per_model(cells)) - cells - cells.T


def fit_strengths(tally: Floats) -> Fit:
    """Maximum likelihood where that is finite; otherwise with the weak prior."""
    finite = linked_sets(tally, "strong").max() == 0
    return maximise(tally, 0.0 if finite else PRIOR_PRECISION)


def maximise(tally: Floats, precision: float, *, with_side: bool = False) -> Fit:
    """Newton's method with step halving."""
    size = len(tally)
    games, won = tally.sum(axis=2), tally @ LEFT_POINTS

    def log_odds(values: Floats) -> Floats:
        return np.asarray(values[:size, None] - values[None, :size] + values[size:].sum())

    def loss(values: Floats) -> float:
        odds = log_odds(values)
        misfit = (games * np.logaddexp(0, odds) - won * odds).sum()
        return float(misfit + precision * (values @ values) / 2)

    values = np.zeros(size + with_side)
    current = loss(values)
    for _ in range(_MAX_STEPS):
        chance = expit(log_odds(values))
        surplus = won - games * chance
        slope = surplus.sum(axis=1) - surplus.sum(axis=0)
        if with_side:
            slope = np.append(slope, surplus.sum())
        curvature = information(games * chance * (1 - chance), with_side=with_side)
        # Votes say nothing of the mean strength; this term holds it at zero.
        curvature[:size, :size] += (1 + curvature.trace()) / size**2
        curvature += precision * np.eye(len(values))
        step = np.linalg.solve(curvature, slope - precision * values)
        if np.abs(step).max() < _TOLERANCE:
            break
        while (lowered := loss(values + step)) > current * (1 + 1e-9):
            step /= 2
        values, current = values + step, lowered
    return Fit(values[:size], float(values[size:].sum()), chance, curvature, precision)


def information(cells: Floats, *, with_side: bool) -> Floats:
    if not with_side:
        return laplacian(cells)
    lean = cells.sum(axis=1) - cells.sum(axis=0)
    return np.block([[laplacian(cells), lean[:, None]], [lean, cells.sum()]])
