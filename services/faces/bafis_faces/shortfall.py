"""What the face instruments can still do when built-in weights can't be downloaded."""

from collections.abc import Sequence
from dataclasses import replace

from bafis.core.errors import UnavailableError
from bafis.core.instruments import Card
from bafis.core.instruments.catalogue import built_in_cards
from bafis.core.instruments.weights import check_weights
from bafis.core.study import Study
from bafis.core.study.schema import tones
from bafis_faces.backlog import Tally, Task, work_off
from bafis_faces.ledger import Ledger
from bafis_faces.pipeline import Job
from bafis_faces.reader import FaceReader


class _FindingOnly(Ledger):
    def pending(self, among: Sequence[str] | None = None) -> list[Job]:
        return [replace(job, read=True) for job in super().pending(among)]


def lacking_role(study: Study, reader: FaceReader) -> str | None:
    """After a failed attempt: the role whose built-in weights are needed and are not here.

    None if the fault lies with a card or a server that the user chose: nothing may replace those.
    """
    if reader.networks.triton_url:
        return None
    must_detect = not all(job.scanned for job in reader.ledger(study).pending())
    for card in [reader.detector] * must_detect + [reader.classifier]:
        if not _is_here(card):
            return card.role if card in built_in_cards() else None
    return None


def find_faces(study: Study, reader: FaceReader, images: Sequence[str] | None = None) -> Tally:
    """Finds the faces, with no classifier to read them."""
    task = Task("Finding faces", reader.detector, reader.classifier, lambda *_: [])
    return work_off(study, _finding_only(study, reader), task, reader.networks, images)


def unsearched(study: Study, reader: FaceReader) -> list[str]:
    return [job.image for job in _finding_only(study, reader).pending()]


def _finding_only(study: Study, reader: FaceReader) -> Ledger:
    detector = reader.ledger(study).detector
    return _FindingOnly(study.engine, detector, detector, tones.c.detector_id)


def _is_here(card: Card) -> bool:
    try:
        check_weights(card)
    except UnavailableError:
        return False
    return True
