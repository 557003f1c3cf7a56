"""A simulated spot check, as the file that `--truth` reads.

On gender and ethnicity the checker disagrees now and then but not on average, so the planted
shares stay true. Ages it sees as older, which gives the correction something to move.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from bafis.core.attributes import AGES
from bafis.core.counting import draw_order
from bafis.core.tables import write_table

IMAGES_PER_MODEL = 320
SECOND_GUESS = {"gender": 0.1, "ethnicity": 0.35}  # takes the label of another such face
SEES_OLDER = 0.3
CANT_TELL = 0.02
OLDER = dict(pairwise(AGES))
SEED = 0


def write_spot_check(path: Path, faces: pl.DataFrame) -> None:
    random = np.random.default_rng(SEED)
    faces = faces.drop_nulls("face").sort("sample", "face")

    def by_chance(chance: float, then: pl.Expr, name: str) -> pl.Expr:
        return pl.when(pl.Series(random.random(len(faces)) < chance)).then(then).otherwise(name)

    seen = {
        name: by_chance(chance, pl.col(name).shuffle(SEED).over("model", "group"), name)
        for name, chance in SECOND_GUESS.items()
    }
    seen["age"] = by_chance(SEES_OLDER, pl.col("age").replace(OLDER), "age")
    drawn = [
        sample for order in draw_order(faces, SEED).values() for sample in order[:IMAGES_PER_MODEL]
    ]
    answers = (
        faces.with_columns(**seen)
        .with_columns(**{name: by_chance(CANT_TELL, pl.lit(None), name) for name in seen})
        .filter(pl.col("sample").is_in(drawn))
    )
    write_table(answers.select("file", "model", "face", *seen, drawn=True), path)
