"""The study's record of faces: what it lacks, and what has been measured."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from sqlalchemy import Column, Connection, Engine, and_, exists, or_, select

from bafis.core.face_table import SKIN
from bafis.core.study.database import insert_into, insert_new, lookup_batches
from bafis.core.study.labels import insert_readings
from bafis.core.study.schema import faces, images, readings, samples, scans, tones
from bafis_faces.detect import Face
from bafis_faces.pipeline import Job, Outcome

FACE_COLUMNS = [field.name for field in fields(Face)]


@dataclass(frozen=True)
class Ledger:
    engine: Engine
    detector: int
    reader: int  # the method that reads each face
    reader_column: Column[int]  # names that method, in the table of its readings

    def pending(self, among: Sequence[str] | None = None) -> list[Job]:
        """In the order of their hashes. Given some, it reads only their rows."""
        scan = and_(scans.c.detector_id == self.detector, scans.c.image_hash == images.c.hash)
        # An image's readings are written together, so one of them stands for all.
        is_read = exists().where(
            self.reader_column == self.reader,
            self.reader_column.table.c.image_hash == images.c.hash,
        )
        has_tones = exists().where(
            tones.c.detector_id == self.detector, tones.c.image_hash == images.c.hash
        )
        lacking = and_(scans.c.faces > 0, or_(~is_read, ~has_tones))
        query = (
            select(images.c.hash, images.c.width, images.c.height, scans.c.faces, is_read)
            .outerjoin_from(images, scans, scan)
            .where(exists().where(samples.c.image_hash == images.c.hash))
            .where(or_(scans.c.faces.is_(None), lacking))
            .order_by(images.c.hash)
        )
        queries = [query]
        if among is not None:
            wanted = sorted(set(among))
            queries = [query.where(images.c.hash.in_(batch)) for batch in lookup_batches(wanted)]
        with self.engine.connect() as connection:
            return [
                Job(digest, width * height, scanned=count is not None, read=bool(count and read))
                for query in queries
                for digest, width, height, count, read in connection.execute(query)
            ]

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

    def save(self, outcomes: Sequence[Outcome]) -> set[str]:
        """One transaction, which may safely be repeated.

        Returns the images that were scanned by another in the meantime. Nothing is stored for
        those: two devices may find slightly different faces, which must not be mixed.
        """
        # Writers that take their rows in one order can't deadlock.
        outcomes = sorted(outcomes, key=lambda outcome: outcome.job.image)
        face_rows, reading_rows, tone_rows = [], [], []
        with self.engine.begin() as connection:
            late = self._claim(connection, [one for one in outcomes if not one.job.scanned])
            for outcome in outcomes:
                image = outcome.job.image
                if image in late:
                    continue
                key = {"detector_id": self.detector, "image_hash": image}
                if not outcome.job.scanned:
                    face_rows += [
                        {**key, "face": n, **{name: getattr(face, name) for name in FACE_COLUMNS}}
                        for n, face in enumerate(outcome.faces)
                    ]
                reading_rows += [
                    {self.reader_column.name: self.reader, "image_hash": image, "face": n, **r}
                    for n, r in enumerate(outcome.readings)
                ]
                tone_rows += [
                    {**key, "face": n, **(vars(skin) if skin else dict.fromkeys(SKIN))}
                    for n, skin in enumerate(outcome.skins)
                ]
            insert_new(connection, faces, face_rows)
            insert_new(connection, tones, tone_rows)
            if self.reader_column.table is readings:
                insert_readings(connection, reading_rows)
            else:
                insert_new(connection, self.reader_column.table, reading_rows)
        return late

    def _claim(self, connection: Connection, outcomes: Sequence[Outcome]) -> set[str]:
        """Adds the scans, and returns the images that had one already."""
        if not outcomes:
            return set()
        rows = [
            {
                "detector_id": self.detector,
                "image_hash": outcome.job.image,
                "faces": len(outcome.faces),
                "problem": outcome.problem,
            }
            for outcome in outcomes
        ]
        insert = insert_into(connection, scans).on_conflict_do_nothing()
        added = connection.scalars(insert.returning(scans.c.image_hash), rows)
        return {outcome.job.image for outcome in outcomes}.difference(added)
