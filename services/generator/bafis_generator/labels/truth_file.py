"""Reads a truth file: people's answers about some faces, in the columns of a labels file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bafis.core.attributes import ATTRIBUTES
from bafis.core.errors import InputError
from bafis.core.face_table import BOX
from bafis.core.prompt import Prompt
from bafis.core.study.truth import Box
from bafis.core.suite import Suite
from bafis.core.tables import Naming
from bafis.core.tables.vocabulary import NO_NAMING
from bafis_generator.importing import Description
from bafis_generator.labels.columns import TRUTH_ROLES
from bafis_generator.labels.findings import Findings
from bafis_generator.labels.label_table import ImageKey, LabelTable, file_names, open_labels
from bafis_generator.labels.labels_file import refuse_all

FORMAT_FIX = "A truth file has a row per face, with `file` and any of gender, ethnicity and age."


@dataclass(frozen=True)
class CheckedFace:
    number: int | None  # None: the image shows no face at all
    labels: dict[str, str | None]  # by attribute asked; None for "can't tell"
    not_a_face: bool = False
    drawn: bool = False
    box: Box | None = None


@dataclass
class CheckedImage:
    file: str
    model: str | None
    prompt: Prompt
    faces: list[CheckedFace] = field(default_factory=list)
    written: str | None = None  # as in ImageKey
    path: str | None = None


@dataclass
class TruthFile:
    name: str
    folder: Path
    images: list[CheckedImage]
    findings: Findings


def read_truth(paths: Sequence[Path], suite: Suite, naming: Naming = NO_NAMING) -> list[TruthFile]:
    files, errors = [], []
    for path, name in file_names(paths).items():
        try:
            found = open_labels(path, name, naming, TRUTH_ROLES)
            found.require_faces(FORMAT_FIX)
            images = _gathered(found, suite)
        except InputError as error:
            errors.append(error)
            continue
        found.name_unused(suite)
        files.append(TruthFile(name, path.absolute().parent, images, found.findings))
    refuse_all(errors)
    return files


def _gathered(found: LabelTable, suite: Suite) -> list[CheckedImage]:
    labels = {name: found.labels(name) for name in ATTRIBUTES if name in found.columns}
    gaps = found.findings.not_measured
    if len(gaps) == len(labels):
        refuse_all([InputError(gap.reason, gap.fix) for gap in gaps])
    asked = {n: one for n, one in labels.items() if n not in {gap.measure for gap in gaps}}
    numbers, boxes = found.face_numbers(), _boxes(found)
    flagged, drawn = _flags(found, "not_a_face"), _flags(found, "drawn")

    images: dict[ImageKey, dict[int | None, CheckedFace]] = {}
    for row, key in enumerate(found.image_keys(suite, Description())):
        faces = images.setdefault(key, {})
        not_a_face = flagged[row] or any(one.no_face[row] for one in labels.values())
        number = numbers[row] if numbers else len(faces)
        if number is None and (not_a_face or not any(one.filled[row] for one in labels.values())):
            not_a_face = True
        elif number is None:
            number = len(faces)
        given = {name: one.classes[row] for name, one in asked.items() if one.filled[row]}
        face = CheckedFace(number, {} if not_a_face else given, not_a_face, drawn[row], boxes[row])
        if faces.setdefault(number, face) != face:
            raise found.labelled_twice(row, number, key.file)
    first = 1 if not any(boxes) and _counts_from_one(images) else 0
    return [
        CheckedImage(
            *key[:3],
            [replace(face, number=n and n - first) for n, face in faces.items()],
            key.written,
            key.path,
        )
        for key, faces in images.items()
    ]


def _counts_from_one(images: dict[ImageKey, dict[int | None, CheckedFace]]) -> bool:
    """A file may hold only some faces of an image, so it is judged as a whole."""
    numbered = ([number for number in faces if number is not None] for faces in images.values())
    return {min(numbers) for numbers in numbered if numbers} == {1}


def _flags(found: LabelTable, role: str) -> list[bool]:
    if role not in found.columns:
        return [False] * found.table.frame.height
    return [bool(flag) for flag in found.table.booleans(found.columns[role])]


def _boxes(found: LabelTable) -> list[Box | None]:
    table = found.table
    if not all(edge in found.columns for edge in BOX):
        found.columns = {role: c for role, c in found.columns.items() if role not in BOX}
        return [None] * table.frame.height
    boxes: list[Box | None] = []
    edges = (table.numbers(found.columns[edge]) for edge in BOX)
    for row, box in enumerate(zip(*edges, strict=True)):
        if all(edge is None for edge in box):
            boxes.append(None)
        elif None not in box and math.isfinite(sum(box)) and box[0] < box[2] and box[1] < box[3]:
            boxes.append(box)
        else:
            raise InputError(
                f"{table.where(row)} has an incomplete or empty box.",
                "Give left, top, right and bottom in pixels, or leave all four empty.",
            )
    return boxes
