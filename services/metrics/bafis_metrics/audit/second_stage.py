"""The second opinion of an audit: another instrument reads the same faces."""

from bafis.core.counting import counted_faces
from bafis.core.labelled import SECOND_OPINION, ReaderRun
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import face_frame
from bafis_metrics.audit.bias_stage import BiasStage
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.second import measure_second_opinion

NO_FIRST_OPINION = NotMeasured(
    SECOND_OPINION, "It needs a first opinion.", f"Use --measure bias,{SECOND_OPINION}."
)
NO_BOXES = NotMeasured(
    SECOND_OPINION,
    "Labels don't say where in a picture the faces are.",
    "Audit images with the face instruments: `bafis audit IMAGES`.",
)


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
