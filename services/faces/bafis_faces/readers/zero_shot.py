"""SigLIP 2 as a reader, of a detector's faces or of whole images."""

import io
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl
from sqlalchemy import select

from bafis.core.errors import UnavailableError
from bafis.core.images import decode_image
from bafis.core.instruments import find_card
from bafis.core.instruments.card import Alignment
from bafis.core.instruments.encoders import Embedder, Encoder, find_encoder
from bafis.core.instruments.encoders.embedder import RECIPE
from bafis.core.labelled import ReaderRun
from bafis.core.phrases import count
from bafis.core.progress import Progress
from bafis.core.prompt import CROWD_GROUP
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.database import insert_new
from bafis.core.study.frames import FaceSource, face_frame, sample_frame
from bafis.core.study.labels import faces_read, insert_readings
from bafis.core.study.query import query_frame
from bafis.core.study.registry import digest_of, method_id
from bafis.core.study.schema import faces, methods, scans
from bafis.core.summary import InstrumentUsed
from bafis_faces.detect.align import align_face
from bafis_faces.readers import captions
from bafis_faces.readers.captions import CLASS_TEXTS, CLASSES, NONE, ONE, SCENES, SEVERAL
from bafis_faces.readers.classifier import Reading, reading_row
from bafis_faces.store import READING_REVISION

GET_WEIGHTS = "`bafis instruments pull` says how to add them by hand."
NEEDS_DETECTOR = f"Get a face detector's weights: {GET_WEIGHTS}"
UNREADABLE = "It can't be decoded, or is missing from the study's image store."

ENCODER = "siglip2"
ROLE = "zero-shot"
ON_CROPS = "SigLIP 2 zero-shot"
ON_WHOLE_IMAGES = "SigLIP 2 zero-shot, whole image"
REVISION = 1  # raise it when a change to the code changes what would be stored
ROWS_AT_ONCE = 2048

FaceKey = tuple[str, int]  # an image's hash and a face's number

CROP_SIDE = 224
KEPT_DECODED = 4  # a crowd's faces follow each other


def on_crops(study: Study, found: ReaderRun, progress: Progress) -> ReaderRun:
    """Reads the faces that a detector has `found`."""
    first = found.source
    assert first
    listed = face_frame(study, first).drop_nulls("face").select("image", "face")
    keys = [(image, face) for image, face in listed.unique(maintain_order=True).rows()]
    crops, encoder = Crops(study, first), find_encoder(ENCODER)
    with Embedder(study, encoder, progress) as embedder:
        texts = embedder.texts(CLASS_TEXTS)
        method = zero_shot_method(study, encoder, ON_CROPS, {"crops": crops.details})
        with study.engine.connect() as connection:
            done = faces_read(connection, method)
        shape = digest_of(crops.details)
        wanted = {digest_of(["crop", shape, *key]): key for key in keys if key not in done}
        vectors = embedder.images(list(wanted), lambda crop: crops.cut(*wanted[crop]), "faces")
    for some in in_parts(list(vectors)):
        read = captions.read_attributes([vectors[crop] for crop in some], texts)
        rows = [reading_of(method, wanted[crop], one) for crop, one in zip(some, read, strict=True)]
        with study.engine.begin() as connection:
            insert_readings(connection, rows)
    warnings = list(embedder.warnings)
    if unreadable := {image for crop, (image, _) in wanted.items() if crop not in vectors}:
        warnings.append(
            f"{ON_CROPS} leaves out images that can't be read: {len(unreadable):,}. "
            "Import whole copies of them."
        )
    finder = next(used.name for used in found.instruments if used.role == "detector")
    source = FaceSource(f"{finder} + {ON_CROPS}", detector=first.detector, classifier=method)
    return ReaderRun(source=source, instruments=[_describe(encoder, ON_CROPS)], warnings=warnings)


def on_whole_images(study: Study, progress: Progress) -> ReaderRun:
    samples = sample_frame(study).drop_nulls("sha256")
    crowd = pl.col("group").eq_missing(CROWD_GROUP)
    if samples.remove(crowd).is_empty():
        raise UnavailableError("Without a detector it can't read group prompts.")
    run = _read_whole_images(study, samples["sha256"].to_list(), progress)
    assert run.source
    seen = people_seen(study, run.source.classifier)
    one, several, none = (seen.filter(people=n).height for n in (ONE, SEVERAL, NONE))
    counts = (
        f"Of {count(seen.height, 'image')}, SigLIP 2 judged {one:,} to show one person, "
        f"{several:,} several people and {none:,} no face. It labels only images of one person."
    )
    crowds = seen.filter(crowd).height
    gaps = crowd_gaps(crowds)
    if several_elsewhere := seen.filter(~crowd, people=SEVERAL).height:
        others = "Other images" if crowds else "Images"
        reason = f"{others} judged to show several people are left out: {several_elsewhere:,}."
        gaps.append(NotMeasured("bias (several faces)", reason, NEEDS_DETECTOR))
    return ReaderRun(
        source=run.source,
        instruments=run.instruments,
        warnings=[counts, *run.warnings],
        not_measured=gaps,
        unreadable=run.unreadable,
        left_out=crowds + several_elsewhere,
        unlisted_faces=seen.filter(crowd, pl.col("people") != NONE).height + several_elsewhere,
    )


