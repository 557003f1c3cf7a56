"""Measures the faces that a study still lacks."""

from dataclasses import dataclass
from pathlib import Path

from bafis.core.attributes import ATTRIBUTES
from bafis.core.errors import InputError
from bafis.core.instruments import find_card
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.registry import method_id
from bafis.core.study.schema import readings
from bafis.core.summary import InstrumentUsed
from bafis_faces.attributes import Reading, classify_faces
from bafis_faces.backlog import Task, work_off
from bafis_faces.ledger import Ledger
from bafis_faces.methods import describe_settings, detection_details, reading_details
from bafis_faces.network import Network
from bafis_faces.pipeline import FacesInImages, Row


@dataclass(frozen=True)
class FaceRun:
    detector: int  # methods.id
    classifier: int
    name: str
    instruments: list[InstrumentUsed]
    settings: dict[str, str]
    decoded: int  # images, in this run
    classified: int  # faces, in this run


def measure_faces(
    study: Study, *, instruments: Path | None, progress: Progress, workers: int | None = None
) -> FaceRun:
    """Uses `workers` cores, or all. Weights are only needed if there is work for them."""
    if workers is not None and workers < 1:
        raise InputError(f"Faces can't be measured with {workers} workers.", "Use at least 1.")
    detector, classifier = find_card("detector", instruments), find_card("attributes", instruments)
    name = f"{detector.name} + {classifier.name}"
    detection = detection_details(detector)
    with study.engine.begin() as connection:
        ledger = Ledger(
            study.engine,
            method_id(connection, detector.role, detector.name, detection),
            method_id(connection, classifier.role, name, reading_details(detection, classifier)),
            readings.c.classifier_id,
        )
    task = Task("Measuring faces", detector, classifier, _read_attributes)
    tally = work_off(study, ledger, task, progress, workers)
    return FaceRun(
        detector=ledger.detector,
        classifier=ledger.reader,
        name=name,
        instruments=[detector.describe(), classifier.describe()],
        settings=describe_settings(detector, classifier),
        decoded=tally.decoded,
        classified=tally.faces_read,
    )


def _read_attributes(network: Network, faces: FacesInImages) -> list[Row]:
    return [_columns(reading) for reading in classify_faces(network, faces)]


def _columns(reading: Reading) -> Row:
    likeliest = {name: max(classes, key=classes.__getitem__) for name, classes in reading.items()}
    return {**dict.fromkeys(ATTRIBUTES), **likeliest, "probabilities": reading}
