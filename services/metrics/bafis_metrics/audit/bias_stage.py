"""An audit's bias figures from its labelled faces."""

from dataclasses import dataclass, field, replace

import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.counting import counted_faces
from bafis.core.face_table import face_schema
from bafis.core.labelled import ReaderRun
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study.frames import FaceSource
from bafis_metrics.audit.measurements import Measurements, Setup
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias import measure_asked, measure_bias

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

    @property
    def read_faces(self) -> bool:
        return self.source is not None and replace(self.source, asked=()) != FaceSource()


def bias_stage(given: Measurements, references: list[Reference], progress: Progress) -> BiasStage:
    """What was asked is measured even without faces, and without bias among the measures."""
    setup, run, source = given.setup, given.setup.first, given.setup.source
    measured, asked = run.measured(), source.asked
    read_faces = replace(source, asked=()) != FaceSource()
    if not read_faces:
        hint = "Or bring labels made elsewhere, with --labels FILE."
        gaps = [replace(gap, fix=f"{gap.fix} {hint}") for gap in run.not_measured]
        measured = Measured(not_measured=gaps)
        if not asked:
            return BiasStage(run, measured)
    with_bias = "bias" in setup.measures and read_faces
    faces = counted_faces(given.faces, as_paper=setup.as_paper)
    images = counted_faces(given.images, as_paper=setup.as_paper) if asked else faces
    stage = BiasStage(run, measured, faces, given.faces, references * with_bias, images)
    if images.is_empty():
        gaps = measured.not_measured or [NO_IMAGES]
        return replace(stage, measured=replace(measured, not_measured=gaps))
    with progress.step("Computing the bias statistics"):
        parts = [_usual_figures(stage, source, setup)] if with_bias else []
        names = [one.attribute.name for one in asked]
        if further := [name for name in names if not (with_bias and name in ATTRIBUTES)]:
            parts.append(
                measure_asked(
                    images,
                    further,
                    attributes=source.attributes,
                    instrument=source.name,
                    as_paper=setup.as_paper,
                    generalise=setup.generalise,
                )
            )
    bias = Measured.joined(parts)
    # `unanswered_gaps` knows better why an asked attribute has no label.
    explained = {*names, *(gap.measure for gap in measured.not_measured)}
    gaps = [gap for gap in bias.not_measured if gap.measure not in explained]
    return replace(stage, measured=Measured.joined([measured, replace(bias, not_measured=gaps)]))


def _usual_figures(stage: BiasStage, source: FaceSource, setup: Setup) -> Measured:
    if stage.faces.is_empty():
        return Measured(not_measured=[] if stage.measured.not_measured else [NO_IMAGES])
    bias = measure_bias(
        stage.faces,
        instrument=source.name,
        as_paper=setup.as_paper,
        generalise=setup.generalise,
        references=stage.references,
        attributes={name: source.attributes[name] for name in ATTRIBUTES},
    )
    if not source.labels or stage.faces["face"].has_nulls():
        return bias
    # A file of faces is silent on faceless images, which is not a rate of zero.
    results = bias.results.remove(measure="no_face")
    return replace(bias, results=results, not_measured=[*bias.not_measured, NO_FACELESS_ROWS])
