"""Spot checks of small studies."""

import numpy as np
import polars as pl

from bafis.core.face_table import truth_schema
from bafis_metrics.measures.corrected import measure_corrected

OTHER = {"female": "male", "male": "female"}


def check_of(faces, *, drawn=True, **answers):
    """A check that agrees with the instrument on these faces, but for the answers given."""
    checked = faces.drop_nulls("face").with_columns(not_a_face=False, drawn=drawn)
    return checked.with_columns(**answers).select(truth_schema().names()).cast(truth_schema())


def at_random(faces, images, seed=0):
    random = np.random.default_rng(seed)
    samples = [
        sample
        for _, own in faces.drop_nulls("face").group_by("model", maintain_order=True)
        for sample in random.permutation(np.unique(own["sample"]))[:images].tolist()
    ]
    return faces.filter(pl.col("sample").is_in(samples))


def corrected(faces, truth, instrument="test", **options):
    return measure_corrected(faces, truth, instrument=instrument, **options)
