"""Finds and reads faces, in a study or in loose images, with networks that stay loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from sqlalchemy import Engine

from bafis.core.attributes import ATTRIBUTES
from bafis.core.images import decode_image
from bafis.core.instruments import find_card
from bafis.core.labelled import ReaderRun
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis.core.study.registry import method_id
from bafis.core.study.schema import readings
from bafis_faces.attributes import Reading, classify_faces
from bafis_faces.backlog import Tally, Task, work_off
from bafis_faces.detect import Face, detect_faces
from bafis_faces.ledger import Ledger
from bafis_faces.methods import describe_settings, detection_details, reading_details
from bafis_faces.network import Network
from bafis_faces.networks import Networks
from bafis_faces.pipeline import FacesInImages, Row
from bafis_faces.skin import Skin, read_skin


@dataclass(frozen=True)
class FoundFace(Face):
    probabilities: Reading
    skin: Skin | None

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom


class FaceReader:
    """Threads may share one. Weights, or Triton, are only needed once there is work for them."""

    def __init__(
        self,
        instruments: Path | None,
        progress: Progress,
        workers: int | None = None,
        triton_url: str | None = None,
    ) -> None:
        self.networks = Networks(progress, workers, triton_url)
        self.detector = find_card("detector", instruments)
        self.classifier = find_card("attributes", instruments)
        self.name = f"{self.detector.name} + {self.classifier.name}"
        self.instruments = [self.detector.describe(), self.classifier.describe()]
        self.settings = describe_settings(self.detector, self.classifier)
        self._method_ids: WeakKeyDictionary[Engine, tuple[int, int]] = WeakKeyDictionary()

    def check(self) -> None:
        """Raise UnavailableError unless faces can be read right now."""
        for card in (self.detector, self.classifier):
            self.networks.get(card).check()

    def read(self, data: bytes) -> list[FoundFace]:
        """The faces in an image file, the largest first. Raises ImageError."""
        image = decode_image(data)
        [faces] = detect_faces(self.networks.get(self.detector), [image])
        read = classify_faces(self.networks.get(self.classifier), ((image, f) for f in faces))
        return [
            FoundFace(**vars(face), probabilities=reading, skin=read_skin(image, face))
            for face, reading in zip(faces, read, strict=True)
        ]

    def pending(self, study: Study, images: Sequence[str] | None = None) -> list[str]:
        """The hashes, of those given or of all, that these instruments have yet to measure."""
        return [job.image for job in self.ledger(study).pending(images)]

    def needs_networks(self, study: Study, images: Sequence[str]) -> bool:
        """False if these images lack at most their skin tones."""
        return not all(job.read for job in self.ledger(study).pending(images))

    def measure(self, study: Study, images: Sequence[str] | None = None) -> Tally:
        """Measures what is pending. It may be repeated, also by another process at once."""
        task = Task("Measuring faces", self.detector, self.classifier, _read_attributes)
        return work_off(study, self.ledger(study), task, self.networks, images)

    def describe(self, study: Study) -> ReaderRun:
        ledger = self.ledger(study)
        source = FaceSource(self.name, detector=ledger.detector, classifier=ledger.reader)
        return ReaderRun(source=source, instruments=self.instruments, settings=self.settings)

    def describe_detection(self, study: Study) -> ReaderRun:
        source = FaceSource(self.detector.name, detector=self.ledger(study).detector)
        return ReaderRun(source=source, instruments=self.instruments[:1], settings=self.settings)

    def ledger(self, study: Study) -> Ledger:
        if study.engine not in self._method_ids:
            self._method_ids[study.engine] = self._register(study.engine)
        return Ledger(study.engine, *self._method_ids[study.engine], readings.c.classifier_id)

    def _register(self, engine: Engine) -> tuple[int, int]:
        detection = detection_details(self.detector)
        reading = reading_details(detection, self.classifier)
        with engine.begin() as connection:
            return (
                method_id(connection, self.detector.role, self.detector.name, detection),
                method_id(connection, self.classifier.role, self.name, reading),
            )


def reading_row(reading: Reading) -> Row:
    likeliest = {name: max(classes, key=classes.__getitem__) for name, classes in reading.items()}
    return {**dict.fromkeys(ATTRIBUTES), **likeliest, "probabilities": reading}


def _read_attributes(network: Network, faces: FacesInImages) -> list[Row]:
    return [reading_row(reading) for reading in classify_faces(network, faces)]
