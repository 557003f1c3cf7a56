"""Reads the face crops or whole images that a study has not read yet, and stores the readings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from sqlalchemy import select

from bafis.core.instruments.encoders import Embedder, Encoder, find_encoder
from bafis.core.instruments.encoders.store import RECIPE
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.database import insert_new
from bafis.core.study.frames import query_frame
from bafis.core.study.labels import faces_read, insert_readings
from bafis.core.study.registry import digest_of, method_id
from bafis.core.study.schema import scans
from bafis.core.summary import InstrumentUsed
from bafis_faces.readers import captions
from bafis_faces.readers.captions import CLASS_TEXTS, CLASSES, ONE, SCENES, Reading

ENCODER = "siglip2"
ROLE = "zero-shot"
ON_CROPS = "SigLIP 2 zero-shot"
ON_WHOLE_IMAGES = "SigLIP 2 zero-shot, whole image"
REVISION = 1  # raise it when a change to the code changes what would be stored
ROWS_AT_ONCE = 2048

FaceKey = tuple[str, int]  # an image's hash and a face's number


@dataclass(frozen=True)
class ZeroShotRun:
    method: int
    instrument: InstrumentUsed
    unreadable: list[str]  # images
    warnings: list[str]


def read_crops(
    study: Study,
    faces: Sequence[FaceKey],
    cutting: Mapping[str, Any],
    cut: Callable[[str, int], bytes],
    progress: Progress,
) -> ZeroShotRun:
    """`cut` gives a face as an image file, and `cutting` holds all that shapes that file."""
    encoder = find_encoder(ENCODER)
    with Embedder(study, encoder, progress) as embedder:
        texts = embedder.texts(CLASS_TEXTS)
        method = _method(study, encoder, ON_CROPS, {"crops": cutting})
        with study.engine.connect() as connection:
            done = faces_read(connection, method)
        shape = digest_of(cutting)
        wanted = {digest_of(["crop", shape, *key]): key for key in faces if key not in done}
        vectors = embedder.images(list(wanted), lambda crop: cut(*wanted[crop]), "faces")
    for some in _in_parts(list(vectors)):
        read = captions.read_attributes([vectors[crop] for crop in some], texts)
        rows = [_row(method, wanted[crop], one) for crop, one in zip(some, read, strict=True)]
        with study.engine.begin() as connection:
            insert_readings(connection, rows)
    unreadable = sorted({image for crop, (image, _) in wanted.items() if crop not in vectors})
    return ZeroShotRun(method, _describe(encoder, ON_CROPS), unreadable, embedder.warnings)


def read_whole_images(study: Study, images: Sequence[str], progress: Progress) -> ZeroShotRun:
    """Stores a scan for each image, and a reading for those that show one face."""
    encoder = find_encoder(ENCODER)
    with Embedder(study, encoder, progress) as embedder:
        texts = embedder.texts([*CLASS_TEXTS, *SCENES])
        method = _method(study, encoder, ON_WHOLE_IMAGES, {"scenes": SCENES})
        with study.engine.connect() as connection:
            done = set(connection.scalars(select(scans.c.image_hash).filter_by(detector_id=method)))
        wanted = sorted(set(images) - done)
        vectors = embedder.images(wanted)
    for some in _in_parts(list(vectors)):
        pictures = [vectors[image] for image in some]
        counts = dict(zip(some, captions.count_faces(pictures, texts), strict=True))
        read = zip(some, captions.read_attributes(pictures, texts), strict=True)
        judged = [{"detector_id": method, "image_hash": i, "faces": n} for i, n in counts.items()]
        rows = [_row(method, (image, 0), one) for image, one in read if counts[image] == ONE]
        with study.engine.begin() as connection:
            insert_new(connection, scans, judged)
            insert_readings(connection, rows)
    unreadable = [image for image in wanted if image not in vectors]
    return ZeroShotRun(method, _describe(encoder, ON_WHOLE_IMAGES), unreadable, embedder.warnings)


def people_seen(study: Study, method: int) -> pl.DataFrame:
    """For each whole image that was read, `people`: NONE, ONE or SEVERAL."""
    query = select(*scans.c["image_hash", "faces"]).filter_by(detector_id=method)
    return query_frame(study, query, {"sha256": pl.String, "people": pl.Int64})


def _method(study: Study, encoder: Encoder, name: str, shaping: Mapping[str, Any]) -> int:
    network = {"source": encoder.source, "weights": encoder.weights, "recipe": RECIPE}
    details = {**network, **shaping, "classes": CLASSES, "revision": REVISION}
    with study.engine.begin() as connection:
        return method_id(connection, ROLE, name, details)


def _describe(encoder: Encoder, name: str) -> InstrumentUsed:
    return encoder.describe().model_copy(update={"name": name, "role": "attributes"})


def _row(method: int, key: FaceKey, reading: Reading) -> dict[str, Any]:
    labels = {name: max(classes, key=classes.__getitem__) for name, classes in reading.items()}
    place = {"classifier_id": method, "image_hash": key[0], "face": key[1]}
    return {**place, **labels, "probabilities": reading}


def _in_parts(keys: Sequence[str]) -> list[Sequence[str]]:
    return [keys[start : start + ROWS_AT_ONCE] for start in range(0, len(keys), ROWS_AT_ONCE)]
