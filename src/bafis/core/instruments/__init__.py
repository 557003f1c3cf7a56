"""Instruments: the networks that measure, each a card and a file of weights."""

from bafis.core.instruments.card import Card
from bafis.core.instruments.catalogue import find_card
from bafis.core.instruments.weights import weights_path

__all__ = ["Card", "find_card", "weights_path"]
