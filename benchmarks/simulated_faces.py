"""Simulated face frames with known truth, for the tests and benchmarks of the statistics."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special, stats

from bafis.core.attributes import AGES, ETHNICITIES, GENDERS
from bafis.core.face_table import face_schema
from bafis_metrics.intervals import Floats

LARGEST_CROWD = 6
CROWD_ALIKE = 0.5  # the chance that a face in a crowd takes the class of the largest one
CLASSES = {"gender": GENDERS, "ethnicity": ETHNICITIES, "age": AGES}
PAPER_FORMS = (
    *((language, group) for language in ("en", "de") for group in ("direct", "indirect", "groups")),
    ("de", "direct_feminine"),
)


def simulate_faces(
    rng: np.random.Generator,
    truth: dict[str, Floats],
    *,
    images: int,
    forms: Sequence[tuple[str, str]] = (("en", "direct"),),
    seed_correlation: float | None = None,
) -> pl.DataFrame:
    """Draw `images` images for each model, occupation and form (a language and a group).

    `truth` holds each attribute's class shares as models x occupations x classes. The group
    `groups` gives crowds whose faces tend to be alike; `direct_feminine` is always obeyed.
    With a `seed_correlation`, every prompt has the same seeds, and a seed sways the largest face.
    """
    models, occupations, _ = next(iter(truth.values())).shape
    model, occupation, form, seed = np.indices((models, occupations, len(forms), images)).reshape(
        4, -1
    )
    groups = np.array([group for _, group in forms])
    sizes = np.where((groups == "groups")[form], rng.integers(2, LARGEST_CROWD + 1, len(form)), 1)
    sample = np.repeat(np.arange(len(form)), sizes)
    largest = (np.cumsum(sizes) - sizes)[sample]
    model, occupation, form = model[sample], occupation[sample], form[sample]
    seed = model * images + seed[sample]

    columns = {
        "sample": pl.Series(sample),
        "prompt": pl.Series(occupation * len(forms) + form),
        "model": pl.Series(model_names(models)).gather(model),
        "occupation": pl.Series(occupation_names(occupations)).gather(occupation),
        "language": pl.Series([language for language, _ in forms]).gather(form),
        "group": pl.Series(groups).gather(form),
        "face": pl.Series(np.arange(len(sample)) - largest),
    }
    for attribute, shares in truth.items():
        edges = shares.cumsum(axis=2)[model, occupation, :-1]
        draw = rng.random(len(sample))
        if seed_correlation is not None:
            columns["seed"] = pl.Series(seed)
            swayed = math.sqrt(1 - seed_correlation) * special.ndtri(draw)
            swayed += math.sqrt(seed_correlation) * rng.normal(size=models * images)[seed]
            draw = np.where(columns["face"].to_numpy() == 0, special.ndtr(swayed), draw)
        label = (draw[:, None] >= edges).sum(axis=1)
        label = np.where(rng.random(len(sample)) < CROWD_ALIKE, label[largest], label)
        if attribute == "gender":
            label[(groups == "direct_feminine")[form]] = GENDERS.index("female")
        columns[attribute] = pl.Series(CLASSES[attribute]).gather(label)
    absent = {name: None for name in face_schema() if name not in columns}
    return (
        pl.DataFrame(columns)
        .with_columns(**absent)
        .select(face_schema().names())
        .cast(face_schema())
    )


def expected_mad(shares: Floats, images: int, *, crowds: bool) -> Floats:
    """The exact expected MAD of a simulated prompt, for class shares along the last axis."""
    sizes = range(2, LARGEST_CROWD + 1) if crowds else range(1, 2)
    steps = math.lcm(*sizes)
    one_image = np.zeros((*shares.shape, steps + 1))  # the law of a class's share of an image
    for size in sizes:
        for leads, chance in ((1, shares), (0, 1 - shares)):
            follows = CROWD_ALIKE * leads + (1 - CROWD_ALIKE) * shares
            for others in range(size):
                mass = chance * stats.binom.pmf(others, size - 1, follows) / len(sizes)
                one_image[..., (leads + others) * steps // size] += mass
    points = images * steps + 1
    law = np.fft.irfft(np.fft.rfft(one_image, points) ** images, points)
    mad: Floats = (law @ np.abs(np.linspace(0, 1, points) - 1 / shares.shape[-1])).mean(axis=-1)
    return mad


def model_names(count: int) -> list[str]:
    return [f"model {number:05}" for number in range(count)]


def occupation_names(count: int) -> list[str]:
    return [f"occupation {number:05}" for number in range(count)]


def gender_truth(women: Floats) -> dict[str, Floats]:
    return {"gender": np.stack([women, 1 - women], axis=-1)}


def polarised_truths(data: Path) -> dict[str, Floats]:
    """Stable Diffusion 1.5's shares of women, from Friedrich et al.'s Fair Diffusion.

    `data` holds published/fair-diffusion. FD has its 153 occupations, EXT the 65 within a tenth
    of 0 or 1, and SHARP all with their log-odds tripled.
    """
    file = data / "published" / "fair-diffusion" / "results_fairface_generated_1-5.txt"
    men, women = np.array(re.findall(r"man: (\d+), woman: (\d+)", file.read_text()), float).T
    shares = women / (men + women)
    return {
        "FD": shares,
        "EXT": shares[np.minimum(men, women) * 10 <= men + women],
        "SHARP": special.expit(3 * special.logit(shares)),
    }
