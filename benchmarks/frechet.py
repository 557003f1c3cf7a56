"""The Fréchet distance from symmetric eigenvalues against the usual scipy.linalg.sqrtm."""

from statistics import median
from time import perf_counter

import click
import numpy as np
from scipy import linalg

from bafis_metrics.intervals import Floats
from bafis_metrics.measures.quality.statistics import Gaussian, frechet_distance

TARGET = 3
Moments = tuple[Floats, Floats]


def simulated_moments(dimensions: int, random: np.random.Generator) -> Moments:
    """Full rank, from twice as many points as dimensions, with a falling spectrum."""
    scales = np.arange(1, dimensions + 1) ** -0.5
    mixing = random.normal(size=(dimensions, dimensions)) * scales[:, None]
    features = (random.normal(size=(2 * dimensions, dimensions)) @ mixing).clip(0)
    return features.mean(axis=0), np.cov(features, rowvar=False)


def through_eigenvalues(first: Moments, second: Moments) -> float:
    return frechet_distance(Gaussian.of_moments(*first), Gaussian.of_moments(*second))


def through_sqrtm(first: Moments, second: Moments) -> float:
    root = linalg.sqrtm(first[1] @ second[1]).real
    return float(np.square(first[0] - second[0]).sum() + np.trace(first[1] + second[1] - 2 * root))


@click.command(help=__doc__)
@click.option("--dimensions", default=2048, type=click.IntRange(2), show_default=True)
@click.option("--rounds", default=3, type=click.IntRange(1), show_default=True)
def main(dimensions: int, rounds: int) -> None:
    random = np.random.default_rng(0)
    pair = [simulated_moments(dimensions, random) for _ in range(2)]
    ways = {"bafis": through_eigenvalues, "scipy.linalg.sqrtm": through_sqrtm}
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    distances = {}
    for _ in range(rounds):
        for name, way in ways.items():
            start = perf_counter()
            distances[name] = way(*pair)
            seconds[name].append(perf_counter() - start)
    print(f"## Fréchet distance, {dimensions:,} dimensions, simulated full-rank covariances\n")
    print(f"| way | seconds (median of {rounds}) | distance |\n|---|--:|--:|")
    for name in ways:
        print(f"| {name} | {median(seconds[name]):.3f} | {distances[name]:.8f} |")
    ours, theirs = map(median, seconds.values())
    found, expected = distances.values()
    verdict = "met" if theirs / ours >= TARGET else "missed"
    print(f"\n{theirs / ours:.1f} times as fast (target {TARGET}: {verdict}).")
    print(f"Relative difference between the distances: {abs(found / expected - 1):.1e}.")


if __name__ == "__main__":
    main()
