"""Which images a spot check can draw for a question, and in what order."""

from collections import defaultdict
from hashlib import sha256

import polars as pl

from bafis.core.attributes import Attribute
from bafis.core.questions.question import OCCUPATION


def names_occupation(attribute: Attribute) -> bool:
    return OCCUPATION in attribute.question


def askable(rows: pl.DataFrame, attribute: Attribute) -> pl.DataFrame:
    """The rows of an image frame that the attribute's question can be asked of."""
    needed = ["face"] * (attribute.of == "face") + ["occupation"] * names_occupation(attribute)
    return rows.drop_nulls(needed) if needed else rows


def draw_order(faces: pl.DataFrame, seed: int) -> dict[str, list[int]]:
    """Each model's samples that show a face. Every prefix of a list is a random sample."""
    return image_order(faces.drop_nulls("face"), seed)


def image_order(rows: pl.DataFrame, seed: int) -> dict[str, list[int]]:
    """Each model's samples. A sample's place does not depend on the others.

    So added images fall in between, and the questions about faces and about whole images go
    through the same images in the same order.
    """
    shown = rows.select("model", "sample").unique()
    order = defaultdict(list)
    for model, sample in sorted(shown.iter_rows(), key=lambda row: _draw_key(seed, row[1])):
        order[model].append(sample)
    return dict(sorted(order.items()))


def _draw_key(seed: int, sample: int) -> bytes:
    return sha256(f"{seed} {sample}".encode()).digest()
