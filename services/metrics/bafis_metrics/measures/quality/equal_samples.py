"""Equally many images of each model, since the Fréchet distance falls as a sample grows."""

import numpy as np
import polars as pl

from bafis.core.results import NotMeasured

SEED = 0
FEWEST = 2
# Below Inception's number of features, its covariance can't have full rank.
SMALL_SAMPLE = 2048


def equal_samples(samples: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Of the models with at least two images. The order of importing plays no part."""
    ordered = samples.sort("model", "sha256", "occupation", "prompt")
    models = [own for own in ordered.partition_by("model") if len(own) >= FEWEST]
    size = min(map(len, models), default=0)
    return {
        own["model"][0]: own[np.sort(np.random.default_rng(SEED).permutation(len(own))[:size])]
        for own in models
    }


def too_few_images(model: str) -> NotMeasured:
    return NotMeasured(
        f"quality ({model})",
        f"{model} has fewer than two readable images, counting copies once.",
        "Import more of its images.",
    )


def size_warnings(samples: pl.DataFrame, size: int) -> list[str]:
    warnings = []
    if size < SMALL_SAMPLE:
        warnings.append(
            f"Image quality rests on only {size:,} images a model. At this size Fréchet distances "
            "come out too high and the Inception Score too low: compare the models with each "
            "other, not with published figures, and prefer KID."
        )
    counts = dict(samples.group_by("model").len().sort("model").iter_rows())
    if 2 * size < max(counts.values()):
        smallest = next(model for model, count in counts.items() if count == size)
        warnings.append(
            f"Image quality compares models at equal size, and {smallest} has only {size:,} "
            f"images where another has {max(counts.values()):,}. More images of {smallest} "
            "would sharpen every model's figure."
        )
    return warnings


def occupation_clusters(own: pl.DataFrame) -> pl.Series:
    """The occupation, else the prompt; an image with neither stands alone."""
    return own.select(pl.coalesce("occupation", "prompt", "sha256").rank("dense")).to_series()
