"""Measures the faces that a study still lacks."""

from dataclasses import dataclass
from pathlib import Path

from bafis.core.labelled import ReaderRun
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis.core.summary import InstrumentUsed
from bafis_faces.reader import FaceReader


@dataclass(frozen=True)
class FaceRun:
    detector: int  # methods.id
    classifier: int
    name: str
    instruments: list[InstrumentUsed]
    settings: dict[str, str]
    decoded: int  # images, in this run
    classified: int  # faces, in this run

    def described(self) -> ReaderRun:
        source = FaceSource(self.name, detector=self.detector, classifier=self.classifier)
        return ReaderRun(source=source, instruments=self.instruments, settings=self.settings)


def measure_faces(
    study: Study,
    *,
    instruments: Path | None,
    progress: Progress,
    workers: int | None = None,
    triton_url: str | None = None,
) -> FaceRun:
    """Uses `workers` cores, or all. Weights are only needed if there is work for them."""
    reader = FaceReader(instruments, progress, workers, triton_url)
    tally, ledger = reader.measure(study), reader.ledger(study)
    return FaceRun(
        detector=ledger.detector,
        classifier=ledger.reader,
        name=reader.name,
        instruments=reader.instruments,
        settings=reader.settings,
        decoded=tally.decoded,
        classified=tally.faces_read,
    )
