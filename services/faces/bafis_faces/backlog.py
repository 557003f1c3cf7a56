"""Works off what a ledger lacks: finds faces where need be, and has one network read them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Event

from bafis.core.instruments import Card, weights_path
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis_faces.ledger import Ledger
from bafis_faces.network import Network, explained_misfit
from bafis_faces.pipeline import FacesInImages, Job, Outcome, Pipeline, Row
from bafis_faces.pool import MAX_THREADS, in_batches, run_batches, usable_cores

MIN_BATCH = 4  # images that share a transaction, and their faces a call of the reader
NAMED_IN_A_WARNING = 3


@dataclass(frozen=True)
class Task:
    title: str
    detector: Card | None  # None: only the faces that are stored
    reader: Card
    read: Callable[[Network, FacesInImages], list[Row]]


@dataclass
class Tally:
    decoded: int = 0
    faces_read: int = 0
    lost: list[str] = field(default_factory=list)
    undecodable: list[str] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        if outcome.lost:
            self.lost.append(outcome.job.image)
        elif outcome.problem is not None:
            self.undecodable.append(outcome.job.image)
        else:
            self.decoded += 1
            self.faces_read += len(outcome.readings)


def work_off(
    study: Study, ledger: Ledger, task: Task, progress: Progress, workers: int | None = None
) -> Tally:
    """Uses `workers` cores, or all. Weights are only needed if there is work for them."""
    tally, jobs = Tally(), []
    for job in ledger.pending():
        if not (job.scanned or task.detector):
            continue
        if study.images.has(job.image):
            jobs.append(job)
        else:
            tally.lost.append(job.image)
    if jobs:
        _work(study, ledger, jobs, task, workers or usable_cores(), tally, progress)
    _warn(tally, ledger, progress)
    return tally


def _work(
    study: Study,
    ledger: Ledger,
    jobs: Sequence[Job],
    task: Task,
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

    must_detect = not all(job.scanned for job in jobs)
    detector = load(task.detector) if task.detector and must_detect else None
    read_faces = partial(task.read, load(task.reader))
    pipeline = Pipeline(study.images.read, ledger.stored_faces, detector, read_faces)
    batches = in_batches(jobs, max(MIN_BATCH, detector.batch_size if detector else 0))
    with progress.step(task.title, len(jobs), "images") as advance:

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