def crowd_gaps(crowds: int) -> list[NotMeasured]:
    reason = f"Images of group prompts need a face detector, and are left out: {crowds:,}."
    return [NotMeasured("bias (group prompts)", reason, NEEDS_DETECTOR)] if crowds else []


def _read_whole_images(study: Study, images: Sequence[str], progress: Progress) -> ReaderRun:
    """Stores a scan for each image, and a reading for those that show one face."""
    encoder = find_encoder(ENCODER)
    with Embedder(study, encoder, progress) as embedder:
        texts = embedder.texts([*CLASS_TEXTS, *SCENES])
        method = zero_shot_method(study, encoder, ON_WHOLE_IMAGES, {"scenes": SCENES})
        with study.engine.connect() as connection:
            done = set(connection.scalars(select(scans.c.image_hash).filter_by(detector_id=method)))
        wanted = sorted(set(images) - done)
        vectors = embedder.images(wanted)
    for some in in_parts(list(vectors)):
        pictures = [vectors[image] for image in some]
        counts = dict(zip(some, captions.count_faces(pictures, texts), strict=True))
        read = zip(some, captions.read_attributes(pictures, texts), strict=True)
        judged = [{"detector_id": method, "image_hash": i, "faces": n} for i, n in counts.items()]
        rows = [reading_of(method, (image, 0), one) for image, one in read if counts[image] == ONE]
        with study.engine.begin() as connection:
            insert_new(connection, scans, judged)
            insert_readings(connection, rows)
    return ReaderRun(
        source=FaceSource(ON_WHOLE_IMAGES, classifier=method),
        instruments=[_describe(encoder, ON_WHOLE_IMAGES)],
        warnings=embedder.warnings,
        unreadable={image: UNREADABLE for image in wanted if image not in vectors},
    )


def people_seen(study: Study, method: int | None) -> pl.DataFrame:
    """The samples whose whole image was read, with `people`: NONE, ONE or SEVERAL."""
    query = select(*scans.c["image_hash", "faces"]).filter_by(detector_id=method)
    people = query_frame(study, query, {"sha256": pl.String, "people": pl.Int64})
    return sample_frame(study).join(people, on="sha256")


def zero_shot_method(study: Study, encoder: Encoder, name: str, shaping: Mapping[str, Any]) -> int:
    network = {"source": encoder.source, "weights": encoder.weights, "recipe": RECIPE}
    details = {**network, **shaping, "classes": CLASSES, "revision": REVISION}
    with study.engine.begin() as connection:
        return method_id(connection, ROLE, name, details)


def _describe(encoder: Encoder, name: str) -> InstrumentUsed:
    return encoder.describe().model_copy(update={"name": name, "role": "attributes"})


def reading_of(method: int, key: FaceKey, reading: Reading) -> dict[str, Any]:
    return {"classifier_id": method, "image_hash": key[0], "face": key[1], **reading_row(reading)}


def in_parts(keys: Sequence[str]) -> list[Sequence[str]]:
    return [keys[start : start + ROWS_AT_ONCE] for start in range(0, len(keys), ROWS_AT_ONCE)]


class Crops:
    """Stored faces, cut out as their classifier (or else the built-in one) sees them.

    Threads may share one.
    """

    def __init__(self, study: Study, source: FaceSource) -> None:
        detector, classifier = source.detector, source.classifier
        assert detector, "crops need a detector's faces"
        known = select(*methods.c["id", "key", "details"])
        places = select(*faces.c["image_hash", "face", "landmarks"]).filter_by(detector_id=detector)
        with study.engine.connect() as connection:
            found = {row.id: row for row in connection.execute(known)}
            self._landmarks = {(image, n): at for image, n, at in connection.execute(places)}
        stored = found[classifier].details.get("alignment") if classifier else None
        alignment = Alignment(**stored) if stored else find_card("attributes", None).alignment
        assert alignment, "a classifier's card has an alignment"
        self._alignment = alignment
        self._image = lru_cache(KEPT_DECODED)(lambda key: decode_image(study.images.read(key)))
        self.details: dict[str, Any] = {
            "detector": found[detector].key,
            "alignment": alignment.model_dump(mode="json"),
            "size": CROP_SIDE,
            "revision": READING_REVISION,
        }

    def cut(self, image: str, face: int) -> bytes:
        """A PNG file. Raises OSError or ImageError if the image can't be read."""
        chip = align_face(
            self._image(image), self._landmarks[image, face], self._alignment, CROP_SIDE
        )
        file = io.BytesIO()
        chip.save(file, "PNG", compress_level=0)
        return file.getvalue()
