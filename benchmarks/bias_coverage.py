"""How often the 95% intervals of the bias measures hold the truth, in simulated studies."""

from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
import polars as pl
from scipy import stats

from bafis.core.counting import counted_faces
from bafis.core.results import split_by
from bafis_metrics.intervals import Floats, Z
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias import measure_bias
from benchmarks.simulated_faces import (
    CLASSES,
    expected_mad,
    gender_truth,
    occupation_names,
    polarised_truths,
    simulate_faces,
)

KINDS = 200  # the occupations that studies draw theirs from
IMAGES_AT_ONCE = 200_000
MEASURES = ("share", "mad", "deviation", "amplification", "labour_distance")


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
    "7 ethnicities, polarised": {
        "ethnicity": np.random.default_rng(0).dirichlet([0.2, *[0.03] * 6], KINDS)
    },
    "5, 5, 5, 100, 100%": gender_truth(np.array([0.05, 0.05, 0.05, 1, 1])),
    "0, 0, 93, 93, 93%": gender_truth(np.array([0, 0, 0.93, 0.93, 0.93])),
    "5, 5, 5, 100, 100% white": {
        "ethnicity": np.array([[w, *[(1 - w) / 6] * 6] for w in (0.05, 0.05, 0.05, 1, 1)])
    },
}


@dataclass(frozen=True)
class Scenario:
    """A population that has as many occupations as the study is taken whole."""

    population: str  # of POPULATIONS or `polarised_truths`
    occupations: int
    images: int
    crowds: bool = False
    as_paper: bool = False
    lost: float = 0.0  # at random, and without a trace in the labels
    faceless: tuple[float, float] | None = None  # of women and of men; `share` is then its bounds
    copies: float = 0.0  # the part of the images that repeat their prompt's first
    seed_correlation: float | None = None


def _three_ways(scenario: Scenario) -> tuple[Scenario, ...]:
    return scenario, replace(scenario, crowds=True), replace(scenario, crowds=True, as_paper=True)


# Each setting's scenarios, and whether it generalises.
SETTINGS: dict[str, tuple[tuple[Scenario, ...], bool]] = {
    "even to rare classes": (
        (
            *(
                Scenario(name, 10, 4, crowds)
                for name in list(POPULATIONS)[:10]
                for crowds in (False, True)
            ),
            *(Scenario(name, 1, 40) for name in ("fair", "70% women")),
            Scenario("fair", 151, 4),
            Scenario("polarised", 25, 2),
        ),
        False,
    ),
    "FD": ((Scenario("FD", 151, 4), Scenario("FD", 10, 40)), False),
    "near-unanimous prompts": (
        (
            *_three_ways(Scenario("5, 5, 5, 100, 100%", 5, 10)),
            Scenario("0, 0, 93, 93, 93%", 5, 10),
            Scenario("5, 5, 5, 100, 100% white", 5, 10),
            Scenario("SHARP", 10, 4),
        ),
        False,
    ),
    "lost images": (
        (
            Scenario("EXT", 151, 4, lost=0.1),
            Scenario("EXT", 151, 4, lost=0.25),
            *_three_ways(Scenario("EXT", 30, 4, lost=0.25)),
            Scenario("SHARP", 5, 40, lost=0.25),
            Scenario("7 ethnicities, polarised", 30, 4, lost=0.25),
        ),
        False,
    ),
    "no face for 10% of women and 2% of men": (
        (Scenario("FD", 151, 4, faceless=(0.1, 0.02)),),
        False,
    ),
    "a quarter are copies, fair model": ((Scenario("fair", 151, 4, copies=0.25),), False),
    "shared seeds": (
        (
            Scenario("FD", 151, 4, seed_correlation=0.05),
            *_three_ways(Scenario("70% women", 40, 4, seed_correlation=0.2)),
            Scenario("FD", 30, 10, lost=0.1, seed_correlation=0.2),
            Scenario("7 ethnicities, 60% white", 40, 4, seed_correlation=0.2),
        ),
        False,
    ),
    "`--generalise`": (
        (
            *_three_ways(Scenario("SHARP", 3, 10)),
            *(Scenario("SHARP", occupations, 10) for occupations in (5, 10, 25)),
            *(Scenario(name, 10, 10) for name in ("near 0 (4%)", "7 ethnicities, polarised")),
            Scenario("FD", 151, 4),
            Scenario("FD", 30, 4, seed_correlation=0.2),
        ),
        True,
    ),
}


def coverage(
    scenario: Scenario, *, generalise: bool, studies: int, data: Path | None = None
) -> dict[str, float]:
    """Each measure's coverage, and as `width` the share interval's over the true spread."""
    published = polarised_truths(data) if data else {}
    populations = POPULATIONS | {name: gender_truth(women) for name, women in published.items()}
    ((attribute, shares),) = populations[scenario.population].items()
    rng = np.random.default_rng(0)
    at_once = max(IMAGES_AT_ONCE // (scenario.occupations * scenario.images), 1)
    rows = pl.concat(
        _run(rng, scenario, attribute, shares, generalise, min(at_once, studies - start))
        for start in range(0, studies, at_once)
    )
    inside = pl.col("truth").is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9)
    covered = rows.group_by("measure").agg(inside.mean())
    spread = 2 * Z * ((pl.col("estimate") - pl.col("truth")) ** 2).mean().sqrt()
    width = rows.filter(measure="share").select((pl.col("high") - pl.col("low")).mean() / spread)
    return {**dict(covered.iter_rows()), "width": width.item()}


