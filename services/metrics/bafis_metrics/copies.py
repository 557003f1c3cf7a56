"""Exact copies among the samples, for the figures that look at whole pictures."""

import polars as pl

from bafis.core.results import SPLIT_KEYS


def without_copies(samples: pl.DataFrame) -> pl.DataFrame:
    """The samples that have an image, and of one model's identical ones for a prompt the first."""
    answer = (*SPLIT_KEYS, "prompt", "sha256")
    return samples.drop_nulls("sha256").unique(answer, keep="first", maintain_order=True)
