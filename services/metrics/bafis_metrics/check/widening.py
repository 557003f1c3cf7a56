"""A stored 95% interval, widened for the number of figures that are checked."""

import math

from scipy import optimize, special

from bafis_metrics.check.findings import ResultRow
from bafis_metrics.intervals import TAIL, Z
from bafis_metrics.measures.second import PREFIX
from bafis_metrics.measures.table import find_measure

SIZES = (1e-3, 1e12)


def widened(
    figure: ResultRow, low: float, high: float, among: int, clusters: int | None
) -> tuple[float, float]:
    """A stored 95% interval, widened so that `among` such intervals hold together (Bonferroni).

    `clusters` counts the occupations that it generalises over, or its shared seeds.
    """
    if among == 1:
        return low, high
    tail, images = TAIL / among, figure.n or 1
    # With two or more images a prompt, at least half of them are degrees of freedom.
    freedom = max(clusters - 1 if clusters else images / 2, 1)
    stretch = float(special.stdtrit(freedom, tail) / special.stdtrit(freedom, TAIL))
    estimate = figure.estimate

    if (shift := _shift_to_share(figure)) is not None:
        # An uncertain variance shrinks the sample size, but not below the plain binomial one.
        shrink = (float(special.ndtri(tail)) / Z / stretch) ** 2
        plain = 0 if clusters else images

        def lower(share: float, end: float) -> float:
            bound = _lower_share(share, end, tail, shrink, plain)
            return min(bound, _lower_if_unanimous(share, end, tail, images))

        share = estimate + shift
        return lower(share, low + shift) - shift, 1 - lower(1 - share, 1 - high - shift) - shift
    if find_measure(figure.measure).scale == "root":
        least, most = (estimate**2 + stretch * (end**2 - estimate**2) for end in (low, high))
        return math.sqrt(max(least, 0)), math.sqrt(most)
    return estimate + stretch * (low - estimate), estimate + stretch * (high - estimate)


def _shift_to_share(figure: ResultRow) -> float | None:
    """What makes the figure a share, if anything does."""
    if find_measure(figure.measure).is_share:
        return 0.0
    if figure.target is not None:
        name = figure.measure.removeprefix(PREFIX)
        if name == "labour_gap":
            return figure.target
        if name == "amplification" and (figure.occupation or figure.category):
            return max(figure.target, 1 - figure.target)
    return None


def _lower_share(share: float, low: float, tail: float, shrink: float, plain: int) -> float:
    """The binomial bound at this tail, at the sample size that gave the bound `low`."""
    share = min(share, 1)
    if low <= 1e-9 or share <= 0:
        return 0.0

    def bound(size: float, chance: float) -> float:
        return float(special.betaincinv(share * size, (1 - share) * size + 1, chance))

    if bound(SIZES[1], TAIL) <= low:
        return low
    size = math.exp(
        optimize.brentq(lambda log: bound(math.exp(log), TAIL) - low, *map(math.log, SIZES))
    )
    return bound(min(size, max(plain, size * shrink)), tail)


def _lower_if_unanimous(share: float, low: float, tail: float, images: int) -> float:
    """Where prompts are nearly unanimous, the last few images are rare events, whose bound
    moves with the logarithm of the tail. The plain binomial bound holds in any case."""
    if not 0 < share <= 1:
        return low
    margin = min(share - low, -math.log(TAIL) / images) * math.log(tail) / math.log(TAIL)
    return max(
        share - margin, float(special.betaincinv(share * images, (1 - share) * images + 1, tail))
    )
