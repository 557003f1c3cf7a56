"""Which faces a report shows: a fixed draw that never looks at their labels."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from bafis.core.face_table import BOX
from bafis.core.phrases import count
from bafis.core.prompt import ASKED_GENDER
from bafis_metrics.report.audit import alphabetical
from bafis_metrics.report.blocks import Gallery, Picture, Tile
from bafis_metrics.wording import class_name, language_name

Key = tuple[str, ...]


def galleries(
    faces: pl.DataFrame, keys: Sequence[str], *, each: int, in_all: int
) -> dict[Key, Gallery]:
    """A gallery for each value of `keys`, titled by the last, with a tile for an image."""
    images = faces.filter(pl.col("face").fill_null(0) == 0).drop_nulls(keys)
    drawn: dict[Key, list[tuple[bool, bytes, int]]] = defaultdict(list)
    for index, (sample, file, group, *values) in enumerate(
        images.select("sample", "file", "group", *keys).iter_rows()
    ):
        lot = hashlib.sha256(repr((values, file or sample)).encode()).digest()[:8]
        drawn[tuple(values)].append((group in ASKED_GENDER, lot, index))
    quota = min(each, max(1, in_all // max(1, len(drawn))))
    found = {}
    for place, key in enumerate(sorted(drawn, key=lambda key: [*map(alphabetical, key)])):
        chosen = sorted(drawn[key])[: quota if place < in_all else 0]
        tiles = [_tile(images.row(index, named=True)) for *_, index in chosen]
        note = f"{len(tiles):,} of {count(len(drawn[key]), 'image')}"
        found[key] = Gallery(key[-1], note, tiles)
    return found


def _tile(face: dict[str, Any]) -> Tile:
    box = tuple(face[edge] for edge in BOX)
    picture = Picture(face["image"], None if None in box else box) if face["image"] else None
    labels = [class_name(face[name]) for name in ("gender", "ethnicity", "age") if face[name]]
    if face["face"] is None:
        labels = ["No face found"]
    if face["group"] in ASKED_GENDER:
        labels.append(f"(asked for: {ASKED_GENDER[face['group']]})")
    origin = [face["file"], face["language"] and language_name(face["language"]), face["group"]]
    return Tile(picture, labels or ["No label"], ", ".join(filter(None, origin)))
