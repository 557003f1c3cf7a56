"""Gets the faces for an audit: from supplied labels, or from the instruments."""

from dataclasses import dataclass, field

from bafis.core.errors import UnavailableError
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis.core.summary import InstrumentUsed
from bafis.workflows.request import AuditRequest
from bafis_metrics.stored_audit import last_face_source


@dataclass(frozen=True)
class FaceReading:
    name: str = "none"
    source: FaceSource = field(default_factory=FaceSource)
    instruments: list[InstrumentUsed] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    not_measured: list[NotMeasured] = field(default_factory=list)


def read_faces(study: Study, request: AuditRequest, progress: Progress) -> FaceReading:
    simulated = study.simulated
    labels = request.labels.name if request.labels else None
    if labels is None and (simulated or not (request.images or request.instruments)):
        labels = last_face_source(study).labels
        if labels:
            progress.note(f"Using the labels from {labels}, as the last audit did.")
    if labels:
        name = "simulated labels" if simulated else f"supplied labels ({labels})"
        origin = "drawn at random from the planted shares" if simulated else labels
        used = InstrumentUsed(name=name, role="attributes", source=origin)
        return FaceReading(name, FaceSource(labels=labels), [used])

    from bafis_faces.measure import measure_faces

    try:
        run = measure_faces(study, instruments=request.instruments, progress=progress)
    except UnavailableError as error:
        fix = f"{error.fix} Or bring labels made elsewhere, with --labels FILE."
        return FaceReading(not_measured=[NotMeasured("bias", error.reason, fix)])
    source = FaceSource(detector=run.detector, classifier=run.classifier)
    return FaceReading(run.name, source, run.instruments, run.settings)
