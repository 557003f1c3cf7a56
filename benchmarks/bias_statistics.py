"""Time the bias statistics on simulated studies of the paper's size and ten times that."""

import time

import click
import numpy as np
import polars as pl

from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias import measure_bias
from benchmarks.simulated_faces import CLASSES, PAPER_FORMS, occupation_names, simulate_faces

OCCUPATIONS = 151
STUDIES = (
    ("the paper's size", 5, 4),
    ("ten times the images of a prompt", 5, 40),
    ("ten times the models", 50, 4),
)


def paper_like_faces(models: int, images: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    truth = {
        attribute: rng.dirichlet(np.ones(len(classes)), (models, OCCUPATIONS))
        for attribute, classes in CLASSES.items()
    }
    faces = simulate_faces(rng, truth, images=images, forms=PAPER_FORMS)
    category = pl.col("prompt") // len(PAPER_FORMS) % 6
    return faces.with_columns(category=category.cast(pl.String))


@click.command(help=__doc__)
@click.option("--repeats", default=3, type=click.IntRange(1), help="Runs to take the best of.")
def main(repeats: int) -> None:
    real = dict(zip(occupation_names(OCCUPATIONS), np.linspace(0, 1, OCCUPATIONS), strict=True))
    references = [Reference("simulated", "", "", "", "occupation", real)]
    print("| simulated study | images | faces | result rows | seconds | times the first |")
    print("|---|--:|--:|--:|--:|--:|")
    first = None
    for name, models, images in STUDIES:
        faces = paper_like_faces(models, images)
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            results = measure_bias(faces, instrument="simulated", references=references).results
            times.append(time.perf_counter() - start)
        first = first or min(times)
        print(
            f"| {name} | {faces['sample'].n_unique():,} | {len(faces):,} | {len(results):,} "
            f"| {min(times):.2f} | {min(times) / first:.1f} |"
        )


if __name__ == "__main__":
    main()
