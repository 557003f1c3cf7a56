"""Instruments: the networks that measure, each a card and a file of weights."""

from bafis.core.instruments.card import (
    BUILT_IN_ROLES,
    ROLES,
    Alignment,
    Card,
    Input,
    Output,
    Weights,
)
from bafis.core.instruments.catalogue import find_card, magface_fields
from bafis.core.instruments.weights import weights_path

__all__ = [
    "BUILT_IN_ROLES",
    "ROLES",
    "Alignment",
    "Card",
    "Input",
    "Output",
    "Weights",
    "find_card",
    "magface_fields",
    "weights_path",
]
