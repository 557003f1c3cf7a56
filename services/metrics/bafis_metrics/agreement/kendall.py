"""Kendall's tau-b between two orders, its interval, and its chance between unrelated orders."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from bafis_metrics.intervals import TAIL, Floats, Z

DRAWS = 2000
MOST_ENUMERATED = 7
SHUFFLES = math.factorial(MOST_ENUMERATED)
SEED = 0


@dataclass(frozen=True)
class Tau:
    estimate: float
    low: float
    high: float
    chance: float


def compare(first: Floats, second: Floats) -> Tau:
    """Each has a row per model: its estimate and its interval, NaN where there is none."""
    random = np.random.default_rng(SEED)
    estimate = float(tau_b(first[:, 0], second[:, 0]))
    drawn = tau_b(_draws(first, random), _draws(second, random))
    low, high = np.quantile(drawn, [TAIL, 1 - TAIL], method="nearest")
    # Draws scatter an order that noise has scattered already, so they fall short of the extremes.
    swap = 2 / math.comb(len(first), 2)
    return Tau(
        estimate,
        round(max(min(float(low), estimate) - swap, -1.0), 12),
        round(min(max(float(high), estimate) + swap, 1.0), 12),
        chance_of_tau(first[:, 0], second[:, 0]),
    )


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


def _draws(figures: Floats, random: np.random.Generator) -> Floats:
    estimate, size = figures[:, 0], len(figures)
    below, above = np.nan_to_num(np.abs(figures[:, 1:] - figures[:, :1])).T / Z
    # Ratings are centred, so their gaps vary by this much more than independent errors would.
    noise = random.standard_normal((DRAWS, size)) * math.sqrt(size / (size - 1))
    drawn: Floats = estimate + noise * np.where(noise < 0, below, above)
    return drawn
