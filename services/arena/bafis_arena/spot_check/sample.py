"""Which faces are asked about, and in which order."""

import random
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from bafis.core.counting import draw_order
from bafis.core.prompt import CROWD_GROUP, GROUPS
from bafis.core.study.truth import Face, faces_of


@dataclass(frozen=True)
class DrawnFace:
    face: Face
    image: str


def draw_faces(faces: pl.DataFrame, images: int, seed: int, *, passers_by: bool) -> list[DrawnFace]:
    """The counted faces of up to `images` images a model, with the models mixed at random."""
    at_hand = faces.drop_nulls(["image", "face"])
    orders = {model: iter(order) for model, order in draw_order(at_hand, seed).items()}
    sizes = at_hand.group_by("model").agg(pl.col("sample").n_unique()).sort("model")
    turns = [model for model, size in sizes.iter_rows() for _ in range(min(size, images))]
    random.Random(seed).shuffle(turns)
    samples = [next(orders[model]) for model in turns]

    found = defaultdict(list)
    for face in faces_of(at_hand, samples):
        found[face.sample].append(face)
    details = {row[0]: row[1:] for row in at_hand.select("sample", "image", "group").iter_rows()}
    drawn = []
    for sample in samples:
        image, group = details[sample]
        one_person = group in GROUPS and group != CROWD_GROUP
        counted = found[sample][:1] if one_person and not passers_by else found[sample]
        drawn += [DrawnFace(face, image) for face in counted]
    return drawn
