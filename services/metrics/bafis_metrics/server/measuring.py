"""Audits what one call sent, in a study that lasts for that call."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import BoundedSemaphore

import polars as pl
from filelock import FileLock

from bafis.core.errors import InputError
from bafis.core.images import ImageError, inspect_image
from bafis.core.ports import SEND_IMAGES, Upload
from bafis.core.progress import Progress
from bafis.core.questions.question import PEOPLE
from bafis.core.study import Study
from bafis.core.study.frames import sample_frame
from bafis.core.study.place import Place
from bafis.core.study.study import open_place
from bafis.core.summary import AuditSummary, Skipped
from bafis.core.supplied_labels import LabelledImage
from bafis_metrics.audit.inputs import AuditInputs
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.stages import run_stages
from bafis_metrics.audit.summary import summarise
from bafis_metrics.server.setup import Setup, servers_fault

AT_ONCE = 2  # one audit can keep every core busy, so more would only cost memory
TURN_SECONDS = 0.2
LABELS = "from the client"
REAL = "the client's photographs"

PREFIX = "bafis-call-"
IN_USE = "in-use"
BUNDLE = "baseline_bundle"  # as its field is named, since messages tell a bundle by its file


@dataclass(frozen=True)
class CallAudit:
    summary: AuditSummary
    results: pl.DataFrame
    scores: pl.DataFrame  # by sample, or by upload once those are named


class Measurer:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._turns = BoundedSemaphore(AT_ONCE)

    def images(
        self,
        uploads: Sequence[Upload],
        real: Sequence[Upload],
        request: AuditRequest,
        inputs: AuditInputs,
        progress: Progress,
    ) -> CallAudit:
        if not uploads:
            raise InputError("The call has no image.", SEND_IMAGES)
        with self.turn(progress), scratch_study() as study:
            importer = self._setup.ports.importer
            _, samples = importer.add_uploads(study, uploads, inputs.suite, progress)
            unreadable = _write_real(real, study.folder / REAL, progress) if real else []
            request = replace(request, real=study.folder / REAL if real else request.real)
            with servers_fault():
                found = self._measure(study, request, inputs, progress)
        skipped = [*found.summary.skipped, *unreadable]
        if not found.summary.images_read:
            example = f"{skipped[0].file}: {skipped[0].reason}"
            raise InputError(f"No image in the call can be read ({example}).", SEND_IMAGES)
        summary = found.summary.model_copy(update={"skipped": skipped})
        return CallAudit(summary, found.results, _by_upload(found.scores, uploads, samples))

    def labels(
        self,
        labelled: Sequence[LabelledImage],
        request: AuditRequest,
        inputs: AuditInputs,
        progress: Progress,
    ) -> CallAudit:
        with self.turn(progress), scratch_study() as study:
            self._setup.ports.importer.add_labelled(study, LABELS, labelled)
            request = replace(request, judge=PEOPLE)  # there is no picture to show a judge
            return self._measure(study, request, replace(inputs, labels=LABELS), progress)

    def _measure(
        self, study: Study, request: AuditRequest, inputs: AuditInputs, progress: Progress
    ) -> CallAudit:
        """Such a study has no votes and no failed prompts, and nobody reads its report."""
        samples, ports = sample_frame(study), self._setup.ports
        with self._setup.networks.in_use():
            bias, measured = run_stages(study, samples, request, inputs, ports, progress)
        summary = summarise(study, request, inputs, samples, bias, measured, ports)
        scores = samples.join(measured.scores, left_on="sha256", right_on="image").filter(
            pl.col("prompt_right").is_null() | (pl.col("prompt_right") == pl.col("prompt"))
        )
        return CallAudit(summary, measured.results, scores)

    @contextmanager
    def turn(self, progress: Progress) -> Iterator[None]:
        with progress.step("Waiting for other calls") as advance:
            while not self._turns.acquire(timeout=TURN_SECONDS):
                advance(0)
        try:
            yield
        finally:
            self._turns.release()


def _write_real(real: Sequence[Upload], folder: Path, progress: Progress) -> list[Skipped]:
    folder.mkdir()
    skipped = []
    with progress.step("Checking the real images", len(real), "images") as advance:
        for upload in real:
            data = upload.read(upload.size)
            try:
                inspect_image(data)
                (folder / upload.digest).write_bytes(data)
            except ImageError as error:
                skipped.append(Skipped(file=upload.name, reason=f"{error.reason} (a real image)"))
            advance(1)
    if len(list(folder.iterdir())) < 2:
        raise InputError(
            "The call has fewer than two distinct real images that can be read.",
            "Send more, or none.",
        )
    return skipped


def _by_upload(
    scores: pl.DataFrame, uploads: Sequence[Upload], samples: Sequence[int | None]
) -> pl.DataFrame:
    sent = pl.DataFrame(
        {"name": [upload.name for upload in uploads], "sample": samples},
        schema={"name": pl.String, "sample": pl.Int64},
    )
    scored = sent.with_row_index().join(scores, on="sample")
    return scored.select("index", "name", "measure", "instrument", "score").sort(pl.all())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix=PREFIX) as folder, FileLock(Path(folder, IN_USE)):
        yield Path(folder)


@contextmanager
def scratch_study() -> Iterator[Study]:
    """On this machine's disk, wherever the served study is."""
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        with servers_fault():
            study = stack.enter_context(open_place(Place(folder / "study"), create=True))
        yield study


def remove_abandoned() -> None:
    """Deletes the studies and bundles of a server that was killed in mid-call."""
    root = Path(gettempdir())
    for left in (*root.glob(f"{PREFIX}*/study"), *root.glob(f"{PREFIX}*/{BUNDLE}")):
        # The lock's Timeout is an OSError, as is the error for another user's folder.
        with suppress(OSError):
            with FileLock(left.parent / IN_USE, timeout=0):
                pass
            shutil.rmtree(left.parent)
