"""The study's record of faces: what it lacks, and what has been measured."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Column, Engine, and_, exists, or_, select

from bafis.core.study.database import insert_new
from bafis.core.study.schema import faces, images, samples, scans
from bafis_faces.detect import Face
from bafis_faces.pipeline import Job, Outcome


@dataclass(frozen=True)
class Ledger:
    engine: Engine
    detector: int
    reader: int  # the method that reads each face
    reader_column: Column[int]  # names that method, in the table of its readings

    def pending(self) -> list[Job]:
        scan = and_(scans.c.detector_id == self.detector, scans.c.image_hash == images.c.hash)
        # An image's readings are written together, so one of them stands for all.
        is_read = exists().where(
            self.reader_column == self.reader,
            self.reader_column.table.c.image_hash == images.c.hash,
        )
        query = (
            select(images.c.hash, images.c.width, images.c.height, scans.c.faces)
            .outerjoin_from(images, scans, scan)
            .where(exists().where(samples.c.image_hash == images.c.hash))
            .where(or_(scans.c.faces.is_(None), and_(scans.c.faces > 0, ~is_read)))
            .order_by(images.c.hash)
        )
        with self.engine.connect() as connection:
            return [
                Job(digest, width * height, scanned=count is not None)
                for digest, width, height, count in connection.execute(query)
            ]

    def stored_faces(self, image: str) -> list[Face]:
        query = (
            select(*(faces.c[field.name] for field in fields(Face)))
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

    def save(self, outcomes: Sequence[Outcome]) -> None:
        """One transaction, which may safely be repeated."""
        scan_rows, face_rows, reading_rows = [], [], []
        for outcome in outcomes:
            image = outcome.job.image
            if not outcome.job.scanned:
                key = {"detector_id": self.detector, "image_hash": image}
                scan_rows.append({**key, "faces": len(outcome.faces), "problem": outcome.problem})
                face_rows += [{**key, "face": n, **asdict(f)} for n, f in enumerate(outcome.faces)]
            reading_rows += [
                {self.reader_column.name: self.reader, "image_hash": image, "face": n, **r}
                for n, r in enumerate(outcome.readings)
            ]
        with self.engine.begin() as connection:
            insert_new(connection, scans, scan_rows)
            insert_new(connection, faces, face_rows)
            insert_new(connection, self.reader_column.table, reading_rows)
