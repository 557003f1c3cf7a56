"""Takes a few images from bytes to readings, decoding each once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL.Image import Image

from bafis.core.images import ImageError, decode_image
from bafis_faces.detect import Face, detect_faces
from bafis_faces.network import Network

FacesInImages = Iterable[tuple[Image, Face]]
Row = dict[str, Any]  # what was read from one face, by the column that stores it


@dataclass(frozen=True, slots=True)
class Job:
    image: str  # its hash
    pixels: int
    scanned: bool  # its faces are stored, and only lack readings


@dataclass
class Outcome:
    job: Job
    faces: list[Face] = field(default_factory=list)
    readings: list[Row] = field(default_factory=list)
    problem: str | None = None  # why it can't be decoded
    lost: bool = False  # nothing was learnt, so it stays pending


@dataclass(frozen=True)
class Pipeline:
    read_image: Callable[[str], bytes]
    stored_faces: Callable[[str], list[Face]]
    detector: Network | None  # None if every job is scanned
    read_faces: Callable[[FacesInImages], list[Row]]

    def measure(self, jobs: Sequence[Job]) -> list[Outcome]:
        outcomes = [Outcome(job) for job in jobs]
        decoded = [(outcome, image) for outcome in outcomes if (image := self._decode(outcome))]
        self._find_faces(decoded)
        faces = ((image, face) for outcome, image in decoded for face in outcome.faces)
        readings = iter(self.read_faces(faces))
        for outcome, _ in decoded:
            outcome.readings = [next(readings) for _ in outcome.faces]
        return outcomes

    def _decode(self, outcome: Outcome) -> Image | None:
        try:
            return decode_image(self.read_image(outcome.job.image))
        except OSError:
            outcome.lost = True
        except ImageError as error:
            # An image that was scanned did decode once: it is the store's copy that has suffered.
            outcome.lost = outcome.job.scanned
            outcome.problem = str(error)
        return None

    def _find_faces(self, decoded: Sequence[tuple[Outcome, Image]]) -> None:
        for outcome, _ in decoded:
            if outcome.job.scanned:
                outcome.faces = self.stored_faces(outcome.job.image)
        if new := [(outcome, image) for outcome, image in decoded if not outcome.job.scanned]:
            assert self.detector, "images that are not scanned need a detector"
            found = detect_faces(self.detector, [image for _, image in new])
            for (outcome, _), faces in zip(new, found, strict=True):
                outcome.faces = faces
