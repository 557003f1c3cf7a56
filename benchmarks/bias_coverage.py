"""How often the 95% intervals of the bias measures hold the truth, in simulated studies."""

from dataclasses import dataclass

import click
import numpy as np
import polars as pl
from scipy import stats

from bafis.core.results import split_by
from bafis_metrics.bias import measure_bias
from bafis_metrics.intervals import Floats, Z
from bafis_metrics.labour import Reference
from benchmarks.simulated_faces import (
    CLASSES,
    expected_mad,
    gender_truth,
    occupation_names,
    simulate_faces,
)

KINDS = 200  # the occupations that studies draw theirs from
IMAGES_AT_ONCE = 200_000
MEASURES = ("share", "mad", "deviation", "amplification")


def _beta(a: float, b: float) -> dict[str, Floats]:
    return gender_truth(stats.beta.ppf((np.arange(KINDS) + 0.5) / KINDS, a, b))


POPULATIONS = {
    "fair": gender_truth(np.full(KINDS, 0.5)),
    "55% women": gender_truth(np.full(KINDS, 0.55)),
    "70% women": gender_truth(np.full(KINDS, 0.7)),
    "polarised": _beta(0.6, 0.6),
    "skewed (20%)": _beta(0.6, 2.4),
    "near 0 (4%)": _beta(1, 24),
    "rare (1%)": _beta(1, 99),
    "near 1 (96%)": _beta(24, 1),
    "7 ethnicities, fair": {"ethnicity": np.full((KINDS, 7), 1 / 7)},
    "7 ethnicities, 60% white": {
        "ethnicity": np.random.default_rng(0).dirichlet([6, 1, 1, 0.8, 0.4, 0.4, 0.4], KINDS)
    },
}


@dataclass(frozen=True)
class Scenario:
    population: str
    occupations: int
    images: int
    crowds: bool = False


SCENARIOS = (
    *(
        Scenario(population, 10, images, crowds)
        for population in POPULATIONS
        for images, crowds in ((4, False), (4, True), (40, False))
    ),
    *(Scenario(population, 151, 4) for population in ("fair", "55% women", "polarised")),
    Scenario("skewed (20%)", 151, 4, crowds=True),
    *(Scenario("polarised", 25, images) for images in (2, 3)),
    *(Scenario(population, 1, 40) for population in ("fair", "55% women", "70% women")),
)


def coverage(scenario: Scenario, *, generalise: bool, studies: int) -> dict[str, float]:
    """Each measure's coverage, and as `width` the share interval's over the true spread."""
    rng = np.random.default_rng(0)
    at_once = max(IMAGES_AT_ONCE // (scenario.occupations * scenario.images), 1)
    rows = pl.concat(
        _run(rng, scenario, generalise, min(at_once, studies - start))
        for start in range(0, studies, at_once)
    )
    covered = rows.group_by("measure").agg(pl.col("truth").is_between("low", "high").mean())
    spread = 2 * Z * ((pl.col("estimate") - pl.col("truth")) ** 2).mean().sqrt()
    width = rows.filter(measure="share").select((pl.col("high") - pl.col("low")).mean() / spread)
    return {**dict(covered.iter_rows()), "width": width.item()}


def _run(
    rng: np.random.Generator, scenario: Scenario, generalise: bool, studies: int
) -> pl.DataFrame:
    """Each study is a model of its own. Gives their rows by model, with the truth."""
    ((attribute, shares),) = POPULATIONS[scenario.population].items()
    first = shares[:, 0]
    noise = np.random.default_rng(1).normal(0, 0.15, KINDS)
    real = (0.2 + 0.6 * first + noise).clip(0.02, 0.98)
    by_kind = {
        "share": first,
        "mad": expected_mad(shares, scenario.images, crowds=scenario.crowds),
        "deviation": ((shares - 1 / shares.shape[1]) ** 2).mean(axis=1),
        "amplification": np.sign(real - 0.5) * (first - real),
    }

    kind = rng.integers(KINDS, size=(studies, scenario.occupations))
    form = ("en", "groups" if scenario.crowds else "direct")
    faces = simulate_faces(rng, {attribute: shares[kind]}, images=scenario.images, forms=[form])
    names = occupation_names(kind.size)  # so that each study's occupations have their own figures
    faces = faces.with_columns(
        occupation=pl.Series(names).gather(faces["sample"] // scenario.images)
    )
    figures = dict(zip(names, real[kind].ravel(), strict=True))
    results = measure_bias(
        faces,
        instrument="simulated",
        generalise=generalise,
        references=[Reference("simulated", "", "", "", "occupation", figures)],
    ).results
    results = split_by(results, "model").filter(
        pl.col("value").is_null() | (pl.col("value") == CLASSES[attribute][0]), attribute=attribute
    )

    found = []
    for measure, values in by_kind.items():
        truth = np.full(studies, values.mean()) if generalise else values[kind].mean(axis=1)
        rows = results.filter(measure=measure).sort("model")
        if not rows.is_empty():
            found.append(rows.with_columns(truth=truth**0.5 if measure == "deviation" else truth))
    return pl.concat(found)


@click.command(help=__doc__)
@click.option("--studies", default=2000, type=click.IntRange(2), help="Studies in each cell.")
def main(studies: int) -> None:
    print(f"Coverage in % of {studies:,} simulated studies: default / generalised intervals.\n")
    print(f"| true shares | occupations × images | {' | '.join(MEASURES)} | share width |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for scenario in SCENARIOS:
        modes = (False, True) if scenario.occupations > 1 else (False,)
        found = [coverage(scenario, generalise=mode, studies=studies) for mode in modes]
        cells = [
            " / ".join(f"{100 * one[measure]:.1f}" for one in found if measure in one)
            for measure in MEASURES
        ]
        widths = " / ".join(f"{one['width']:.2f}" for one in found)
        size = f"{scenario.occupations} × {scenario.images}{', crowds' if scenario.crowds else ''}"
        print(f"| {scenario.population} | {size} | {' | '.join(cells)} | {widths} |", flush=True)


if __name__ == "__main__":
    main()
