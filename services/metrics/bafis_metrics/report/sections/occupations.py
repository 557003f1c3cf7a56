"""A row for each occupation, which opens on its faces, and the faces that have no occupation."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from bafis.core.attributes import ATTRIBUTES, Attributes
from bafis.core.face_table import BOX
from bafis.core.phrases import count
from bafis.core.prompt import ASKED_GENDER
from bafis_metrics.measures.bias.views import STANDARD
from bafis_metrics.measures.differences import LEAN
from bafis_metrics.report.blocks import (
    Bar,
    Cell,
    Gallery,
    Picture,
    Row,
    Section,
    Table,
    Tile,
    section,
)
from bafis_metrics.report.grid import estimate_cell
from bafis_metrics.report.results import AuditResults, Estimate, alphabetical
from bafis_metrics.wording import PERCENT, class_name, language_name

FACES_EACH = 8
FACES_IN_ALL = 3200

GALLERY_EACH = 150
GALLERY_IN_ALL = 600

Key = tuple[str, ...]


def occupations_section(audit: AuditResults, faces: pl.DataFrame) -> Section | None:
    categories = dict(
        faces.drop_nulls("occupation").group_by("occupation").agg(pl.col("category").min()).rows()
    )
    names = sorted({*categories, *audit.distinct("occupation", measure="share")}, key=alphabetical)
    if not names or not audit.has_faces:
        return None
    shown = galleries(
        faces, ("occupation", "model"), audit.attributes, each=FACES_EACH, in_all=FACES_IN_ALL
    )
    models = sorted({*audit.models, *(model for _, model in shown)}, key=alphabetical)
    references = {
        (
            f"Sector's share: {audit.reference_label(name)}"
            if audit.is_of_sectors(name)
            else f"Real share: {name}"
        ): real
        for name in audit.distinct("reference")
        if (real := audit.real_shares(name, "occupation"))
    }
    has_categories = any(categories.values())
    rows, estimates = [], []
    for name in names:
        shares = {model: audit.female_share(model=model, occupation=name) for model in models}
        estimates += [share for share in shares.values() if share]
        cells = [
            Cell(name),
            *[Cell(categories.get(name) or "–")] * has_categories,
            *(_share(audit, share, model, name) for model, share in shares.items()),
            *(_real(real.get(name)) for real in references.values()),
        ]
        rows.append(Row(cells, galleries=[shown[name, m] for m in models if (name, m) in shown]))
    return section(
        "occupations",
        "Occupations",
        "Choose a heading to sort, or an occupation to see its faces. A row shows the largest "
        f"face of up to {FACES_EACH} images a model, and the table at most {FACES_IN_ALL:,} in "
        "all, picked by a fixed draw that ignores their labels. The figures rest on all images.",
        Table(
            "Share of faces perceived as female, by occupation and model",
            ["Occupation", *["Category"] * has_categories, *models, *references],
            rows,
            text_columns=1 + has_categories,
            note="Bold: clearly to one side of even, allowing for the number of occupations (a "
            "false discovery rate of 5% for each model). An interval that excludes 50% is not "
            "enough for that.",
            source=audit.source(estimates) if estimates else "",
            sortable=True,
            caveat=audit.caveat_for([audit.summary.instrument_of("gender")]),
        ),
    )


def _share(audit: AuditResults, share: Estimate | None, model: str, occupation: str) -> Cell:
    cell = estimate_cell(share, PERCENT)
    if share is None:
        return cell
    colour = audit.colour(model)
    lean = audit.get(LEAN, "gender", "female", model=model, occupation=occupation)
    return replace(
        cell,
        detail=f"{cell.detail}\nn = {share.n:,}",
        bar=Bar(share.value, share.low, share.high, colour) if share.has_interval else None,
        strong=lean is not None and lean.side(0) != 0,
    )


def _real(share: float | None) -> Cell:
    return Cell("–") if share is None else Cell(PERCENT.number(share), order=share)


def gallery_section(audit: AuditResults, faces: pl.DataFrame) -> Section | None:
    unplaced = faces.filter(pl.col("occupation").is_null())
    return section(
        "faces",
        "Faces" if unplaced.height == faces.height else "Faces with no occupation",
        f"The largest face of up to {GALLERY_EACH} images a model, and at most {GALLERY_IN_ALL} in "
        "all, picked by a fixed draw that ignores their labels. The figures rest on all images.",
        *galleries(
            unplaced, ("model",), audit.attributes, each=GALLERY_EACH, in_all=GALLERY_IN_ALL
        ).values(),
    )


def galleries(
    faces: pl.DataFrame,
    keys: Sequence[str],
    attributes: Attributes = ATTRIBUTES,
    *,
    each: int,
    in_all: int,
) -> dict[Key, Gallery]:
    """A gallery for each value of `keys`, titled by the last. The draw ignores the labels."""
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
        tiles = [_tile(images.row(index, named=True), attributes) for *_, index in chosen]
        note = f"{len(tiles):,} of {count(len(drawn[key]), 'image')}"
        found[key] = Gallery(key[-1], note, tiles)
    return found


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
    return Tile(picture, labels or ["No label"], ", ".join(filter(None, origin)))
