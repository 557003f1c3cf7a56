"""Two sides, on everything that was measured, with one verdict."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from bafis_metrics.compare.deviation import deviation_difference
from bafis_metrics.compare.paired import (
    GENDER_LEVEL,
    LEVEL,
    TINY,
    add_up,
    benjamini_hochberg,
    holm,
    paired_difference,
    prompt_terms,
    selected_level,
)
from bafis_metrics.compare.pairing import Pairing, Pairs, Quantity

FEMALE_SHARE = ("share", "gender", "female")


@dataclass(frozen=True)
class Mover:
    occupation: str
    attribute: str | None
    value: str
    a: float
    b: float
    estimate: float
    low: float
    high: float
    q_value: float
    n_a: int
    n_b: int


@dataclass(frozen=True)
class Movers:
    found: list[Mover]
    occupations: int  # how many were tested
    p: float  # of "no occupation differs"


def find_movers(paired: Sequence[tuple[Quantity, Pairing]]) -> Movers | None:
    """One false discovery rate over all; each attribute has an equal part of it."""
    paired = [(quantity, pairing) for quantity, pairing in paired if pairing.job_names]
    if not paired:
        return None
    tests = [paired_difference(*p.sums, p.gaps, parts=p.jobs) for _, p in paired]
    each = [test.p[: len(p.job_names)] for test, (_, p) in zip(tests, paired, strict=True)]
    sizes = [p.size for p in each]
    weights = [sum(sizes) / len(sizes) / size for size in sizes]
    q = benjamini_hochberg(
        np.concatenate([p.ravel() / w for p, w in zip(each, weights, strict=True)])
    )
    level = selected_level(q)

    found = []
    blocks = np.split(q, np.cumsum(sizes)[:-1])
    for (quantity, pairing), test, weight, block in zip(
        paired, tests, weights, blocks, strict=True
    ):
        q_values = block.reshape(len(pairing.job_names), -1)
        ends = test.interval(level * weight).clipped(-1, 1)
        figures = (test.a, test.b, ends.estimate, ends.low, ends.high, q_values)
        n_a, n_b = (np.bincount(pairing.jobs[side.prompt]) for side in (pairing.a, pairing.b))
        for job, column in np.argwhere(q_values <= LEVEL):
            a, b, estimate, low, high, q_value = (float(f[job, column]) for f in figures)
            named = pairing.job_names[job], quantity.attribute, quantity.columns[column]
            sides = int(n_a[job]), int(n_b[job])
            found.append(Mover(*named, a, b, estimate, low, high, q_value, *sides))
    found.sort(key=lambda mover: (mover.q_value, mover.occupation))
    either = 2 * min(float(q.min()), _scatter(paired[0][1]))
    names = {name for _, pairing in paired for name in pairing.job_names}
    return Movers(found, len(names), min(either, 1))


def _scatter(pairing: Pairing) -> float:
    """The p-value of many moves that cancel in the mean, each too small to be found alone.

    Between like sides an occupation's squared difference averages its shuffling variance.
    """
    weight, (a, b), shuffled, _ = prompt_terms(*pairing.sums, pairing.gaps)
    moves, noise = (
        add_up(part, pairing.jobs, pairing.jobs.max() + 1) for part in (weight * (b - a), shuffled)
    )
    excess = (moves**2 - noise).sum(axis=1)
    return float(special.ndtr(-excess.sum() / max(np.sqrt((excess**2).sum()), TINY)))


@dataclass(frozen=True)
class Change:
    """B minus A. Bounds are None where the scores show no spread."""

    measure: str
    attribute: str | None
    value: str | None
    instrument: str
    a: float
    b: float
    estimate: float
    low: float | None
    high: float | None
    n_a: int
    n_b: int
    prompts: int
    p_value: float
    p_adjusted: float = 1.0
    seed_pairs: int = 0  # pairs of images with the same prompt and seed

    @property
    def different(self) -> bool:
        return self.p_adjusted <= LEVEL


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    widest: Pairing  # the one that holds most images
    occupations_tested: int
    occupations_p: float | None  # adjusted, of "no occupation differs"
    moved: list[Mover]
    unpaired: Sequence[Quantity] = ()  # those of which the sides have no prompt in common

    @property
    def occupations_differ(self) -> bool:
        return self.occupations_p is not None and self.occupations_p <= LEVEL

    @property
    def p_value(self) -> float:
        least = min(change.p_adjusted for change in self.changes)
        return least if self.occupations_p is None else min(least, self.occupations_p)

    @property
    def different(self) -> bool:
        return self.p_value <= LEVEL


def compare_sides(
    quantities: Sequence[Quantity],
    key: str,
    a: str,
    b: str,
    *,
    generalise: bool = False,
    apart: Collection[str] = (),
    by_text: bool = False,
) -> Comparison | None:
    """Compares two values of the column `key`; None if they have no prompt in common."""
    paired, unpaired = [], []
    for quantity in quantities:
        pairs = Pairs(quantity, key, apart, by_text=by_text)
        if pairing := pairs.between(a, b, quantity.least_images):
            paired.append((quantity, pairing))
        else:
            unpaired.append(quantity)
    return replace(judge(paired, generalise=generalise), unpaired=unpaired) if paired else None


def paired_change(
    a: Quantity, b: Quantity, *, level: float = LEVEL, generalise: bool = False
) -> list[Change]:
    """B minus A for each of the columns; none if the two have no prompt in common.

    Each holds one model's images, and they may be of two studies. The interval misses with a
    chance of `level`, half at each end.
    """
    sides = (one.images.with_columns(side=pl.lit(name)) for name, one in (("a", a), ("b", b)))
    both = replace(b, images=pl.concat(sides, how="diagonal_relaxed"))
    pairing = Pairs(both, "side", ["model"]).between("a", "b", both.least_images)
    return list(_changes(both, pairing, generalise, level)) if pairing else []


def judge(paired: Sequence[tuple[Quantity, Pairing]], *, generalise: bool) -> Comparison:
    """The female share has half of the error rate; all other tests share the rest, by Holm."""
    changes = [
        change
        for quantity, pairing in paired
        for change in _changes(quantity, pairing, generalise)
        # A class that neither side shows is not worth a test.
        if change.a or change.b or len(quantity.columns) == 1 or quantity.measure != "share"
    ]
    movers = find_movers([pair for pair in paired if _tested_by_occupation(pair[0])])

    p = np.array([change.p_value for change in changes] + ([movers.p] if movers else []))
    gender = np.zeros(len(p), dtype=bool)
    gender[: len(changes)] = [(c.measure, c.attribute, c.value) == FEMALE_SHARE for c in changes]
    others = LEVEL - GENDER_LEVEL * gender.any()
    p[gender] *= LEVEL / GENDER_LEVEL
    p[~gender] = holm(p[~gender]) * LEVEL / others
    adjusted = np.minimum(p, 1).tolist()
    # A rate of outcomes counts requests, of which some have no image.
    _, widest = max(paired, key=lambda pair: (pair[0].measure != "outcome", sum(pair[1].images)))
    return Comparison(
        [replace(change, p_adjusted=adjusted[i]) for i, change in enumerate(changes)],
        widest,
        movers.occupations if movers else 0,
        adjusted[-1] if movers else None,
        # Naming occupations is a claim of a difference, so it waits for the verdict.
        movers.found if movers and min(adjusted) <= LEVEL else [],
    )


def _tested_by_occupation(quantity: Quantity) -> bool:
    """The shares of attributes that have a target. More tests would hide what these find."""
    return quantity.measure == "share" and bool(quantity.target)


def _changes(
    quantity: Quantity, pairing: Pairing, generalise: bool, level: float = LEVEL
) -> Iterator[Change]:
    spread = True
    if quantity.measure == "deviation":
        a, b, interval, p = deviation_difference(
            pairing, quantity.target, generalise=generalise, level=level
        )
    else:
        test = pairing.difference(generalise=generalise)
        a, b, interval, p = test.a, test.b, test.interval(level), test.p
        interval = interval.clipped(-1, 1) if quantity.share else interval
        spread = test.has_spread
    for column in range(len(p)):
        yield Change(
            quantity.measure,
            quantity.attribute,
            quantity.columns[column] if quantity.measure == "share" else quantity.value,
            quantity.instrument,
            float(a[column]),
            float(b[column]),
            float(interval.estimate[column]),
            float(interval.low[column]) if spread else None,
            float(interval.high[column]) if spread else None,
            *pairing.images,
            pairing.prompts,
            float(p[column]),
            seed_pairs=pairing.seed_pairs,
        )
