"""Audits what one call sent, by itself."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import BoundedSemaphore

import polars as pl

from bafis.core.errors import InputError
from bafis.core.images import ImageError, inspect_image
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import Study
from bafis.core.study.frames import sample_frame
from bafis.core.summary import AuditSummary, Skipped
from bafis.core.supplied_labels import LabelledImage
from bafis.wiring import image_labeller
from bafis_generator.importing.uploads import SEND_IMAGES, Upload, import_uploads
from bafis_generator.labels import store_labels
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.stages import run_stages
from bafis_metrics.audit.summary import summarise
from bafis_metrics.server.equipment import Equipment, servers_fault
from bafis_metrics.server.scratch import scratch_study

AT_ONCE = 2  # one audit can keep every core busy, so more would only cost memory
TURN_SECONDS = 0.2
LABELS = "from the client"
REAL = "the client's photographs"


@dataclass(frozen=True)
class Findings:
    summary: AuditSummary
    results: pl.DataFrame
    scores: pl.DataFrame  # by sample, or by upload once those are named


class Measurer:
    def __init__(self, equipment: Equipment) -> None:
        self._equipment = equipment
        self._turns = BoundedSemaphore(AT_ONCE)

    def images(
        self,
        uploads: Sequence[Upload],
        real: Sequence[Upload],
        request: AuditRequest,
        progress: Progress,
    ) -> Findings:
        if not uploads:
            raise InputError("The call has no image.", SEND_IMAGES)
        with self._turn(progress), scratch_study() as study:
            suite = self._equipment.inputs.suite
            _, samples = import_uploads(study, uploads, suite=suite, progress=progress)
            unreadable = _write_real(real, study.folder / REAL, progress) if real else []
            request = replace(request, real=study.folder / REAL if real else request.real)
            with servers_fault():
                found = self._measure(study, request, progress)
        skipped = [*found.summary.skipped, *unreadable]
        if not found.summary.images_read:
            example = f"{skipped[0].file}: {skipped[0].reason}"
            raise InputError(f"No image in the call can be read ({example}).", SEND_IMAGES)
        summary = found.summary.model_copy(update={"skipped": skipped})
        return Findings(summary, found.results, _by_upload(found.scores, uploads, samples))

    def labels(
        self, labelled: Sequence[LabelledImage], request: AuditRequest, progress: Progress
    ) -> Findings:
        with self._turn(progress), scratch_study() as study:
            store_labels(study, LABELS, labelled, just_imported=False)
            return self._measure(study, replace(request, labels=[Path(LABELS)]), progress)

    def _measure(self, study: Study, request: AuditRequest, progress: Progress) -> Findings:
        """Such a study has no votes and no failed prompts, and nobody reads its report."""
        inputs, samples = self._equipment.inputs, sample_frame(study)
        request = replace(request, study=study.folder)
        with self._equipment.networks.in_use():
            label = image_labeller(Settings())
            bias, measured = run_stages(study, samples, request, inputs, progress, label)
        summary = summarise(study, request, inputs, samples, bias, measured)
        scores = samples.join(measured.scores, left_on="sha256", right_on="image").filter(
            pl.col("prompt_right").is_null() | (pl.col("prompt_right") == pl.col("prompt"))
        )
        return Findings(summary, measured.results, scores)

    @contextmanager
    def _turn(self, progress: Progress) -> Iterator[None]:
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
