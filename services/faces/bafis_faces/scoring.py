"""Reads one number, its quality, from each face."""

import numpy as np

from bafis_faces.align import chips_for
from bafis_faces.network import Network, explained_misfit
from bafis_faces.pipeline import FacesInImages, Row
from bafis_faces.session import MisfitError, Tensor

UNIT_TOLERANCE = 1e-3  # wide enough for half-precision graphs; MagFace's lengths start near 10


def score_faces(network: Network, faces: FacesInImages) -> list[Row]:
    card = network.card
    read = _length if card.layout == "embedding-norm" else _only_value
    rows = []
    with explained_misfit(card):
        for first, *_ in network.run(chips_for(card, faces)):
            if not np.isfinite(first).all():
                raise MisfitError("the graph gives values that are not numbers")
            rows.append({"score": read(first)})
    return rows


def _length(vector: Tensor) -> float:
    if vector.ndim != 1 or len(vector) < 2:
        raise MisfitError(f"the graph gives {_dimensions(vector)} for a face, not a vector")
    length = float(np.linalg.norm(vector.astype(np.float64)))
    if abs(length - 1) < UNIT_TOLERANCE:
        raise MisfitError("the graph scales its vector to length 1, which erases the score")
    return length


def _only_value(output: Tensor) -> float:
    if output.size != 1:
        raise MisfitError(f"the graph gives {_dimensions(output)} for a face, not one score")
    return float(output.item())


def _dimensions(output: Tensor) -> str:
    return "one value" if output.size == 1 else f"{' x '.join(map(str, output.shape))} values"
