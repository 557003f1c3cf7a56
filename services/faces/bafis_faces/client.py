"""Has the faces service read what a study lacks, and stores it as if it had been read here."""

import json
from dataclasses import dataclass, field, replace
from threading import Event

from bafis.core.errors import UnavailableError
from bafis.core.labelled import ReaderRun
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import Study
from bafis.core.study.registry import method_id
from bafis.core.study.schema import readings
from bafis.rpc.client import Remote, connect
from bafis.rpc.instruments import instrument_used
from bafis.rpc.limits import MAX_MESSAGE_BYTES
from bafis.rpc.v1 import faces_pb2 as proto
from bafis.rpc.v1.common_pb2 import Image
from bafis.rpc.v1.faces_pb2_grpc import FacesServiceStub
from bafis_faces.backlog import MIN_BATCH, Tally, warn_of_gaps
from bafis_faces.detect import Face
from bafis_faces.ledger import Ledger
from bafis_faces.measure import FaceRun
from bafis_faces.messages import read_face
from bafis_faces.pipeline import Job, Outcome, Pipeline
from bafis_faces.pool import MAX_THREADS, in_batches, run_batches
from bafis_faces.reader import reading_row

SECONDS = 120  # for one call
MAX_IMAGE_BYTES = MAX_MESSAGE_BYTES - 64  # the rest of the request needs room too
TOO_LARGE = f"over the service's limit of {MAX_MESSAGE_BYTES >> 20} MiB"
OTHER_FACES = "the service finds other faces than the study has stored"


def classify_remotely(url: str, settings: Settings, study: Study, progress: Progress) -> ReaderRun:
    return measure_faces_remotely(url, settings, study, progress).described()


def measure_faces_remotely(
    url: str, settings: Settings, study: Study, progress: Progress
) -> FaceRun:
    with connect(url, "faces", settings) as remote:
        stub = FacesServiceStub(remote.channel)
        served = remote.call(stub.GetInstruments, proto.GetInstrumentsRequest, SECONDS)
        method, ledger = served.method, _ledger(study, served)
        tally = RemoteRun(remote, stub, method.key, study, ledger).work_off(progress)
    return FaceRun(
        detector=ledger.detector,
        classifier=ledger.reader,
        name=method.name,
        instruments=[instrument_used(instrument) for instrument in served.instruments],
        settings={setting.name: setting.value for setting in method.settings},
        decoded=tally.decoded,
        classified=tally.faces_read,
    )


def _ledger(study: Study, served: proto.GetInstrumentsResponse) -> Ledger:
    (detector, classifier), method = served.instruments[:2], served.method
    detection, reading = json.loads(method.detection_json), json.loads(method.reading_json)
    with study.engine.begin() as connection:
        return Ledger(
            study.engine,
            method_id(connection, detector.role, detector.name, detection),
            method_id(connection, classifier.role, method.name, reading),
            readings.c.classifier_id,
        )


@dataclass(frozen=True)
class RemoteRun:
    remote: Remote
    stub: FacesServiceStub
    method_key: str
    study: Study
    ledger: Ledger
    declined: dict[str, str] = field(default_factory=dict)  # why each of these stays pending

    def work_off(self, progress: Progress) -> Tally:
        tally = Tally()
        jobs = self.ledger.pending()
        # An image that another process scanned meanwhile may still lack these readings.
        while jobs:
            jobs = self.ledger.pending(self._work(jobs, tally, progress))
        warn_of_gaps(tally, self.ledger, progress)
        for reason in sorted(set(self.declined.values())):
            images = sorted(image for image, why in self.declined.items() if why == reason)
            progress.warn(
                f"Not measured ({reason}): {len(images):,} of the images, such as"
                f" {self.ledger.file_of(images[0])}. Unset BAFIS_FACES_URL to measure them here."
            )
        return tally

    def _work(self, jobs: list[Job], tally: Tally, progress: Progress) -> list[str]:
        overtaken: list[str] = []
        with progress.step("Measuring faces in the faces service", len(jobs), "images") as advance:

            def save(outcomes: list[Outcome]) -> None:
                answered = [one for one in outcomes if one.job.image not in self.declined]
                late = self.ledger.save([one for one in answered if not one.lost])
                overtaken.extend(late)
                for outcome in (one for one in answered if one.job.image not in late):
                    tally.add(outcome)
                advance(len(outcomes))

            def measure(batch: list[Job]) -> list[Outcome]:
                return [self._measure(job) for job in batch if not stop.is_set()]

            stop = Event()
            run_batches(in_batches(jobs, MIN_BATCH), measure, save, threads=MAX_THREADS, stop=stop)
        return overtaken

    def _measure(self, job: Job) -> Outcome:
        if job.read:
            return self._tones_here(job, self.ledger.stored_faces(job.image))
        try:
            data = self.study.images.read(job.image)
        except OSError:
            return Outcome(job, lost=True)
        if len(data) > MAX_IMAGE_BYTES:
            self.declined[job.image] = TOO_LARGE
            return Outcome(job)
        found = self._ask(data)
        if found.problem:
            # An image that was scanned did decode once: it is the store's copy that has suffered.
            return Outcome(job, problem=found.problem, lost=job.scanned)
        faces = [read_face(face) for face in found.faces]
        kept: list[Face] = self.ledger.stored_faces(job.image) if job.scanned else list(faces)
        if len(faces) != len(kept):
            self.declined[job.image] = OTHER_FACES
        skins = [face.skin for face in faces]
        if None in skins:  # A face in greyscale, or a server of a version that sends no tones.
            skins = self._tones_here(job, kept).skins
        return Outcome(job, kept, [reading_row(face.probabilities) for face in faces], skins)

    def _tones_here(self, job: Job, faces: list[Face]) -> Outcome:
        pipeline = Pipeline(self.study.images.read, lambda _: faces, None, None)
        return pipeline.measure([replace(job, scanned=True, read=True)])[0]

    def _ask(self, data: bytes) -> proto.ImageFaces:
        request = proto.ReadFacesRequest(images=[Image(data=data)], skip_unreadable=True)
        response = self.remote.call(self.stub.ReadFaces, lambda: request, SECONDS)
        if response.method_key != self.method_key:
            raise UnavailableError(
                f"The faces service at {self.remote.url} changed its instruments in mid-run.",
                "Give all its replicas the same ones, and run this again.",
            )
        return response.images[0]
