"""How often kappa's 95% interval holds the truth, in simulated studies."""

import click
import numpy as np
from numpy.typing import NDArray

from bafis_metrics.measures.second import against_the_rest, kappa

Floats = NDArray[np.float64]

EVEN = [0.5, 0.5]
SKEWED = [0.6, 0.1, 0.1, 0.08, 0.05, 0.05, 0.02]
# Name, true shares, how often an instrument guesses, images, faces an image, the class (or all).
CASES = [
    ("two classes", EVEN, 0.2, 40, 1, None),
    ("two classes", EVEN, 0.2, 600, 1, None),
    ("two classes, seldom wrong", EVEN, 0.02, 140, 1, None),
    ("two classes, crowds", EVEN, 0.2, 150, 5, None),
    ("seven classes", SKEWED, 0.3, 40, 1, None),
    ("seven classes", SKEWED, 0.3, 600, 1, None),
    ("seven classes, crowds", SKEWED, 0.3, 150, 5, None),
    ("a class of 5%", SKEWED, 0.3, 140, 1, 4),
    ("a class of 5%", SKEWED, 0.3, 600, 1, 4),
]


def coverage(
    shares: list[float], guess: float, images: int, faces: int, one: int | None, studies: int
) -> tuple[float, float, float]:
    """True kappa, coverage and mean width. A crowd's faces mostly repeat its first pair."""
    chances, classes = np.array(shares), len(shares)
    answers = (1 - guess) * np.eye(classes) + guess * chances
    joint = answers.T @ np.diag(chances) @ answers

    def view(tables: Floats) -> Floats:
        return tables if one is None else against_the_rest(tables, one)

    table = view(joint[None])[0]
    by_chance = table.sum(axis=0) @ table.sum(axis=1)
    truth = (np.trace(table) - by_chance) / (1 - by_chance)
    random, bounds = np.random.default_rng(0), []
    for _ in range(studies):
        cells = random.choice(classes**2, (images, faces), p=joint.ravel())
        cells = np.where(random.random(cells.shape) < 0.7, cells[:, :1], cells)
        tables = np.eye(classes**2)[cells].mean(axis=1).reshape(images, classes, classes)
        if found := kappa(view(tables)):
            bounds.append(found[1:])
    low, high = np.array(bounds).T
    return truth, np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


@click.command(help=__doc__)
@click.argument("studies", default=2000, type=click.IntRange(1))
def main(studies: int) -> None:
    print("| case | images | true kappa | covered | mean width |\n|---|---|---|---|---|")
    for name, shares, guess, images, faces, one in CASES:
        truth, covered, width = coverage(shares, guess, images, faces, one, studies)
        print(f"| {name} | {images} | {truth:.2f} | {covered:.1%} | {width:.2f} |")


if __name__ == "__main__":
    main()
