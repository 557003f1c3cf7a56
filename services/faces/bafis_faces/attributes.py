"""Reads how a classifier perceives each face."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL.Image import Image

from bafis.core.instruments.card import Output
from bafis_faces.align import chips_for
from bafis_faces.candidates import softmax
from bafis_faces.detect import Face
from bafis_faces.network import Network, explained_misfit
from bafis_faces.session import MisfitError, Tensor

Reading = dict[str, dict[str, float]]  # attribute, class, probability
DECIMALS = 6
SUM_TOLERANCE = 0.01  # wide enough for half-precision graphs


def classify_faces(network: Network, faces: Iterable[tuple[Image, Face]]) -> list[Reading]:
    card = network.card
    with explained_misfit(card):
        return [
            {part.attribute: _probabilities(part, outputs) for part in card.outputs}
            for outputs in network.run(chips_for(card, faces))
        ]


def _probabilities(part: Output, outputs: Sequence[Tensor]) -> dict[str, float]:
    if part.output >= len(outputs):
        raise MisfitError(
            f"{part.attribute} is read from output {part.output},"
            f" but the graph's last output is number {len(outputs) - 1}"
        )
    output, end = outputs[part.output].ravel(), part.offset + len(part.labels)
    if end > len(output):
        raise MisfitError(
            f"{part.attribute} needs {end} values in output {part.output}, which has {len(output)}"
        )
    values = output[part.offset : end].astype(np.float64)
    if not np.isfinite(values).all():
        raise MisfitError(f"the graph gives values for {part.attribute} that are not numbers")
    if part.activation == "softmax":
        values = softmax(values).astype(np.float64)
    elif values.min() < 0 or abs(values.sum() - 1) > SUM_TOLERANCE:
        raise MisfitError(
            f'the values for {part.attribute} are no probabilities, yet its activation is "none"'
        )
    return dict(zip(part.labels, values.round(DECIMALS).tolist(), strict=True))
