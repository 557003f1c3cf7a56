"""Measures the faces that a study still lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from bafis.core.errors import InputError
from bafis.core.instruments import find_card, weights_path
from bafis.core.instruments.card import Card
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.registry import method_id
from bafis.core.summary import InstrumentUsed
from bafis_faces.ledger import Ledger
from bafis_faces.methods import describe_settings, detection_details, reading_details
from bafis_faces.network import Network, explained_misfit
from bafis_faces.pipeline import Job, Outcome, Pipeline
from bafis_faces.pool import MAX_THREADS, in_batches, run_batches, usable_cores

MIN_BATCH = 4  # images that share a transaction, and their faces a call of the classifier
NAMED_IN_A_WARNING = 3


@dataclass(frozen=True)
class FaceRun:
    detector: int  # methods.id
    classifier: int
    name: str
    instruments: list[InstrumentUsed]
    settings: dict[str, str]
    decoded: int  # images, in this run
    classified: int  # faces, in this run


@dataclass
class Tally:
    decoded: int = 0
    classified: int = 0
    lost: list[str] = field(default_factory=list)
    undecodable: list[str] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        if outcome.lost:
            self.lost.append(outcome.job.image)
        elif outcome.problem is not None:
            self.undecodable.append(outcome.job.image)
        else:
            self.decoded += 1
            self.classified += len(outcome.readings)


def measure_faces(
    study: Study, *, instruments: Path | None, progress: Progress, workers: int | None = None
) -> FaceRun:
    """Uses `workers` cores, or all. Weights are only needed if there is work for them."""
    if workers is not None and workers < 1:
        raise InputError(f"Faces can't be measured with {workers} workers.", "Use at least 1.")
    detector, classifier = find_card("detector", instruments), find_card("attributes", instruments)
    name = f"{detector.name} + {classifier.name}"
    with study.engine.begin() as connection:
        ledger = Ledger(
            study.engine,
            method_id(connection, detector.role, detector.name, detection_details(detector)),
            method_id(connection, classifier.role, name, reading_details(detector, classifier)),
        )
    tally, jobs = Tally(), []
    for job in ledger.pending():
        if study.images.has(job.image):
            jobs.append(job)
        else:
            tally.lost.append(job.image)
    if jobs:
        cores = workers or usable_cores()
        _work(study, ledger, jobs, (detector, classifier), cores, tally, progress)
    _warn(tally, ledger, progress)
    return FaceRun(
        detector=ledger.detector,
        classifier=ledger.classifier,
        name=name,
        instruments=[detector.describe(), classifier.describe()],
        settings=describe_settings(detector, classifier),
        decoded=tally.decoded,
        classified=tally.classified,
    )


def _work(
    study: Study,
    ledger: Ledger,
    jobs: Sequence[Job],
    cards: tuple[Card, Card],
    cores: int,
    tally: Tally,
    progress: Progress,
) -> None:
    # Imported here, so that a run with nothing to do never loads onnxruntime.
    from bafis_faces.onnx_session import OnnxSession

    threads, stop = min(cores, MAX_THREADS), Event()

    def load(card: Card) -> Network:
        path = weights_path(card, progress)
        with explained_misfit(card):
            # A session counts the calling thread as one of its own.
            session = OnnxSession(path, threads=cores - threads + 1, progress=progress)
            return Network(card, session, stop)

    detector = None if all(job.scanned for job in jobs) else load(cards[0])
    pipeline = Pipeline(study.images.read, ledger.stored_faces, detector, load(cards[1]))
    batches = in_batches(jobs, max(MIN_BATCH, detector.batch_size if detector else 0))
    with progress.step("Measuring faces", len(jobs), "images") as advance:

        def save(outcomes: list[Outcome]) -> None:
            ledger.save([outcome for outcome in outcomes if not outcome.lost])
            for outcome in outcomes:
                tally.add(outcome)
            advance(len(outcomes))

        run_batches(batches, pipeline.measure, save, threads=threads, stop=stop)


def _warn(tally: Tally, ledger: Ledger, progress: Progress) -> None:
    def listed(images: list[str]) -> str:
        names = ", ".join(ledger.file_of(image) for image in sorted(images)[:NAMED_IN_A_WARNING])
        more = len(images) - NAMED_IN_A_WARNING
        return f"{names} and {more:,} more" if more > 0 else names

    if tally.lost:
        progress.warn(
            f"Not measured, being missing from the study's image store or unreadable there:"
            f" {listed(tally.lost)}. Import the originals again, or restore the store."
        )
    if tally.undecodable:
        progress.warn(f"Left out, as decoding failed: {listed(tally.undecodable)}.")
