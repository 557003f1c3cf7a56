"""The faces in a study: the keys of their methods, what is pending, and what is measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, and_, exists, or_, select, true

from bafis.core.face_table import SKIN
from bafis.core.instruments.card import Card
from bafis.core.study.database import insert_into, insert_new, lookup_batches
from bafis.core.study.labels import insert_readings, is_read
from bafis.core.study.schema import face_scores, faces, images, samples, scans, tones
from bafis_faces.detect.search import (
    CLOSE_UP_SHARE,
    MIN_FACE_PIXELS,
    MIN_FACE_SHARE,
    RETRY_BORDER,
    Face,
)
from bafis_faces.readers.skin import Skin

# Raise one whenever a change to the code changes what would be stored.
DETECTION_REVISION = 1
READING_REVISION = 1

FACE_COLUMNS = [column.name for column in fields(Face)]

Row = dict[str, Any]  # what was read from one face, by the column that stores it


@dataclass(frozen=True, slots=True)
class PendingImage:
    hash: str
    pixels: int
    scanned: bool  # its faces are stored
    read: bool = False  # its faces need no network: at most their skin tones are missing


@dataclass
class MeasuredImage:
    image: PendingImage
    faces: list[Face] = field(default_factory=list)
    readings: list[Row] = field(default_factory=list)
    skins: list[Skin | None] = field(default_factory=list)
    problem: str | None = None  # why it can't be decoded
    lost: bool = False  # the image store lacks a whole copy, so it stays pending
    declined: str | None = None  # why the faces service left it pending


def detection_details(detector: Card) -> dict[str, Any]:
    shaping = {"sha256", "layout", "input", "min_score", "nms_iou"}
    return detector.model_dump(mode="json", include=shaping) | {
        "min_face_pixels": MIN_FACE_PIXELS,
        "min_face_share": MIN_FACE_SHARE,
        "close_up_share": CLOSE_UP_SHARE,
        "retry_border": RETRY_BORDER,
        "revision": DETECTION_REVISION,
    }


def reading_details(detection: dict[str, Any], reader: Card) -> dict[str, Any]:
    """For a network that reads the faces that were found with `detection`'s details."""
    shaping = {"sha256", "layout", "input", "alignment", "outputs"}
    return reader.model_dump(mode="json", include=shaping) | {
        "detector": detection,
        "revision": READING_REVISION,
    }


def describe_settings(detector: Card, classifier: Card) -> dict[str, str]:
    assert classifier.alignment, "a classifier's card has an alignment"
    return {
        "Detector input": f"{detector.input.size} px",
        "Minimum detector score": f"{detector.min_score:g}",
        "Minimum face size": (
            f"{MIN_FACE_PIXELS} px, and {MIN_FACE_SHARE:.0%} of the image's shorter side"
        ),
        "Overlap at which two boxes are one face": f"IoU above {detector.nms_iou:g}",
        "Second look": (
            f"with a border of {RETRY_BORDER:.0%} on each side, if no face is found"
            f" or one spans over {CLOSE_UP_SHARE:.0%} of the image"
        ),
        "Alignment": (
            f"five-point similarity, {classifier.input.size} px,"
            f" padding {classifier.alignment.padding:g}"
        ),
    }


