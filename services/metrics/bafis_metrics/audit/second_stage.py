"""The second opinion of an audit: another instrument reads the same faces."""

from bafis.core.counting import counted_faces
from bafis.core.errors import UnavailableError
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import face_frame
from bafis_faces.readers.fallback import GET_WEIGHTS, on_crops
from bafis_metrics.audit.bias_stage import BiasStage
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.second import measure_second_opinion

MEASURE = "second-opinion"


def second_stage(
    study: Study, request: AuditRequest, bias: BiasStage, progress: Progress
) -> Measured:
    if MEASURE not in request.measures:
        return Measured()
    try:
        _check(request, bias)
        assert bias.source, "_check has seen to it"
        finder = next(used.name for used in bias.measured.instruments if used.role == "detector")
        second = on_crops(study, bias.source, finder, progress)
    except UnavailableError as error:
        return Measured(not_measured=[NotMeasured(MEASURE, error.reason, error.fix)])
    with progress.step("Comparing the two instruments"):
        results = measure_second_opinion(
            bias.faces,
            counted_faces(face_frame(study, second.source), as_paper=request.as_paper),
            instruments=(bias.source.name, second.source.name),
            as_paper=request.as_paper,
            generalise=request.generalise,
            references=bias.references,
        )
    return Measured.joined([second.measured, Measured(results)])


def _check(request: AuditRequest, bias: BiasStage) -> None:
    if "bias" not in request.measures:
        raise UnavailableError("It needs a first opinion.", f"Use --measure bias,{MEASURE}.")
    if bias.source and bias.source.labels:
        raise UnavailableError(
            "Labels don't say where in a picture the faces are.",
            "Audit images with the face instruments: `bafis audit IMAGES`.",
        )
    if bias.source is None or bias.zero_shot:
        raise UnavailableError(
            "There is no other instrument to hold SigLIP 2 against.",
            f"Get the face instruments' weights: {GET_WEIGHTS}",
        )
    if bias.faces["face"].is_null().all():
        raise UnavailableError("No image shows a face.", "Audit images of people.")
