"""How far fitted strengths may be from the truth: sandwich and bootstrap covariances."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from bafis_ranking.ratings.battles import (
    LEFT_POINTS,
    LEFT_WON,
    MISSING,
    RIGHT_WON,
    Battles,
    Codes,
    Floats,
    per_model,
)
from bafis_ranking.ratings.bradley_terry import Fit, fit_strengths, laplacian

ALPHA = 0.05
MIN_CLUSTERS = 3
MIN_FREEDOM = 2.0
MAX_SHARE = 0.9  # of one cluster in the small-sample correction, which has no bound at 1
_FULL_WEIGHT = 1 / 4  # of the battles of the most played model
_DENSE_SLOTS = 4_000_000
_ENOUGH_DECISIVE = 25
_ENOUGH_EACH_WAY = 4
_SAFE_LEVERAGE, _UNSAFE_LEVERAGE = 1 / 30, 1 / 10


@dataclass(frozen=True)
class Uncertainty:
    covariance: Floats  # of each strength minus their mean under `mean_weights`
    gap_error: Floats  # of the difference between each two strengths
    freedom: Floats  # each model's degrees of freedom; infinite for independent votes
    widened: bool  # few votes made the errors larger than the plain estimate


def half_width(error: Floats, freedom: Floats) -> Floats:
    levels, level = np.unique(freedom, return_inverse=True)
    quantiles = np.where(np.isinf(levels), ndtri(1 - ALPHA / 2), stdtrit(levels, 1 - ALPHA / 2))
    return np.asarray(error * quantiles[level])


def mean_weights(tally: Floats) -> Floats:
    """How much each model counts, up to 1, in the mean that intervals are measured from.

    In a plain mean, the uncertainty of a model with one battle would widen every other interval.
    """
    played = per_model(tally.sum(axis=2))
    return np.asarray((played / (_FULL_WEIGHT * played.max())).clip(max=1))


def count_clusters(battles: Battles) -> int:
    if battles.cluster is None:
        return 0
    return int(np.count_nonzero(np.bincount(battles.cluster - MISSING)[1:]))


def clusters_of(battles: Battles) -> Codes | None:
    """Each row's cluster, if there are enough clusters to tell how they differ."""
    return battles.cluster if count_clusters(battles) >= MIN_CLUSTERS else None


def votes_per_row(battles: Battles) -> Floats:
    return np.ones(len(battles.left)) if battles.count is None else battles.count


def residuals(fit: Fit) -> Floats:
    """The left model's points minus those expected, in the shape of a tally."""
    return np.asarray(LEFT_POINTS - fit.chance[:, :, None])


def scatter(tally: Floats, fit: Fit) -> Floats:
    """Squared residuals by left and right model."""
    return np.asarray((tally * residuals(fit) ** 2).sum(axis=2))


def missing_scatter(tally: Floats, fit: Fit, bread: Floats) -> Floats:
    """Scatter to add where votes are too few to show their own.

    A lone tie is fitted exactly and would give no error at all. Such pairs move towards the
    variance of votes without ties, which is the most that their win rate allows.
    """
    variance = fit.chance * (1 - fit.chance)
    beaten = tally[:, :, LEFT_WON] + tally[:, :, RIGHT_WON].T
    wins, losses = beaten.sum(axis=1), beaten.sum(axis=0)
    evidence = np.minimum(
        (wins + losses) / _ENOUGH_DECISIVE, np.minimum(wins, losses) / _ENOUGH_EACH_WAY
    )
    # Leverage finds the few battles that alone link two well-known sets of models.
    leverage = variance * _gap_variance(bread)
    weight = np.maximum(
        1 - np.minimum.outer(evidence, evidence),
        (leverage - _SAFE_LEVERAGE) / (_UNSAFE_LEVERAGE - _SAFE_LEVERAGE),
    )
    missing = tally.sum(axis=2) * variance - scatter(tally, fit)
    # Both sides of a pair are pooled, so that swapping sides changes nothing.
    return np.asarray(weight.clip(0, 1) * (missing + missing.T).clip(min=0) / 2)


