"""Faces by model, for images that have no occupation."""

import polars as pl

from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.tiles import galleries

FACES_EACH = 150
FACES_IN_ALL = 600


def build(faces: pl.DataFrame) -> Section | None:
    unplaced = faces.filter(pl.col("occupation").is_null())
    return section(
        "faces",
        "Faces" if unplaced.height == faces.height else "Faces with no occupation",
        f"The largest face of up to {FACES_EACH} images a model, and at most {FACES_IN_ALL} in "
        "all, picked by a fixed draw that ignores their labels. The figures rest on all images.",
        *galleries(unplaced, ("model",), each=FACES_EACH, in_all=FACES_IN_ALL).values(),
    )
