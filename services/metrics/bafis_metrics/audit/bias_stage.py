"""The bias figures of an audit, from its labelled faces."""

from dataclasses import dataclass, field, replace

import polars as pl

from bafis.core.counting import counted_faces
from bafis.core.errors import UnavailableError
from bafis.core.face_table import face_schema
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource, face_frame
from bafis.workflows.face_reading import FacesRead, read_faces
from bafis_faces.readers.zero_shot import ON_CROPS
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
    source: FaceSource | None  # None if no faces were looked for
    faces: pl.DataFrame  # those that count
    measured: Measured
    all_faces: pl.DataFrame = field(default_factory=face_schema().to_frame)
    parked: dict[str, str] = field(default_factory=dict)  # images, each with the reason
    left_out: int = 0  # samples that the instrument can't measure
    references: list[Reference] = field(default_factory=list)

    @property
    def zero_shot(self) -> bool:
        """Whether SigLIP 2 has taken the classifier's place."""
        return any(used.name.startswith(ON_CROPS) for used in self.measured.instruments)


def bias_stage(
    study: Study,
    request: AuditRequest,
    references: list[Reference],
    progress: Progress,
    read: FacesRead | None = None,
) -> BiasStage:
    if "bias" not in request.measures:
        return BiasStage(None, face_schema().to_frame(), Measured())
    try:
        found = read.found(study, progress) if read else read_faces(study, request, progress)
    except UnavailableError as error:
        fix = f"{error.fix} Or bring labels made elsewhere, with --labels FILE."
        gap = NotMeasured("bias", error.reason, fix)
        return BiasStage(None, face_schema().to_frame(), Measured(not_measured=[gap]))
    source, measured = found.source, found.measured
    with progress.step("Gathering the faces"):
        all_faces = face_frame(study, source)
        faces = counted_faces(all_faces, as_paper=request.as_paper)
    parked = found.unreadable | (read.still_parked(all_faces) if read else {})
    stage = BiasStage(source, faces, measured, all_faces, parked, found.left_out, references)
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
