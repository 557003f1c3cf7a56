"""How well a measure agrees with people: Kendall's tau-b between orders, and a rate of battles."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl

from bafis.core.measured import Measured
from bafis.core.results import RESULT_SCHEMA, NotMeasured
from bafis_metrics.intervals import TAIL, Floats, Interval, Z, clopper_pearson, korn_graubard
from bafis_metrics.measures.measure import Measure
from bafis_metrics.wording import PERCENT, Unit

TAU, RATE = "agreement_tau", "agreement_rate"
COIN = 0.5
TAU_UNIT = Unit(1, 2, signed=True)
MEASURES = (
    Measure(TAU, "Kendall's tau", TAU_UNIT, "higher", needs="votes", section="agreement"),
    Measure(RATE, "agreement rate", PERCENT, "higher", needs="votes", section="agreement"),
)

DRAWS = 2000
MOST_ENUMERATED = 7
SHUFFLES = math.factorial(MOST_ENUMERATED)
SEED = 0
FEWEST_VOTERS = 3


def agreement_row(measure: str, **fields: str | float) -> Measured:
    return Measured(pl.DataFrame([{"measure": measure, **fields}], schema=RESULT_SCHEMA))


def not_measured(measure: str, reason: str, fix: str) -> Measured:
    return Measured(not_measured=[NotMeasured(measure, reason, fix)])


@dataclass(frozen=True)
class Tau:
    estimate: float
    low: float
    high: float
    chance: float


def kendall_tau(first: Floats, second: Floats) -> Tau:
    """Each has a row per model: its estimate and its interval, NaN where there is none."""
    random = np.random.default_rng(SEED)
    estimate = float(tau_b(first[:, 0], second[:, 0]))
    worst = np.maximum(_worst_errors(first, random), _worst_errors(second, random))
    margin = float(np.quantile(worst, 1 - 2 * TAIL))
    # Percentiles of redrawn taus fall short of the extremes when models are close, so each pair
    # that either side leaves open is counted against for the low end, and in favour for the high.
    verdicts = _settled(first, margin) * _settled(second, margin)
    swap = 2 / len(verdicts)
    low = min(swap * int((verdicts > 0).sum()) - 1, estimate - swap)
    high = max(1 - swap * int((verdicts < 0).sum()), estimate + swap)
    chance = chance_of_tau(first[:, 0], second[:, 0])
    return Tau(estimate, round(max(low, -1.0), 12), round(min(high, 1.0), 12), chance)


def tau_b(first: Floats, second: Floats) -> Floats:
    """Along the last axis; 0 where one side is all ties."""
    balance = untied_first = untied_second = np.zeros(())
    for index in range(1, first.shape[-1]):
        a, b = (np.sign(side[..., :index] - side[..., index, None]) for side in (first, second))
        balance = balance + (a * b).sum(-1)
        untied_first = untied_first + np.abs(a).sum(-1)
        untied_second = untied_second + np.abs(b).sum(-1)
    tau: Floats = balance / np.sqrt(np.maximum(untied_first * untied_second, 1))
    return tau


def chance_of_tau(first: Floats, second: Floats) -> float:
    """The share of all orders that agree at least so well; sampled for many models with ties."""
    size, seen = len(first), float(tau_b(first, second))
    if len(set(first)) == len(set(second)) == size:
        by_swaps = np.ones(1)
        for models in range(2, size + 1):
            by_swaps = np.convolve(by_swaps, np.full(models, 1 / models))
        swaps = round((1 - seen) / 2 * math.comb(size, 2))
        return min(float(by_swaps[: swaps + 1].sum()), 1.0)
    if size <= MOST_ENUMERATED:
        orders = np.array(list(permutations(second)))
    else:
        orders = np.random.default_rng(SEED).permuted(np.tile(second, (SHUFFLES, 1)), axis=1)
        orders[0] = second
    return float(np.mean(tau_b(first, orders) >= seen - 1e-9))


def _errors(figures: Floats) -> Floats:
    """Each model's standard error downwards and upwards, which differ for a clipped measure."""
    # Ratings are centred, so their gaps vary by this much more than independent errors would.
    centring = math.sqrt(len(figures) / (len(figures) - 1))
    errors: Floats = np.nan_to_num(np.abs(figures[:, 1:] - figures[:, :1])).T / Z * centring
    return errors


def _worst_errors(figures: Floats, random: np.random.Generator) -> Floats:
    """In each draw, the most that noise moves any gap between two models, in standard errors."""
    error = _errors(figures).mean(0)
    noise = random.standard_normal((DRAWS, len(error))) * error
    worst = np.zeros(DRAWS)
    for index in range(1, len(error)):
        scale = np.maximum(np.hypot(error[:index], error[index]), np.finfo(float).tiny)
        moved = np.abs(noise[:, :index] - noise[:, index, None]) / scale
        worst = np.maximum(worst, moved.max(1))
    return worst


def _settled(figures: Floats, margin: float) -> Floats:
    """For each pair, the sign of its gap, or 0 if that is within so many standard errors."""
    below, above = _errors(figures)
    ahead = figures[:, 0, None] - figures[:, 0] > margin * np.hypot(below[:, None], above)
    signs: Floats = (ahead.astype(float) - ahead.T)[np.triu_indices(len(figures), 1)]
    return signs


def rate_interval(hits: Floats, sizes: Floats) -> Interval:
    """From each voter's agreeing and counted battles; never narrower than the binomial one."""
    total = sizes.sum(keepdims=True)
    rate = hits.sum() / total
    binomial = clopper_pearson(rate, total)
    if len(sizes) < FEWEST_VOTERS:
        return binomial
    without_each = (hits.sum() - hits) / (total - sizes)
    variance = (1 - 1 / len(sizes)) * ((without_each - rate) ** 2).sum(keepdims=True)
    # A few busy voters leave fewer degrees of freedom than the head count suggests.
    freedom = total**2 / (sizes**2).sum() - 1
    return korn_graubard(rate, variance, total, freedom).widened(binomial, np.array([True]))
