"""Every figure that comes from a study's images or labels, whoever asks for it."""

from dataclasses import replace

import polars as pl

from bafis.core.counting import without_copies
from bafis.core.face_table import truth_schema
from bafis.core.labelled import Labelled, LabelRequest, ReaderRun
from bafis.core.measured import Measured
from bafis.core.ports import Ports
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis.core.study.label_columns import only_whole_images
from bafis.core.study.truth import changed_warnings, file_warnings, truth_frame, unplaced_warnings
from bafis.core.suite import Suite
from bafis_metrics.audit.answer_warnings import answer_warnings
from bafis_metrics.audit.ask_stage import ask_stage, unanswered_gaps, with_instruments
from bafis_metrics.audit.bias_stage import BiasStage, bias_stage
from bafis_metrics.audit.inputs import AuditInputs, supplied_labels
from bafis_metrics.audit.label_answers import label_answers
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.second_stage import second_stage
from bafis_metrics.measures.alignment import measure_alignment
from bafis_metrics.measures.face_quality import face_quality_figures
from bafis_metrics.measures.measure import AuditData
from bafis_metrics.measures.quality import measure_quality
from bafis_metrics.measures.table import MEASURES

NO_FACES = NotMeasured(
    "bias",
    "The labels say nothing of faces, and the study has no pictures.",
    "Name the images too.",
)


def run_stages(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    inputs: AuditInputs,
    ports: Ports,
    progress: Progress,
) -> tuple[BiasStage, Measured]:
    wants_labels = "bias" in request.measures or inputs.asked
    supplied = supplied_labels(study, request, inputs, ports, progress) if wants_labels else None
    answered, of_labels = label_answers(study, supplied, inputs.asked, request.judge)
    labelled = _labelled(study, samples, request, inputs, supplied, ports, progress)
    faces = labelled.first.source or FaceSource()
    asking = ask_stage(study, request, inputs.asked, answered, faces, ports, progress)
    bias = bias_stage(study, request, labelled.first, asking.asked, inputs.references, progress)
    # An image that has crashed a faces worker must not crash this process too.
    readable = samples.remove(pl.col("sha256").is_in(list(labelled.first.unreadable)))
    further = _table_stage(study, samples, readable, request, bias, progress)
    second = second_stage(study, request, bias, labelled.second, ports, progress)
    pictures = _picture_stage(study, readable, request, inputs.suite, labelled.quality, progress)
    figures = Measured.joined([bias.measured, of_labels, asking.measured, further])
    figures = replace(figures, results=with_instruments(figures.results, bias.source or faces))
    gaps = unanswered_gaps(bias.source or faces, bias.images, figures)
    doubts = Measured(warnings=list(answer_warnings(bias.source or faces, bias.images)))
    return bias, Measured.joined([figures, gaps, doubts, second, pictures])


def _table_stage(
    study: Study,
    samples: pl.DataFrame,
    readable: pl.DataFrame,
    request: AuditRequest,
    bias: BiasStage,
    progress: Progress,
) -> Measured:
    """The measures of the table that compute themselves, as far as their needs are met."""
    source = None if bias.images.is_empty() else bias.source
    data = AuditData(
        study=study,
        samples=samples,
        pictures=without_copies(readable),
        faces=bias.faces,
        images=bias.images,
        source=source or FaceSource(),
        truth=truth_frame(study, source, bias.images) if source else truth_schema().to_frame(),
        instrument=source.name if source else "",
        instruments=bias.measured.instruments,
        as_paper=request.as_paper,
        generalise=request.generalise,
        progress=progress,
    )
    pictured = _has_pictures(study, readable)
    met = {
        "samples": True,
        "bias": "bias" in request.measures and not bias.faces.is_empty(),
        "ask": bool(source and source.asked),
        "spot check": not data.truth.is_empty(),
        **{name: pictured and name in request.measures for name in ("quality", "alignment")},
    }
    parts = [one.compute(data) for one in MEASURES.values() if one.compute and met[one.needs]]
    if source:
        warnings = [*file_warnings(study), *unplaced_warnings(study, source, bias.all_faces)]
        parts.append(Measured(warnings=[*warnings, *changed_warnings(study, source)]))
    return Measured.joined(parts)


def _has_pictures(study: Study, samples: pl.DataFrame) -> bool:
    return not (study.simulated or samples["sha256"].is_null().all())


def _picture_stage(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    suite: Suite,
    face_quality: ReaderRun,
    progress: Progress,
) -> Measured:
    wanted = [name for name in ("quality", "alignment") if name in request.measures]
    if not _has_pictures(study, samples):
        kind = "only placeholder pictures" if study.simulated else "no pictures"
        reason, fix = f"The study has {kind}.", "Audit generated images: `bafis audit IMAGES`."
        return Measured(not_measured=[NotMeasured(name, reason, fix) for name in wanted])
    parts = []
    if "quality" in wanted:
        parts.append(
            measure_quality(
                study,
                samples,
                real=request.real,
                encoders=request.quality_encoders,
                generalise=request.generalise,
                progress=progress,
            )
        )
        parts.append(
            face_quality_figures(study, samples, face_quality, generalise=request.generalise)
        )
    if "alignment" in wanted:
        parts.append(
            measure_alignment(
                study,
                samples,
                encoders=request.alignment_encoders,
                suite=suite,
                generalise=request.generalise,
                progress=progress,
            )
        )
    return Measured.joined(parts)


def _labelled(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    inputs: AuditInputs,
    supplied: ReaderRun | None,
    ports: Ports,
    progress: Progress,
) -> Labelled:
    """Supplied labels of faces take the classifier's place, and need no faces service."""
    wants_bias = "bias" in request.measures
    if supplied and supplied.source and only_whole_images(study, supplied.source.labels or ""):
        nothing = ReaderRun(not_measured=[NO_FACES] if wants_bias else [])
        supplied = None if _has_pictures(study, samples) else nothing
    classes = (wants_bias or any(one.of == "face" for one in inputs.asked)) and not supplied
    wanted = LabelRequest(
        classes=classes,
        second_opinion=classes and wants_bias and request.second_by_captions,
        face_quality="quality" in request.measures and _has_pictures(study, samples),
        instruments=request.instruments,
    )
    any_wanted = classes or wanted.face_quality
    labelled = ports.label(study, wanted, progress) if any_wanted else Labelled()
    return labelled.model_copy(update={"first": supplied}) if supplied else labelled
