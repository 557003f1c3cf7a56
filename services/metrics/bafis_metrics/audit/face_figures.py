"""The figures that follow from an audit's faces, beyond their plain shares."""

from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.truth import file_warnings, truth_frame, unplaced_warnings
from bafis_metrics.audit.bias_stage import BiasStage
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.corrected import measure_corrected
from bafis_metrics.measures.differences import measure_differences
from bafis_metrics.measures.skin import measure_skin


def face_figures(
    study: Study, request: AuditRequest, bias: BiasStage, progress: Progress
) -> Measured:
    source, faces = bias.source, bias.faces
    if source is None or faces.is_empty():
        return Measured()
    counting = {"as_paper": request.as_paper, "generalise": request.generalise}
    detectors = [used.name for used in bias.measured.instruments if used.role == "detector"]
    with progress.step("Testing the differences"):
        return Measured.joined(
            [
                measure_differences(faces, instrument=source.name, **counting),
                *(measure_skin(faces, detector=name, **counting) for name in detectors),
                measure_corrected(
                    faces, truth_frame(study, source, faces), instrument=source.name, **counting
                ),
                Measured(warnings=file_warnings(study)),
                Measured(warnings=unplaced_warnings(study, source, bias.all_faces)),
            ]
        )
