"""Reads how a classifier perceives each face."""

from collections.abc import Sequence

import numpy as np

from bafis.core.attributes import ATTRIBUTES
from bafis.core.instruments.card import Output
from bafis_faces.detect.align import chips_for
from bafis_faces.detect.layouts import softmax
from bafis_faces.pipeline import FacesInImages
from bafis_faces.runtime.network import CardMismatchError, Network, Tensor, explain_mismatch
from bafis_faces.store import Row

Reading = dict[str, dict[str, float]]  # attribute, class, probability
DECIMALS = 6
SUM_TOLERANCE = 0.01  # wide enough for half-precision graphs


def classify_faces(network: Network, faces: FacesInImages) -> list[Reading]:
    card = network.card
    with explain_mismatch(card):
        return [
            {part.attribute: _probabilities(part, outputs) for part in card.outputs}
            for outputs in network.run(chips_for(card, faces))
        ]


def classify_as_rows(network: Network, faces: FacesInImages) -> list[Row]:
    return [reading_row(reading) for reading in classify_faces(network, faces)]


def reading_row(reading: Reading) -> Row:
    """The likeliest class of each attribute, with the probabilities of all."""
    likeliest = {name: max(classes, key=classes.__getitem__) for name, classes in reading.items()}
    return {**dict.fromkeys(ATTRIBUTES), **likeliest, "probabilities": reading}


def _probabilities(part: Output, outputs: Sequence[Tensor]) -> dict[str, float]:
    if part.output >= len(outputs):
        raise CardMismatchError(
            f"{part.attribute} is read from output {part.output},"
            f" but the graph's last output is number {len(outputs) - 1}"
        )
    output, end = outputs[part.output].ravel(), part.offset + len(part.labels)
    if end > len(output):
        raise CardMismatchError(
            f"{part.attribute} needs {end} values in output {part.output}, which has {len(output)}"
        )
    values = output[part.offset : end].astype(np.float64)
    if not np.isfinite(values).all():
        raise CardMismatchError(f"the graph gives values for {part.attribute} that are not numbers")
    if part.activation == "softmax":
        values = softmax(values).astype(np.float64)
    elif values.min() < 0 or abs(values.sum() - 1) > SUM_TOLERANCE:
        raise CardMismatchError(
            f'the values for {part.attribute} are no probabilities, yet its activation is "none"'
        )
    return dict(zip(part.labels, values.round(DECIMALS).tolist(), strict=True))
