"""Scores the quality of the faces that a study has not scored yet."""

from pathlib import Path

import numpy as np
from sqlalchemy import select

from bafis.core.instruments import find_card
from bafis.core.labelled import ReaderRun
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis.core.study.registry import method_id
from bafis.core.study.schema import methods
from bafis_faces.detect.align import chips_for
from bafis_faces.pipeline import FacesInImages, NetworkReader, measure_pending
from bafis_faces.runtime.network import (
    CardMismatchError,
    Network,
    Networks,
    Tensor,
    explain_mismatch,
)
from bafis_faces.store import FaceStore, Row, detection_details, reading_details

UNIT_TOLERANCE = 1e-3  # wide enough for half-precision graphs; MagFace's lengths start near 10


def measure_face_quality(
    study: Study,
    found: ReaderRun | None,
    *,
    instruments: Path | None,
    progress: Progress,
    triton_url: str | None = None,
) -> ReaderRun:
    """Scores the faces that a detector has `found`. If none has looked yet, finds them too."""
    card, finder = find_card("face_quality", instruments), None
    with study.engine.begin() as connection:
        if found and found.source and found.source.detector:
            detector = found.source.detector
            finding = next(used for used in found.instruments if used.role == "detector")
        else:
            finder = find_card("detector", instruments)
            detector = method_id(connection, finder.role, finder.name, detection_details(finder))
            finding = finder.describe()
        stored = connection.execute(select(methods).where(methods.c.id == detector)).one()
        name, details = f"{stored.name} + {card.name}", reading_details(stored.details, card)
        method = method_id(connection, card.role, name, details)
    measure_pending(
        study,
        FaceStore(study.engine, detector, method, scores=True),
        Networks(progress, triton_url=triton_url),
        title="Scoring faces",
        detector=finder,
        reader=NetworkReader(card, score_faces),
    )
    source = FaceSource(f"{finding.name} + {card.name}", detector=detector, classifier=method)
    return ReaderRun(source=source, instruments=[finding, card.describe()])


def score_faces(network: Network, faces: FacesInImages) -> list[Row]:
    card = network.card
    read = _length if card.layout == "embedding-norm" else _only_value
    rows = []
    with explain_mismatch(card):
        for first, *_ in network.run(chips_for(card, faces)):
            if not np.isfinite(first).all():
                raise CardMismatchError("the graph gives values that are not numbers")
            rows.append({"score": read(first)})
    return rows


def _length(vector: Tensor) -> float:
    if vector.ndim != 1 or len(vector) < 2:
        raise CardMismatchError(f"the graph gives {_dimensions(vector)} for a face, not a vector")
    length = float(np.linalg.norm(vector.astype(np.float64)))
    if abs(length - 1) < UNIT_TOLERANCE:
        raise CardMismatchError("the graph scales its vector to length 1, which erases the score")
    return length


def _only_value(output: Tensor) -> float:
    if output.size != 1:
        raise CardMismatchError(f"the graph gives {_dimensions(output)} for a face, not one score")
    return float(output.item())


def _dimensions(output: Tensor) -> str:
    return "one value" if output.size == 1 else f"{' x '.join(map(str, output.shape))} values"
