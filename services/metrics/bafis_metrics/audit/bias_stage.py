"""An audit's bias figures from its labelled faces, and a second instrument's opinion of them."""

from dataclasses import dataclass, field, replace

import polars as pl

from bafis.core.counting import counted_faces
from bafis.core.face_table import face_schema
from bafis.core.labelled import SECOND_OPINION, ReaderRun
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.questions.question import Asked
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource, face_frame, image_frame
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias import measure_bias
from bafis_metrics.measures.second import measure_second_opinion

NO_IMAGES = NotMeasured("bias", "The study has no readable image.", "Import some.")
NO_FACELESS_ROWS = NotMeasured(
    "no_face",
    "The labels list no image without a face.",
    "Give each such image a row with `face` and the labels left empty.",
)

NO_FIRST_OPINION = NotMeasured(
    SECOND_OPINION, "It needs a first opinion.", f"Use --measure bias,{SECOND_OPINION}."
)
NO_BOXES = NotMeasured(
    SECOND_OPINION,
    "Labels don't say where in a picture the faces are.",
    "Audit images with the face instruments: `bafis audit IMAGES`.",
)


@dataclass(frozen=True)
class BiasStage:
    run: ReaderRun  # who labelled the faces
    measured: Measured
    # Those that count.
    faces: pl.DataFrame = field(default_factory=lambda: face_schema().to_frame())
    all_faces: pl.DataFrame = field(default_factory=lambda: face_schema().to_frame())
    references: list[Reference] = field(default_factory=list)
    # The faces that count, and a row for each other image.
    images: pl.DataFrame = field(default_factory=lambda: face_schema().to_frame())

    @property
    def source(self) -> FaceSource | None:
        """None if no faces were looked for, and nothing was asked."""
        return self.run.source


def bias_stage(
    study: Study,
    request: AuditRequest,
    run: ReaderRun,
    asked: tuple[Asked, ...],
    references: list[Reference],
    progress: Progress,
) -> BiasStage:
    """What was `asked` is measured even without faces, and without bias among the measures."""
    measured = run.measured()
    if run.source is None:
        hint = "Or bring labels made elsewhere, with --labels FILE."
        gaps = [replace(gap, fix=f"{gap.fix} {hint}") for gap in run.not_measured]
        measured = Measured(not_measured=gaps)
        if not asked:
            return BiasStage(run, measured)
    with_bias = "bias" in request.measures and run.source is not None
    source = replace(run.source or FaceSource(), asked=asked)
    with progress.step("Gathering the faces"):
        all_faces = face_frame(study, source)
        faces = images = counted_faces(all_faces, as_paper=request.as_paper)
        if asked:
            every = image_frame(study, source, all_faces)
            images = counted_faces(every, as_paper=request.as_paper)
    run = run.model_copy(update={"source": source})
    stage = BiasStage(run, measured, faces, all_faces, references, images)
    if images.is_empty():
        gaps = measured.not_measured or [NO_IMAGES]
        return replace(stage, measured=replace(measured, not_measured=gaps))
    with progress.step("Computing the bias statistics"):
        bias = measure_bias(
            faces,
            instrument=source.name,
            as_paper=request.as_paper,
            generalise=request.generalise,
            references=references,
            attributes=source.attributes,
            images=images if asked else None,
            only=None if with_bias else [one.attribute.name for one in asked],
        )
    explained = {gap.measure for gap in measured.not_measured}
    further = [gap for gap in bias.not_measured if gap.measure not in explained]
    results, gaps = bias.results, [*measured.not_measured, *further]
    if with_bias and source.labels and not faces["face"].has_nulls():
        # A file of faces is silent on faceless images, which is not a rate of zero.
        results, gaps = results.filter(pl.col("measure") != "no_face"), [*gaps, NO_FACELESS_ROWS]
    return replace(stage, measured=replace(measured, results=results, not_measured=gaps))


def second_stage(
    study: Study, request: AuditRequest, bias: BiasStage, second: ReaderRun, progress: Progress
) -> Measured:
    if SECOND_OPINION not in request.measures:
        return Measured()
    if "bias" not in request.measures:
        return Measured(not_measured=[NO_FIRST_OPINION])
    if bias.source and bias.source.labels:
        return Measured(not_measured=[NO_BOXES])
    if bias.source is None or second.source is None:
        return second.measured()
    with progress.step("Comparing the two instruments"):
        results = measure_second_opinion(
            bias.faces,
            counted_faces(face_frame(study, second.source), as_paper=request.as_paper),
            instruments=(bias.source.name, second.source.name),
            as_paper=request.as_paper,
            generalise=request.generalise,
            references=bias.references,
        )
    return Measured.joined([second.measured(), Measured(results)])
