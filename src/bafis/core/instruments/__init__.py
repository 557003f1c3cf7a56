"""Instruments: the networks that measure, each a card and a file of weights."""

from bafis.core.instruments.card import ROLES, Alignment, Card, Input, Output, Weights
from bafis.core.instruments.catalogue import find_card
from bafis.core.instruments.weights import weights_path

__all__ = ["ROLES", "Alignment", "Card", "Input", "Output", "Weights", "find_card", "weights_path"]
