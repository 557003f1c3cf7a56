"""Measure how text-to-image models depict occupations. Only the names below are public."""

from bafis.api import audit, rank
from bafis.core.errors import BafisError
from bafis.notebook.generate import generate

__all__ = ["BafisError", "audit", "generate", "rank"]
