"""Audited studies whose faces are known, without running an instrument."""

import re

from sqlalchemy import func, select

from bafis.core.face_table import BOX
from bafis.core.results import RESULT_SCHEMA
from bafis.core.study import schema
from bafis.core.study.frames import FaceSource, sample_frame
from bafis.core.study.labels import insert_readings
from bafis.core.study.stored_audit import StoredAudit, write_audit
from bafis.core.summary import AuditSummary

LEFT, RIGHT = (1, 2, 7, 10), (9, 3, 14, 9)


def record_audit(study, source, **choices):
    summary = AuditSummary(instrument=source.name, images_read=0, images_with_face=0, **choices)
    samples = sample_frame(study)
    with study.engine.begin() as connection:
        write_audit(connection, StoredAudit(summary, source, RESULT_SCHEMA.to_frame()), samples)
    return source


def detect(study, boxes=(LEFT,), ethnicity="white", **choices):
    """A new instrument finds these boxes in every image, and reads each as male."""
    with study.engine.begin() as connection:
        method = connection.scalar(select(func.count()).select_from(schema.methods)) + 1
        named = {"key": str(method), "role": "detector", "name": "made up", "details": {}}
        connection.execute(schema.methods.insert(), {"id": method, **named})
        read = {"gender": "male", "ethnicity": ethnicity, "probabilities": {}}
        for image in connection.scalars(select(schema.images.c.hash)).all():
            scan = {"detector_id": method, "image_hash": image}
            connection.execute(schema.scans.insert(), scan | {"faces": len(boxes)})
            for face, box in enumerate(boxes):
                found = {"face": face, "score": 1, "landmarks": []} | dict(
                    zip(BOX, box, strict=True)
                )
                connection.execute(schema.faces.insert(), scan | found)
                key = {"classifier_id": method, "image_hash": image, "face": face}
                insert_readings(connection, [key | read])
    return record_audit(study, FaceSource("made up", detector=method, classifier=method), **choices)


def token_in(page):
    found = re.search(r'name="face" value="(\w+)"', page)
    return found and found[1]
