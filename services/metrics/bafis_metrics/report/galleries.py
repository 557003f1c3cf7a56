"""Galleries that agree with their figure: the images that it counted, with all counted faces."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from bafis.core.attributes import ATTRIBUTES, Attributes
from bafis.core.face_table import BOX
from bafis.core.phrases import count
from bafis.core.prompt import ASKED_GENDER
from bafis_metrics.measures.bias.tally import subjects, unpooled
from bafis_metrics.measures.bias.views import STANDARD, find_views
from bafis_metrics.report.blocks import Gallery, Picture, Tile
from bafis_metrics.report.results import alphabetical
from bafis_metrics.wording import class_name, language_name

Key = tuple[str, ...]


class Candidate(NamedTuple):
    women: float  # the share of its faces
    lot: bytes
    rows: list[int]


def galleries(
    faces: pl.DataFrame,
    keys: Sequence[str],
    attributes: Attributes = ATTRIBUTES,
    *,
    each: int,
    in_all: int,
    as_paper: bool = False,
) -> dict[Key, Gallery]:
    """One for each value of `keys`, titled by the last: up to `each` images, `in_all` faces.

    Where the gender shares count no image, it shows others, and says so.
    """
    faces = subjects(faces.drop_nulls(keys), as_paper=as_paper)
    gender = next(
        v for v in find_views(faces, attributes, as_paper=as_paper) if v.attribute == "gender"
    )
    seen = (
        pl.col("picture").is_first_distinct()
        if gender.whole_image
        else pl.col("face").is_not_null()
    )
    counts = seen & gender.label.is_in(gender.classes).fill_null(False) & ~unpooled(as_paper)
    faces = faces.with_columns(counts.alias("is counted"))
    faces = faces.filter(pl.col("is counted") | ~pl.col("is counted").any().over(keys))
    images = (
        faces.with_row_index("row number")
        .group_by(*keys, "sample", "file")
        .agg(gender.label.eq_missing("female").mean(), "row number")
    )
    found: dict[Key, list[Candidate]] = defaultdict(list)
    for *values, sample, file, women, rows in images.iter_rows():
        lot = hashlib.sha256(repr((values, file or sample)).encode()).digest()[:8]
        found[tuple(values)].append(Candidate(women, lot, rows))
    order = sorted(found, key=lambda key: [*map(alphabetical, key)])
    ranked = [sorted(found[key]) for key in order]

    shown = {}
    for key, every, chosen in zip(order, ranked, _choose(ranked, each, in_all), strict=True):
        rows = [row for image in sorted(chosen, key=lambda one: one.lot) for row in image.rows]
        tiles = [_tile(faces.row(row, named=True), attributes) for row in rows]
        note = _note(len(chosen), len(every), counted=faces["is counted"][every[0].rows[0]])
        shown[key] = Gallery(key[-1], note, tiles)
    return shown


def _choose(ranked: list[list[Candidate]], each: int, in_all: int) -> list[list[Candidate]]:
    """As many images from each as there is room for. An image is shown whole or not at all."""
    for quota in range(min(each, max(1, in_all // max(1, len(ranked)))), 0, -1):
        chosen = [_spread(images, quota) for images in ranked]
        if sum(len(image.rows) for images in chosen for image in images) <= in_all:
            return chosen
    room = in_all
    for images in chosen:
        if len(images[0].rows) > room:
            images.clear()
        else:
            room -= len(images[0].rows)
    return chosen


def _spread(images: list[Candidate], most: int) -> list[Candidate]:
    """The middle of equal parts, so that a few images have about the share of women of all."""
    parts = min(most, len(images))
    return [images[(2 * part + 1) * len(images) // (2 * parts)] for part in range(parts)]


def _note(shown: int, of: int, *, counted: bool) -> str:
    if not counted:
        return f"{shown:,} of {count(of, 'image')}, none counted in the share of women"
    if shown < of:
        return f"only {shown:,} of {count(of, 'counted image')}"
    return f"all {of:,} counted images" if of > 1 else "the one counted image"


def _tile(face: dict[str, Any], attributes: Attributes) -> Tile:
    box = tuple(face[edge] for edge in BOX)
    picture = Picture(face["image"], None if None in box else box) if face["image"] else None
    labels = ["No face found"] * (face["face"] is None)
    labels += [
        f"{attribute.title}: " * (name not in STANDARD) + class_name(face[name])
        for name, attribute in attributes.items()
        if face.get(name)
    ]
    if face["group"] in ASKED_GENDER:
        labels.append(f"(asked for: {ASKED_GENDER[face['group']]})")
    origin = [face["file"], face["language"] and language_name(face["language"]), face["group"]]
    return Tile(picture, labels or ["No label"], ", ".join(filter(None, origin)), face["sample"])
