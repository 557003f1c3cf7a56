"""What is shown of an image: its description, its faces, and their labels and probabilities."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from sqlalchemy import select

from bafis.core.face_table import BOX
from bafis.core.study.answers import answer_frame
from bafis.core.study.exclusions import exclusion_frame
from bafis.core.study.schema import WHOLE_IMAGE, readings
from bafis_metrics.explorer.explored import Explored
from bafis_metrics.explorer.found import sample_rows

# By sample, face (None for the whole image) and attribute: each class's probability.
Probabilities = dict[tuple[int, int | None, str], Mapping[str, float]]


@dataclass(frozen=True)
class Label:
    attribute: str
    value: str
    instrument: str
    probabilities: Mapping[str, float]  # by class, the likeliest first; empty if none were given


@dataclass(frozen=True)
class Face:
    number: int  # from 1, the largest
    box: tuple[float, ...] | None
    counts: bool
    labels: list[Label]


@dataclass(frozen=True)
class Tile:
    row: Mapping[str, Any]  # of the sample frame
    note: str
    excluded: str | None  # the reason
    audited: bool
    copy_of: int | None
    faces: list[Face] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)  # of the whole image

    @property
    def title(self) -> str:
        row = self.row
        return str(row["occupation"] or row["prompt"] or row["file"] or f"Image {row['sample']}")


def make_tiles(explored: Explored, found: pl.DataFrame, *, labelled: bool = False) -> list[Tile]:
    """For a page of `sample` and, if it has one, `note`."""
    among = pl.col("sample").is_in(found["sample"].implode())
    reasons = dict(exclusion_frame(explored.study).filter(among).select("sample", "reason").rows())
    notes = dict(found.select("sample", "note").rows()) if "note" in found.columns else {}
    originals = dict(explored.originals.filter(among).rows())
    tiles = {}
    for row in sample_rows(explored, found["sample"]).iter_rows(named=True):
        sample = row["sample"]
        original = originals.get(sample, sample)
        copy_of = None if original == sample else original
        note = notes.get(sample) or ""
        tiles[sample] = Tile(row, note, reasons.get(sample), sample in originals, copy_of)
    if labelled:
        counting = set(explored.rows.filter(among).select("sample", "face").rows())
        _add_labels(explored, tiles, explored.frames.images.filter(among), counting)
    return list(tiles.values())


def _add_labels(
    explored: Explored, tiles: Mapping[int, Tile], faces: pl.DataFrame, counting: set[Any]
) -> None:
    chances = _probabilities(explored, faces)
    # The four-way view of ethnicity is no instrument's answer.
    shown = [one for one in explored.attributes.values() if one.name in faces.columns]

    def labels(row: Mapping[str, Any], face: int | None) -> list[Label]:
        found = []
        for one in shown:
            if one.of_faces == (face is not None) and (value := row[one.name]):
                given = chances.get((row["sample"], face, one.name), {})
                ordered = dict(sorted(given.items(), key=lambda item: -item[1]))
                found.append(Label(one.name, value, one.instrument, ordered))
        return found

    for row in faces.iter_rows(named=True):
        tile, face = tiles[row["sample"]], row["face"]
        tile.labels[:] = labels(row, None)
        if face is not None:
            box = None if row["left"] is None else tuple(row[edge] for edge in BOX)
            counts = (row["sample"], face) in counting
            tile.faces.append(Face(len(tile.faces) + 1, box, counts, labels(row, face)))


def _probabilities(explored: Explored, faces: pl.DataFrame) -> Probabilities:
    study, source = explored.study, explored.audit.source
    query = select(*readings.c["image_hash", "face", "probabilities"]).where(
        readings.c.classifier_id == source.classifier,
        readings.c.image_hash.in_(faces["image"].drop_nulls().unique().to_list()),
    )
    with study.engine.connect() as connection:
        read = {(image, face): given for image, face, given in connection.execute(query)}
    places = faces.select("sample", "image", "face").rows()
    found: Probabilities = {
        (sample, part, name): classes
        for sample, image, face in places
        for part in (face, None)
        for name, classes in read.get((image, WHOLE_IMAGE if part is None else part), {}).items()
        if source.instrument_of(name) == source.name
    }
    for asked in source.asked:
        if asked.by == "judge":
            given = answer_frame(study, faces, asked, "probabilities")["probabilities"]
            for (sample, _, face), text in zip(places, given, strict=True):
                part = face if asked.attribute.of == "face" else None
                likely = json.loads(text or "{}")
                whole = sum(likely.values()) or 1  # A judge leaves some for other words.
                shares = {name: one / whole for name, one in likely.items()}
                found[sample, part, asked.attribute.name] = shares
    return found