@dataclass(frozen=True)
class FaceStore:
    """One detector's faces, and what one method has read from them."""

    engine: Engine
    detector: int
    method: int | None  # None if faces are only to be found
    scores: bool = False  # the method gives a quality score, not classes

    def pending(self, among: Sequence[str] | None = None) -> list[PendingImage]:
        """In the order of their hashes. Given some, it reads only their rows."""
        scan = and_(scans.c.detector_id == self.detector, scans.c.image_hash == images.c.hash)
        has_readings = self._has_readings()
        has_tones = exists().where(
            tones.c.detector_id == self.detector, tones.c.image_hash == images.c.hash
        )
        incomplete = and_(scans.c.faces > 0, or_(~has_readings, ~has_tones))
        query = (
            select(images.c.hash, images.c.width, images.c.height, scans.c.faces, has_readings)
            .outerjoin_from(images, scans, scan)
            .where(exists().where(samples.c.image_hash == images.c.hash))
            .where(or_(scans.c.faces.is_(None), incomplete))
            .order_by(images.c.hash)
        )
        queries = [query]
        if among is not None:
            wanted = sorted(set(among))
            queries = [query.where(images.c.hash.in_(batch)) for batch in lookup_batches(wanted)]
        with self.engine.connect() as connection:
            return [
                PendingImage(
                    digest,
                    width * height,
                    scanned=count is not None,
                    read=self.method is None or bool(count and read),
                )
                for query in queries
                for digest, width, height, count, read in connection.execute(query)
            ]

    def _has_readings(self) -> ColumnElement[bool]:
        """An image's readings are written together, so one of them stands for all."""
        if self.method is None:
            return true()
        if self.scores:
            scored = face_scores.c
            return exists().where(
                scored.method_id == self.method, scored.image_hash == images.c.hash
            )
        return is_read(self.method, images.c.hash)

    def stored_faces(self, image: str) -> list[Face]:
        query = (
            select(*(faces.c[name] for name in FACE_COLUMNS))
            .where(faces.c.detector_id == self.detector, faces.c.image_hash == image)
            .order_by(faces.c.face)
        )
        with self.engine.connect() as connection:
            return [Face(*row) for row in connection.execute(query)]

    def file_of(self, image: str) -> str:
        """The name by which the user knows an image."""
        query = select(samples.c.file).where(samples.c.image_hash == image).order_by(samples.c.id)
        with self.engine.connect() as connection:
            return connection.scalar(query) or image

    def save(self, results: Sequence[MeasuredImage]) -> set[str]:
        """One transaction, which may safely be repeated.

        Returns the images that were scanned by another in the meantime. Nothing is stored for
        those: two devices may find slightly different faces, which must not be mixed.
        """
        # Writers that take their rows in one order can't deadlock.
        results = sorted(results, key=lambda result: result.image.hash)
        method_column = "method_id" if self.scores else "classifier_id"
        face_rows, reading_rows, tone_rows = [], [], []
        with self.engine.begin() as connection:
            late = self._add_scans(connection, [one for one in results if not one.image.scanned])
            for result in results:
                image = result.image.hash
                if image in late:
                    continue
                key = {"detector_id": self.detector, "image_hash": image}
                if not result.image.scanned:
                    face_rows += [
                        {**key, "face": n, **{name: getattr(face, name) for name in FACE_COLUMNS}}
                        for n, face in enumerate(result.faces)
                    ]
                reading_rows += [
                    {method_column: self.method, "image_hash": image, "face": n, **r}
                    for n, r in enumerate(result.readings)
                ]
                tone_rows += [
                    {**key, "face": n, **(vars(skin) if skin else dict.fromkeys(SKIN))}
                    for n, skin in enumerate(result.skins)
                ]
            insert_new(connection, faces, face_rows)
            insert_new(connection, tones, tone_rows)
            if self.scores:
                insert_new(connection, face_scores, reading_rows)
            else:
                insert_readings(connection, reading_rows)
        return late

    def _add_scans(self, connection: Connection, results: Sequence[MeasuredImage]) -> set[str]:
        """Adds the scans, and returns the images that had one already."""
        if not results:
            return set()
        rows = [
            {
                "detector_id": self.detector,
                "image_hash": result.image.hash,
                "faces": len(result.faces),
                "problem": result.problem,
            }
            for result in results
        ]
        insert = insert_into(connection, scans).on_conflict_do_nothing()
        added = connection.scalars(insert.returning(scans.c.image_hash), rows)
        return {result.image.hash for result in results}.difference(added)
