"""Who labels an audit's faces: a file, the instruments here, the faces service, or workers."""

from dataclasses import replace

import polars as pl
from pydantic import BaseModel

from bafis.core.errors import UnavailableError
from bafis.core.extras import require_extra
from bafis.core.measured import Measured
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis.core.study.stored_audit import last_face_source
from bafis.core.summary import InstrumentUsed
from bafis_faces.readers.fallback import Read, in_place_of
from bafis_generator.labels import label_findings, labels_name
from bafis_metrics.audit.request import AuditRequest


class FacesRead(BaseModel):
    """What the faces workers have done for a job."""

    source: FaceSource = FaceSource()
    instruments: list[InstrumentUsed] = []
    settings: dict[str, str] = {}
    unavailable: tuple[str, str] | None = None  # why they had no instruments, and the fix
    lacking: str | None = None  # the role, if the cause was built-in weights that won't download
    parked: dict[str, str] = {}

    def still_parked(self, faces: pl.DataFrame) -> dict[str, str]:
        """Another job may have measured some since."""
        measured = set(faces.filter(pl.col("image").is_in(list(self.parked)))["image"])
        return {image: why for image, why in self.parked.items() if image not in measured}

    def found(self, study: Study, progress: Progress) -> Read:
        if self.unavailable is None:
            return Read(self.source, Measured(instruments=self.instruments, settings=self.settings))
        reason, fix = self.unavailable
        if self.lacking == "detector":
            return in_place_of(self.lacking, UnavailableError(reason, fix), study, None, progress)
        if self.lacking:
            fix += " Or audit without BAFIS_BROKER_URL: only then can SigLIP 2 take its place."
        raise UnavailableError(reason, fix)


def labels_in_use(study: Study, request: AuditRequest, progress: Progress) -> str | None:
    """The name of the supplied labels that stand in for the instruments, if any do."""
    labels = labels_name(request.labels) if request.labels else None
    if labels is None and (study.simulated or not (request.images or request.instruments)):
        labels = last_face_source(study).labels
        if labels:
            progress.note(f"Using the labels from {labels}, as the last audit did.")
    return labels


def read_faces(study: Study, request: AuditRequest, progress: Progress) -> Read:
    simulated = study.simulated
    if labels := labels_in_use(study, request, progress):
        name = "simulated labels" if simulated else f"supplied labels ({labels})"
        origin = "drawn at random from the planted shares" if simulated else labels
        used = InstrumentUsed(name=name, role="attributes", source=origin)
        found = replace(label_findings(study, labels), instruments=[used])
        return Read(FaceSource(name, labels=labels), found)

    if url := Settings().faces_url:
        require_extra("grpc", "BAFIS_FACES_URL")
        from bafis_faces.client import measure_faces_remotely

        run = measure_faces_remotely(url, study, progress)
    else:
        from bafis_faces.measure import measure_faces
        from bafis_faces.reader import FaceReader
        from bafis_faces.shortfall import lacking_role

        try:
            run = measure_faces(study, instruments=request.instruments, progress=progress)
        except UnavailableError as error:
            if role := lacking_role(study, FaceReader(request.instruments, progress)):
                return in_place_of(role, error, study, request.instruments, progress)
            raise
    source = FaceSource(run.name, detector=run.detector, classifier=run.classifier)
    return Read(source, Measured(instruments=run.instruments, settings=run.settings))
