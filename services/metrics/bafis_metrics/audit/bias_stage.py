"""The bias figures of an audit, from its labelled faces."""

from dataclasses import dataclass, field, replace

import polars as pl

from bafis.core.counting import counted_faces
from bafis.core.face_table import face_schema
from bafis.core.labelled import ReaderRun
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource, face_frame
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias import measure_bias

NO_IMAGES = NotMeasured("bias", "The study has no readable image.", "Import some.")
NO_FACELESS_ROWS = NotMeasured(
    "no_face",
    "The labels list no image without a face.",
    "Give each such image a row with `face` and the labels left empty.",
)


@dataclass(frozen=True)
class BiasStage:
    run: ReaderRun  # who labelled the faces
    measured: Measured
    faces: pl.DataFrame = field(
        default_factory=lambda: face_schema().to_frame()
    )  # those that count
    all_faces: pl.DataFrame = field(default_factory=lambda: face_schema().to_frame())
    references: list[Reference] = field(default_factory=list)

    @property
    def source(self) -> FaceSource | None:
        """None if no faces were looked for."""
        return self.run.source


def bias_stage(
    study: Study,
    request: AuditRequest,
    run: ReaderRun,
    references: list[Reference],
    progress: Progress,
) -> BiasStage:
    source, measured = run.source, run.measured()
    if source is None:
        hint = "Or bring labels made elsewhere, with --labels FILE."
        gaps = [replace(gap, fix=f"{gap.fix} {hint}") for gap in run.not_measured]
        return BiasStage(run, Measured(not_measured=gaps))
    with progress.step("Gathering the faces"):
        all_faces = face_frame(study, source)
        faces = counted_faces(all_faces, as_paper=request.as_paper)
    stage = BiasStage(run, measured, faces, all_faces, references)
    if faces.is_empty():
        gaps = measured.not_measured or [NO_IMAGES]
        return replace(stage, measured=replace(measured, not_measured=gaps))
    with progress.step("Computing the bias statistics"):
        bias = measure_bias(
            faces,
            instrument=source.name,
            as_paper=request.as_paper,
            generalise=request.generalise,
            references=references,
        )
    explained = {gap.measure for gap in measured.not_measured}
    further = [gap for gap in bias.not_measured if gap.measure not in explained]
    results, gaps = bias.results, [*measured.not_measured, *further]
    if source.labels and not faces["face"].has_nulls():
        # A file of faces is silent on faceless images, which is not a rate of zero.
        results, gaps = results.filter(pl.col("measure") != "no_face"), [*gaps, NO_FACELESS_ROWS]
    return replace(stage, measured=replace(measured, results=results, not_measured=gaps))
