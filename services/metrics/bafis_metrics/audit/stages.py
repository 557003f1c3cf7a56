"""Every figure that comes from a study's images or labels, whoever asks for it."""

import polars as pl

from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.workflows.face_reading import FacesRead
from bafis_metrics.audit.bias_stage import BiasStage, bias_stage
from bafis_metrics.audit.face_figures import face_figures
from bafis_metrics.audit.inputs import AuditInputs
from bafis_metrics.audit.picture_stage import picture_stage
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.second_stage import second_stage


def run_stages(
    study: Study,
    samples: pl.DataFrame,
    request: AuditRequest,
    inputs: AuditInputs,
    progress: Progress,
    read: FacesRead | None = None,
) -> tuple[BiasStage, Measured]:
    """With `read`, workers have measured the faces, and what they parked is left alone."""
    bias = bias_stage(study, request, inputs.references, progress, read)
    further = face_figures(study, request, bias, progress)
    second = second_stage(study, request, bias, progress)
    harmless = samples.remove(pl.col("sha256").is_in(list(bias.parked)))
    pictures = picture_stage(study, harmless, request, inputs.suite, bias, progress)
    return bias, Measured.joined([bias.measured, further, second, pictures])
