"""People's stored answers, placed on the faces that an instrument found."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import polars as pl
from sqlalchemy import select

from bafis.core.attributes import attributes_of
from bafis.core.counting import counted_faces, draw_order
from bafis.core.face_table import BOX, truth_schema
from bafis.core.study.frames import FaceSource, face_frame
from bafis.core.study.schema import WHOLE_IMAGE, records, samples, truth
from bafis.core.study.study import Study
from bafis.core.supplied_labels import Box

TRUTH_RECORD = "truth:"  # with a file's name: the warnings about what was left out of it
LEAST_OVERLAP = 0.4  # intersection over union; detectors frame one face differently


@dataclass(frozen=True)
class Face:
    sample: int
    number: int
    box: Box | None


@dataclass(frozen=True)
class StoredAnswer:
    id: int
    seed: int | None  # None if it came from a file
    sample: int
    number: int | None
    box: Box | None
    labels: dict[str, str | None]
    not_a_face: bool
    drawn: bool


def stored_answers(study: Study) -> list[StoredAnswer]:
    """Oldest first, without those about an image that has since been replaced."""
    query = (
        select(truth)
        .join(samples)
        .where(truth.c.image_hash.is_not_distinct_from(samples.c.image_hash))
        .order_by(truth.c.id)
    )
    with study.engine.connect() as connection:
        rows = connection.execute(query).all()
    return [
        StoredAnswer(
            row.id,
            row.seed,
            row.sample_id,
            row.face,
            None if row.left is None else (row.left, row.top, row.right, row.bottom),
            row.answers,
            row.not_a_face,
            row.drawn,
        )
        for row in rows
    ]


def faces_of(faces: pl.DataFrame, wanted: Iterable[int]) -> list[Face]:
    rows = faces.filter(pl.col("sample").is_in(list(wanted))).drop_nulls("face")
    return [
        Face(row[0], row[1], None if row[2] is None else row[2:])
        for row in rows.select("sample", "face", *BOX).iter_rows()
    ]


def place_answers(
    answers: Sequence[StoredAnswer], faces: Sequence[Face]
) -> dict[Face, list[StoredAnswer]]:
    """The answers about each face that has any, in their order.

    One about a whole image goes to its largest face.
    """
    candidates = defaultdict(list)
    for face in faces:
        candidates[face.sample].append(face)
    # A box around something else shifts the numbers of the faces after it.
    misnumbered = {answer.sample for answer in answers if answer.not_a_face and answer.box}
    placed = defaultdict(list)
    for answer in answers:
        found = candidates[answer.sample]
        if answer.number == WHOLE_IMAGE:
            found = found[:1]
        elif answer.box and found and found[0].box:
            found = _overlapping(answer.box, found)
        elif answer.box and answer.sample in misnumbered:
            found = []
        elif answer.number is not None:
            found = [face for face in found if face.number == answer.number]
        for face in found:
            placed[face].append(answer)
    return dict(placed)


def truth_frame(
    study: Study, source: FaceSource, faces: pl.DataFrame | None = None
) -> pl.DataFrame:
    """`faces` spares reading the source's face frame again."""
    answers, attributes = stored_answers(study), source.attributes
    if not answers:
        return truth_schema(attributes).to_frame()
    faces = face_frame(study, source) if faces is None else faces
    drawn = _drawn(answers, counted_faces(faces, as_paper=True))  # no copy is ever drawn
    placed = place_answers(answers, faces_of(faces, {answer.sample for answer in answers}))
    of_image = attributes_of("image", attributes)
    by_image: dict[int, dict[str, str | None]] = defaultdict(dict)
    for answer in answers:
        by_image[answer.sample] |= {n: answer.labels[n] for n in of_image if n in answer.labels}
    rows = []
    for face, given in placed.items():
        own = [answer for answer in given if answer.number != WHOLE_IMAGE]
        not_a_face = bool(own) and own[-1].not_a_face
        latest = {} if not_a_face else {n: label for one in own for n, label in one.labels.items()}
        labels = map((latest | by_image[face.sample]).get, attributes)
        rows.append((face.sample, face.number, *labels, not_a_face, face.sample in drawn))
    return pl.DataFrame(rows, truth_schema(attributes), orient="row").sort("sample", "face")


def unplaced_warnings(
    study: Study, source: FaceSource, faces: pl.DataFrame | None = None
) -> list[str]:
    """Says so if answers describe faces that this source does not have."""
    answers = [answer for answer in stored_answers(study) if not answer.not_a_face]
    if not answers:
        return []
    faces = face_frame(study, source) if faces is None else faces
    checked = faces_of(faces, {answer.sample for answer in answers})
    placed = {answer.id for given in place_answers(answers, checked).values() for answer in given}
    if len(placed) == len(answers):
        return []
    return [
        f"Spot-check answers that fit no face of {source.name} are kept but not used: "
        f"{len(answers) - len(placed):,} of {len(answers):,}."
    ]


def file_warnings(study: Study) -> list[str]:
    """What was left out of the truth files when they were read."""
    query = select(records.c.body).where(records.c.kind.startswith(TRUTH_RECORD))
    with study.engine.connect() as connection:
        return [text for body in connection.scalars(query.order_by("kind")) for text in body]


def _drawn(answers: Sequence[StoredAnswer], faces: pl.DataFrame) -> set[int]:
    """A draw is random only up to its first unanswered image, such as one imported since."""
    on_page = {answer.sample for answer in answers if answer.seed is not None}
    drawn = {answer.sample for answer in answers if answer.drawn} - on_page
    for seed in {answer.seed for answer in answers if answer.seed is not None}:
        for order in draw_order(faces, seed).values():
            drawn.update(takewhile(on_page.__contains__, order))
    return drawn


def _overlapping(box: Box, faces: Sequence[Face]) -> list[Face]:
    overlaps = {face: _overlap(box, face.box) for face in faces if face.box}
    best = max(overlaps, key=overlaps.__getitem__)
    return [best] if overlaps[best] >= LEAST_OVERLAP else []


def _overlap(a: Box, b: Box) -> float:
    shared = _area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
    return shared and shared / (_area(a) + _area(b) - shared)


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)
