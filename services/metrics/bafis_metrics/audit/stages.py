"""Every figure that comes from a study's images or labels, whoever asks for it."""

import polars as pl

from bafis.core.labelled import SECOND_OPINION, Labelled, LabelRequest
from bafis.core.measured import Measured
from bafis.core.ports import Ports
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis_metrics.audit.bias_stage import BiasStage, bias_stage
from bafis_metrics.audit.face_figures import face_figures
from bafis_metrics.audit.inputs import AuditInputs, supplied_labels
from bafis_metrics.audit.picture_stage import has_pictures, picture_stage
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.second_stage import second_stage


def run_stages(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    inputs: AuditInputs,
    ports: Ports,
    progress: Progress,
) -> tuple[BiasStage, Measured]:
    labelled = _labelled(study, samples, request, inputs, ports, progress)
    bias = bias_stage(study, request, labelled.first, inputs.references, progress)
    further = face_figures(study, request, bias, progress)
    second = second_stage(study, request, bias, labelled.second, progress)
    # An image that has crashed a faces worker must not crash this process too.
    readable = samples.remove(pl.col("sha256").is_in(list(labelled.first.unreadable)))
    pictures = picture_stage(study, readable, request, inputs.suite, labelled.quality, progress)
    return bias, Measured.joined([bias.measured, further, second, pictures])


def _labelled(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    inputs: AuditInputs,
    ports: Ports,
    progress: Progress,
) -> Labelled:
    """Supplied labels take the classifier's place, and need no faces service."""
    wants_bias = "bias" in request.measures
    supplied = supplied_labels(study, request, inputs, ports, progress) if wants_bias else None
    classes = wants_bias and not supplied
    wanted = LabelRequest(
        classes=classes,
        second_opinion=classes and SECOND_OPINION in request.measures,
        face_quality="quality" in request.measures and has_pictures(study, samples),
        instruments=request.instruments,
    )
    any_wanted = classes or wanted.face_quality
    labelled = ports.label(study, wanted, progress) if any_wanted else Labelled()
    return labelled.model_copy(update={"first": supplied}) if supplied else labelled