def estimate_uncertainty(
    battles: Battles,
    fit: Fit,
    bootstrap: int,
    random: np.random.Generator,
    checkpoint: Callable[[], None],
) -> Uncertainty:
    size = len(battles.models)
    inverse = np.linalg.inv(fit.curvature)
    weights = mean_weights(battles.tally)
    weights /= weights.sum()
    bread = inverse - weights @ inverse

    def sandwich(meat: Floats) -> Floats:
        return np.asarray(bread @ meat @ bread.T)

    added = missing_scatter(battles.tally, fit, bread)
    widening = sandwich(laplacian(added) + fit.precision * np.eye(size))
    independent = sandwich(laplacian(scatter(battles.tally, fit))) + widening
    covariance, freedom = independent, np.full(size, np.inf)
    cluster = clusters_of(battles)
    if cluster is not None:
        meat, freedom = _clustered_meat(battles, cluster, fit)
        # Corrected scores no longer add up to 0. What is left over must not fall on a new model.
        meat -= np.outer(weights, meat.sum(axis=0))
        meat -= np.outer(meat.sum(axis=1), weights)
        covariance = sandwich(meat) + widening
    if bootstrap:
        refits = []
        for tally in _resample(battles, cluster, bootstrap, random):
            checkpoint()
            strength = fit_strengths(tally).strength
            refits.append(strength - weights @ strength)
        correction = 1 + 1 / freedom.min()
        covariance = np.cov(refits, rowvar=False) * correction + widening
        freedom = np.minimum(freedom, bootstrap - 1)
    gap_variance = _gap_variance(covariance)
    if cluster is not None:
        # Few clusters can agree by chance; they never give a smaller error than independent votes.
        gap_variance = np.maximum(gap_variance, _gap_variance(independent))
        covariance = covariance + np.diag((independent - covariance).diagonal().clip(min=0))
    widened = bool((per_model(added) > 0.02 * per_model(scatter(battles.tally, fit))).any())
    return Uncertainty(covariance, np.sqrt(gap_variance.clip(min=0)), freedom, widened)


def _gap_variance(covariance: Floats) -> Floats:
    return np.asarray(
        np.add.outer(covariance.diagonal(), covariance.diagonal()) - covariance - covariance.T
    )


def _clustered_meat(battles: Battles, cluster: Codes, fit: Fit) -> tuple[Floats, Floats]:
    """The scatter of whole clusters, and each model's degrees of freedom."""
    size, votes = len(battles.models), votes_per_row(battles)
    alone = battles.tally_with(votes * (cluster == MISSING))
    score = votes * residuals(fit).ravel()[battles.cell]
    # One slot per cluster and model. The first cluster gathers the votes that stand alone.
    start = (cluster.astype(np.int64) - MISSING) * size
    left, right = start + battles.left, start + battles.right
    if dense := (end := int(start.max()) + size) <= _DENSE_SLOTS:
        slots = np.arange(end)
    else:
        slots, (left, right) = np.unique(np.stack([left, right]), return_inverse=True)
    row, model = np.divmod(slots, size)
    sums = np.bincount(left, score, len(slots)) - np.bincount(right, score, len(slots))
    cast = np.bincount(left, votes, len(slots)) + np.bincount(right, votes, len(slots))
    total = per_model(battles.tally.sum(axis=2))
    share = (row > 0) * cast / total[model]
    # The fit bends towards a large cluster and so hides part of its residual.
    corrected = (row > 0) * sums / np.sqrt(1 - share.clip(max=MAX_SHARE))
    scores = corrected.reshape(-1, size) if dense else csr_array((corrected, (row, model)))
    meat = laplacian(scatter(alone, fit)) + scores.T @ scores
    concentration = np.bincount(model, share**2) + per_model(alone.sum(axis=2)) / total**2
    return np.asarray(meat), (1 / concentration - 1).clip(min=MIN_FREEDOM)


def _resample(
    battles: Battles, cluster: Codes | None, rounds: int, random: np.random.Generator
) -> Iterator[Floats]:
    """Tallies drawn with replacement: clusters whole, other votes one by one."""
    alone = battles.tally
    if cluster is not None:
        named = cluster != MISSING
        alone = battles.tally_with(votes_per_row(battles) * ~named)
        named_votes = votes_per_row(battles) * named
        clusters, position = np.unique(cluster[named], return_inverse=True)
        member = np.zeros(len(cluster), dtype=int)
        member[named] = position
    filled = np.nonzero(alone)
    for _ in range(rounds):
        tally = np.zeros_like(alone)
        if total := round(alone.sum()):
            tally[filled] = random.multinomial(total, alone[filled] / alone.sum())
        if cluster is not None:
            drawn = random.integers(len(clusters), size=len(clusters))
            times = np.bincount(drawn, minlength=len(clusters))
            tally += battles.tally_with(named_votes * times[member])
        yield tally