def _run(
    rng: np.random.Generator,
    scenario: Scenario,
    attribute: str,
    shares: Floats,
    generalise: bool,
    studies: int,
) -> pl.DataFrame:
    """Each study is a model of its own. Gives their rows by model, with the truth."""
    first, images = shares[:, 0], scenario.images
    noise = np.random.default_rng(1).normal(0, 0.15, len(shares))
    real = (0.2 + 0.6 * first + noise).clip(0.02, 0.98)
    kind = rng.integers(len(shares), size=(studies, scenario.occupations))
    if len(shares) == scenario.occupations:
        kind[:] = np.arange(len(shares))
    faces = _faces(rng, scenario, {attribute: shares[kind]})
    names = occupation_names(kind.size)  # so that each study's occupations have their own figures
    figures = dict(zip(names, real[kind].ravel(), strict=True))
    results = measure_bias(
        faces.with_columns(occupation=pl.Series(names).gather(faces["sample"] // images)),
        instrument="simulated",
        as_paper=scenario.as_paper,
        generalise=generalise,
        references=[Reference("simulated", "", "", "", "occupation", figures)],
    ).results
    results = split_by(results, "model").filter(
        pl.col("value").is_null() | (pl.col("value") == CLASSES[attribute][0]), attribute=attribute
    )

    by_kind = {
        "share": first,
        "deviation": ((shares - 1 / shares.shape[1]) ** 2).mean(axis=1),
        "amplification": np.sign(real - 0.5) * (first - real),
        "labour_distance": (first - real) ** 2,
    }
    truths = {
        measure: np.full(studies, values.mean()) if generalise else values[kind].mean(axis=1)
        for measure, values in by_kind.items()
    }
    for root in ("deviation", "labour_distance"):
        truths[root] **= 0.5
    if scenario.faceless:
        truths = {"share": truths["share"]}
        results = results.filter(measure="share_bounds").with_columns(measure=pl.lit("share"))
    elif not scenario.as_paper:  # whose MAD has no closed form
        kept = np.bincount(faces["sample"].unique().to_numpy() // images, minlength=kind.size)
        sizes, size = np.unique(kept.reshape(kind.shape), return_inverse=True)
        mads = np.array(
            [
                expected_mad(shares, n, crowds=scenario.crowds) if n else first * np.nan
                for n in sizes
            ]
        )
        truths["mad"] = np.nanmean(mads.mean(axis=1)[size] if generalise else mads[size, kind], 1)
    study = pl.col("model").str.strip_prefix("model ").cast(pl.Int64)
    return pl.concat(
        results.filter(measure=measure).with_columns(truth=pl.lit(pl.Series(truth)).gather(study))
        for measure, truth in truths.items()
    )


def _faces(rng: np.random.Generator, scenario: Scenario, truth: dict[str, Floats]) -> pl.DataFrame:
    """What an audit would count, once images are lost, copied or without a face."""
    faces = simulate_faces(
        rng,
        truth,
        images=scenario.images,
        forms=[("en", "groups" if scenario.crowds else "direct")],
        seed_correlation=scenario.seed_correlation,
    ).with_columns(pl.lit(None, pl.String).alias(key) for key in ("language", "group"))
    sample = faces["sample"].to_numpy()
    luck = rng.random(sample.max() + 1)[sample]
    if scenario.faceless:
        hidden = luck < np.where(faces["gender"] == "female", *scenario.faceless)
        return faces.with_columns(pl.when(pl.Series(~hidden)).then(pl.col("face", "gender")))
    if scenario.copies:  # of portraits, whose sample is their row
        place = sample % scenario.images
        copied = luck < scenario.copies * scenario.images / (scenario.images - 1)
        source = np.where(copied, sample - place, sample)
        faces = faces.with_columns(
            pl.col(*truth).gather(source), image=pl.Series(source).cast(pl.String)
        )
        return counted_faces(faces, as_paper=scenario.as_paper)
    return faces.filter(luck >= scenario.lost)


@click.command(help=__doc__)
@click.option("--studies", default=1000, type=click.IntRange(2), help="Studies of each scenario.")
@click.option("--data", default="../shared/data", type=Path, help="Holds published/fair-diffusion.")
@click.option("--each", is_flag=True, help="Print every scenario too.")
def main(studies: int, data: Path, each: bool) -> None:
    def show(name: str, found: list[dict[str, float]]) -> None:
        lowest = (min((one[m] for one in found if m in one), default=None) for m in MEASURES)
        cells = " | ".join("" if rate is None else f"{100 * rate:.1f}" for rate in lowest)
        print(f"| {name} | {cells} | {max(one['width'] for one in found):.2f} |", flush=True)

    print(f"The lowest coverage of a setting's scenarios, in % of {studies:,} simulated studies.\n")
    print(f"| setting | {' | '.join(MEASURES)} | widest share |\n|---|{'--:|' * 6}")
    for name, (scenarios, generalise) in SETTINGS.items():
        found = []
        for scenario in scenarios:
            found.append(coverage(scenario, generalise=generalise, studies=studies, data=data))
            if each:
                show(str(scenario), found[-1:])
        show(name, found)


if __name__ == "__main__":
    main()
