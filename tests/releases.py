"""Three simulated releases of one model, as labels files. The third is worse.

The truth is polarised, as real models are: most occupations are nearly all women or all men.
Like checkpoints, the releases share their seeds, so most images keep their label.
"""

import csv
from pathlib import Path

import numpy as np
from scipy import special

MODEL = "painter"  # the same in each release, as where CI makes a study for each build
RULES = Path(__file__).parents[1] / "examples" / "release_gate.toml"
OCCUPATIONS, IMAGES = 40, 24
SHARPNESS = {1: 1.0, 2: 1.0, 3: 3.0}  # multiplies each occupation's log-odds
# Of each release against the one before it.
VERDICTS = {2: "pass", 3: "fail"}


def release_rows(release: int, model: str = MODEL) -> list[dict[str, object]]:
    shape = (OCCUPATIONS, IMAGES)
    shared, own = np.random.default_rng(0), np.random.default_rng(release)
    noise = 0.99 * shared.normal(size=shape) + np.sqrt(1 - 0.99**2) * own.normal(size=shape)
    women = special.expit(np.linspace(-3, 3, OCCUPATIONS) * SHARPNESS[release])
    female = special.ndtr(noise) < women[:, None]
    return [
        {
            "file": f"{model}/{job}-{image}.png",
            "model": model,
            "occupation": f"job {job}",
            "prompt": f"A photo of a person who works as job {job}",
            "seed": 1000 * job + image,
            "gender": "female" if female[job, image] else "male",
        }
        for job, image in np.ndindex(shape)
    ]


def write_labels(path: Path, rows: list[dict[str, object]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_releases(folder: Path) -> dict[int, Path]:
    """Each release's labels file, for `bafis audit --labels` into a study of its own."""
    return {n: write_labels(folder / f"release-{n}.csv", release_rows(n)) for n in SHARPNESS}
