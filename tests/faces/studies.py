"""Fills a study with images, and reads back what was measured."""

import io
from types import SimpleNamespace

from sqlalchemy import func, select

from bafis.core.attributes import ATTRIBUTES
from bafis.core.images import ImageError, inspect_image
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import schema
from bafis.core.study.database import insert_new
from bafis.core.study.registry import prompt_ids
from bafis_faces.reader import FaceReader


class Listener(Progress):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)


def png(image):
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def add_images(study, files, *, sampled=True):
    """`files` maps names to bytes, which need not be images. Returns each name's hash."""
    hashes = {name: study.images.put(data) for name, data in files.items()}
    with study.engine.begin() as connection:
        prompt = prompt_ids(connection, [Prompt()])[Prompt()]
        first = connection.scalar(select(func.count()).select_from(schema.samples))
        for number, (name, digest) in enumerate(hashes.items(), first):
            try:
                info = inspect_image(files[name])
                size = {"width": info.width, "height": info.height}
            except ImageError:
                size = {"width": 1, "height": 1}
            insert_new(connection, schema.images, [{"hash": digest, "format": "PNG", **size}])
            if sampled:
                sample = {"model": "m", "prompt_id": prompt, "number": number, "outcome": "image"}
                insert_new(
                    connection, schema.samples, [{**sample, "image_hash": digest, "file": name}]
                )
    return hashes


def measure_faces(study, *, instruments, progress, workers=None):
    """With a new reader. Gives the ids of its methods, and how much this run did."""
    reader = FaceReader(instruments, progress, workers)
    done, store = reader.measure(study), reader.store(study)
    return SimpleNamespace(
        name=reader.name,
        found=reader.describe(study),
        detector=store.detector,
        classifier=store.method,
        decoded=done.decoded,
        classified=done.faces_read,
    )


def pending(reader, study, among=None):
    return [image.hash for image in reader.store(study).pending(among)]


def rows(study, table):
    with study.engine.connect() as connection:
        return connection.execute(select(table).order_by(*table.primary_key)).all()


def measured(study, run):
    """The faces of each scanned file, with their readings, the largest first."""
    read = {
        (row.image_hash, row.face): row._asdict() | dict.fromkeys(ATTRIBUTES) | row.classes
        for row in rows(study, schema.readings)
        if row.classifier_id == run.classifier
    }
    found = {s.image_hash: [] for s in rows(study, schema.scans) if s.detector_id == run.detector}
    for face in rows(study, schema.faces):
        if face.detector_id == run.detector:
            found[face.image_hash].append(face._asdict() | read[face.image_hash, face.face])
    return {
        sample.file: found[sample.image_hash]
        for sample in rows(study, schema.samples)
        if sample.image_hash in found
    }
