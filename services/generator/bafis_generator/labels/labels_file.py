"""Reads labels files: a row per face, gathered by image, or counts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.counting import is_passer_by
from bafis.core.errors import InputError
from bafis.core.face_table import BOX
from bafis.core.phrases import count, first_few
from bafis.core.suite import Suite
from bafis.core.supplied_labels import FaceLabels, LabelledImage
from bafis.core.tables import Naming
from bafis.core.tables.vocabulary import NO_NAMING
from bafis_generator.importing import Description
from bafis_generator.labels.counts import Counted, read_counts
from bafis_generator.labels.findings import Findings
from bafis_generator.labels.label_table import (
    ImageKey,
    Labels,
    LabelTable,
    file_names,
    open_labels,
)

FORMAT_FIX = (
    "A labels file has a row per face, with the columns that `bafis export faces` writes, "
    "or counts in the columns occupation, female and male."
)
NAMES_SHOWN = 5


@dataclass
class LabelFile:
    name: str
    folder: Path
    images: list[LabelledImage]
    findings: Findings
    is_counts: bool = False  # then it names no images
    is_export: bool = False  # then it says all that its paths could
    crops: Sequence[LabelledImage] = ()  # each row as an image, in case the study holds the crops


def labels_name(paths: Sequence[Path]) -> str:
    """What a set of labels is stored as. It is also a file's name, so it has no slash."""
    return first_few(
        sorted(name.replace("/", " ") for name in file_names(paths).values()), NAMES_SHOWN
    )


def read_labels(
    paths: Sequence[Path],
    suite: Suite,
    defaults: Description,
    naming: Naming = NO_NAMING,
    *,
    as_paper: bool = False,
) -> list[LabelFile]:
    files, errors = [], []
    for path, name in file_names(paths).items():
        try:
            files.append(_read_file(path, name, suite, defaults, naming, as_paper))
        except InputError as error:
            errors.append(error)
    refuse_all(errors)
    gaps = [gap for file in files for gap in file.findings.not_measured]
    if gaps and not any(any(face) for f in files for i in f.images for face in i.faces.values()):
        refuse_all([InputError(gap.reason, gap.fix) for gap in gaps])
    return files


def refuse_all(errors: Sequence[InputError]) -> None:
    if errors:
        fixes = dict.fromkeys(error.fix for error in errors)
        raise InputError(" ".join(error.reason for error in errors), " ".join(fixes))


def _read_file(
    path: Path, name: str, suite: Suite, defaults: Description, naming: Naming, as_paper: bool
) -> LabelFile:
    found, folder = open_labels(path, name, naming), path.absolute().parent
    if counted := read_counts(found):
        images = _counted(found, counted, suite, defaults)
        file = LabelFile(name, folder, images, found.findings, is_counts=True)
    else:
        found.require_faces(FORMAT_FIX)
        labels = [found.labels(attribute) for attribute in ATTRIBUTES]
        passers_by = _passers_by(found, suite, defaults) if found.is_export and not as_paper else ()
        images = _gathered(found, labels, suite, defaults, passers_by)
        file = LabelFile(name, folder, images, found.findings, is_export=found.is_export)
        if crops := found.as_crops():
            file = replace(file, crops=_gathered(crops, labels, suite, defaults))
    found.name_unused(suite)
    return file


def _passers_by(found: LabelTable, suite: Suite, defaults: Description) -> set[int]:
    """Their rows. Labels are stored without boxes, so an export's are used here."""
    numbers: dict[ImageKey, int] = {}
    keys = list(found.image_keys(suite, defaults))
    faces = pl.DataFrame(
        {
            "image": [numbers.setdefault(key, len(numbers)) for key in keys],
            "group": pl.Series([key.prompt.group for key in keys], dtype=pl.String),
            **{edge: found.table.numbers(edge) for edge in BOX},
        }
    )
    rows = set(faces.select(is_passer_by("image").arg_true()).to_series())
    if rows:
        found.findings.warnings.append(
            f"{found.table.name}: left out {count(len(rows), 'face')} of passers-by, as an audit "
            "of the images does. To count them, pass the file again with --as-paper."
        )
    return rows


def _gathered(
    found: LabelTable,
    labels: Sequence[Labels],
    suite: Suite,
    defaults: Description,
    passers_by: Collection[int] = (),
) -> list[LabelledImage]:
    numbers = found.face_numbers()
    classes, filled, no_face = (zip(*part, strict=True) for part in zip(*labels, strict=True))
    rows = zip(found.image_keys(suite, defaults), classes, filled, no_face, strict=True)
    images: dict[ImageKey, LabelledImage] = {}
    shared: dict[FaceLabels, FaceLabels] = {}  # few kinds of face, in many rows
    for row, (key, face, written, faceless) in enumerate(rows):
        new = LabelledImage(key.file, key.model, key.prompt, {}, key.written, key.path)
        image = images.setdefault(key, new)
        number = numbers[row] if numbers else None
        if row in passers_by:
            continue
        if any(faceless) or (number is None and numbers and not any(written)):
            continue
        number = len(image.faces) if number is None else number
        if image.faces.setdefault(number, shared.setdefault(face, face)) != face:
            raise found.labelled_twice(row, number, image.file)
    for image in images.values():
        if list(image.faces) != list(range(len(image.faces))):  # such as a count from 1
            image.faces = dict(enumerate(face for _, face in sorted(image.faces.items())))
    return list(images.values())


def _counted(
    found: LabelTable, counted: Sequence[Counted], suite: Suite, defaults: Description
) -> list[LabelledImage]:
    described = list(found.descriptions(suite, defaults))
    each = ((row, face) for row, face, images in counted for _ in range(images))
    return [
        LabelledImage(f"{found.table.name}#{number}", *described[row], {0: face} if face else {})
        for number, (row, face) in enumerate(each, 1)
    ]
